"""The device process: it runs the graphs of every worker, on tensors in shared memory."""

import ctypes
import mmap
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from fieldmark.common.errors import DeviceFailed, blaming
from fieldmark.common.session import CUDA
from fieldmark.engine.devices.accelerator import graph_key, require_cuda
from fieldmark.engine.devices.batcher import Batcher
from fieldmark.engine.devices.cuda import Layout
from fieldmark.engine.manifest import check_files, read_manifest
from fieldmark.serving.handlers.device_client import tensors_in
from fieldmark.serving.workers.protocol import Loaded

COUNTERS = {
    "batches": "Batches run on the device.",
    "rows": "Pictures and texts in those batches.",
    "busy_seconds": "Time spent on those batches.",
    "graph_cpu_seconds": "CPU time spent on them, which on CUDA is mostly waiting.",
}
GAUGES = {
    "utilization": "The share of the last moment in which the GPU ran a kernel, for any program.",
    "memory_used_bytes": "The GPU's memory in use, by any program.",
    "memory_total_bytes": "The GPU's memory.",
}


def load(folders: Mapping[str, Path], provider: str) -> Loaded:
    if provider == CUDA:
        require_cuda()
    batcher = Batcher(provider)
    for folder in folders.values():
        check_files(folder, manifest := read_manifest(folder))
        for branch in filter(lambda branch: branch.cuda_graph, manifest.branches):
            with blaming(graph := folder / branch.graph_for(provider == CUDA)):
                batcher.load(graph_key(manifest, branch), graph)
    read_gauges = gpu_gauges() if provider == CUDA else dict
    return Loaded(None, partial(run, batcher), partial(metrics, batcher, read_gauges))


def run(
    batcher: Batcher, memory: mmap.mmap, graph: str, layout: Layout, rows: int
) -> NDArray[Any] | str:
    """The graph's output, or the type of the error that these inputs caused."""
    try:
        return batcher.run(graph, tensors_in(memory, layout, rows))
    except DeviceFailed:
        raise
    except Exception as error:
        return type(error).__name__


def metrics(batcher: Batcher, read_gauges: Callable[[], dict[str, float]]) -> list[Metric]:
    found: list[Metric] = []
    for key, meaning in COUNTERS.items():
        found.append(CounterMetricFamily(f"fieldmark_device_{key}", meaning, getattr(batcher, key)))
    for key, value in read_gauges().items():
        found.append(GaugeMetricFamily(f"fieldmark_device_{key}", GAUGES[key], value))
    return found


def gpu_gauges() -> Callable[[], dict[str, float]]:
    """A function that asks the driver how busy and how full the GPU is, with all its users."""
    import pynvml

    # By its address, since the driver numbers GPUs without regard to CUDA_VISIBLE_DEVICES.
    address = ctypes.create_string_buffer(32)
    with suppress(OSError, pynvml.NVMLError):
        ctypes.CDLL("libcuda.so.1").cuDeviceGetPCIBusId(address, len(address), 0)
        pynvml.nvmlInit()

    def read() -> dict[str, float]:
        gauges: dict[str, float] = {}
        with suppress(pynvml.NVMLError):  # A partitioned GPU does not tell, for one.
            gpu = pynvml.nvmlDeviceGetHandleByPciBusId(address.value)
            memory = pynvml.nvmlDeviceGetMemoryInfo(gpu, pynvml.nvmlMemory_v2)
            gauges |= {"memory_used_bytes": memory.used, "memory_total_bytes": memory.total}
            gauges["utilization"] = pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100
        return gauges

    return read
