"""Where the branches that have a `cuda_graph` run, if not on the engine's own threads."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, Literal, Protocol

from numpy.typing import NDArray

from fieldmark.common.errors import CudaUnavailable
from fieldmark.common.session import CPU, CUDA, Session, cuda_is_installed
from fieldmark.engine.devices.batcher import Batcher
from fieldmark.engine.devices.cuda import Tensors
from fieldmark.engine.manifest import BranchSpec, Manifest

Device = Literal["auto", "cpu", "cuda"]
RunGraph = Callable[[Tensors], NDArray[Any]]

logger = logging.getLogger(__name__)


class Accelerator(Protocol):
    provider: str

    def open(self, folder: Path, manifest: Manifest, branch: BranchSpec) -> RunGraph: ...


class LazyCuda:
    """CUDA in this process. It starts at the first call, since that takes seconds."""

    def __init__(self, may_use_cpu: bool) -> None:
        self.provider = CUDA
        self._may_use_cpu, self._batcher, self._lock = may_use_cpu, Batcher(CUDA), Lock()
        self._graphs: dict[str, tuple[Path, Path]] = {}  # For CUDA and for the CPU.
        self._started: dict[str, RunGraph] = {}

    def open(self, folder: Path, manifest: Manifest, branch: BranchSpec) -> RunGraph:
        name = graph_key(manifest, branch)
        self._graphs[name] = folder / branch.graph_for(is_cuda=True), folder / branch.graph
        return partial(self._run, name)

    def _run(self, name: str, inputs: Tensors) -> NDArray[Any]:
        with self._lock:
            self._started = self._started or self._start()
        return self._started[name](inputs)

    def _start(self) -> dict[str, RunGraph]:
        """Open every graph, all on one device."""
        try:
            for name, (graph, _) in self._graphs.items():
                self._batcher.load(name, graph)
        except CudaUnavailable as error:
            if not self._may_use_cpu:
                raise
            logger.warning("%s; the models run on the CPU", error)
            self.provider = CPU
            return {name: Session(graph).run for name, (_, graph) in self._graphs.items()}
        return {name: partial(self._batcher.run, name) for name in self._graphs}


def accelerator_for(device: Device) -> Accelerator | None:
    if device == "cuda":
        require_cuda()
    return LazyCuda(device == "auto") if device != "cpu" and cuda_is_installed() else None


def require_cuda() -> None:
    if not cuda_is_installed():
        raise CudaUnavailable("this ONNX Runtime has no CUDA provider; install the `gpu` extra")


def graph_key(manifest: Manifest, branch: BranchSpec) -> str:
    """What a device knows a branch's graph by. Models that have the same graph share it there."""
    graph = branch.graph_for(is_cuda=True)  # Its weights may be beside it, in GRAPH.data.
    return " ".join(own for name, own in manifest.checksums.items() if name.startswith(graph))
