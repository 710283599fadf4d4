"""A worker's way to run graphs in the device process."""

import mmap
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldmark.common.errors import DeviceFailed
from fieldmark.engine.devices.accelerator import RunGraph, graph_key
from fieldmark.engine.devices.cuda import Layout, Tensors, layout_of, row_count
from fieldmark.engine.manifest import BranchSpec, Manifest
from fieldmark.serving.workers.links import CLOSED, BlockingLink
from fieldmark.serving.workers.protocol import unwatched

ALIGNMENT = 64  # Bytes, for each tensor in the shared memory.
MEMORY_BYTES = 8 * 2**20  # Pages take memory only once they are written.
TRIES = 2  # One lost process may be chance. After two, the inputs may be what ends it.


class DeviceClient:
    """Runs graphs in the device process, from any thread. Calls wait while it is being replaced."""

    def __init__(self, door: int, provider: str) -> None:
        self.provider, self._door = provider, door
        self._idle: list[BlockingLink] = []

    def open(self, folder: Path, manifest: Manifest, branch: BranchSpec) -> RunGraph:
        return partial(self._run, graph_key(manifest, branch))

    @unwatched()  # The device process has a watchdog of its own.
    def _run(self, graph: str, inputs: Tensors) -> NDArray[Any]:
        layout, rows = layout_of(inputs), row_count(inputs)
        size, losses = sum(map(padded_size, inputs.values())), 0
        while losses < TRIES:
            used = self._idle_link(size)
            link = used or BlockingLink.through(self._door, max(size, MEMORY_BYTES))
            for name, shared in tensors_in(link.memory[0], layout, rows).items():
                shared[:] = inputs[name]
            try:
                link.send((graph, layout, rows))
                output = link.receive()
            except CLOSED:
                link.close()
                losses += not used  # A used one may have led to a process that died long ago.
                continue
            self._idle.append(link)
            if isinstance(output, str):
                raise RuntimeError(output)
            return output  # type: ignore[no-any-return]
        raise DeviceFailed(f"the device process was lost {TRIES} times in one call")

    def _idle_link(self, size: int) -> BlockingLink | None:
        try:
            while len((link := self._idle.pop()).memory[0]) < size:
                link.close()
        except IndexError:
            return None
        return link


def tensors_in(memory: mmap.mmap, layout: Layout, rows: int) -> Tensors:
    """Views of the shared memory, one after another."""
    tensors: Tensors = {}
    start = 0
    for name, shape, dtype in layout:
        tensors[name] = np.ndarray((rows, *shape), dtype, memory, start)
        start += padded_size(tensors[name])
    return tensors


def padded_size(tensor: NDArray[Any]) -> int:
    return tensor.nbytes + -tensor.nbytes % ALIGNMENT
