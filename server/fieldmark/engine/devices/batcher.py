"""Runs every graph of one device on one thread, and joins the calls that wait into batches."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from time import perf_counter, thread_time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldmark.common.errors import DeviceFailed
from fieldmark.engine.devices import cuda
from fieldmark.engine.devices.cuda import DeviceSession, Layout, Tensors


class Call(NamedTuple):
    key: tuple[str, Layout]  # The graph's name and the inputs' layout.
    inputs: Tensors
    rows: int
    output: Future[NDArray[Any]]


class Batcher:
    """Runs calls on one device. It forms a batch when that is free, so a lone call never waits."""

    def __init__(self, provider: str) -> None:
        self.provider = provider
        self.batches = self.rows = 0
        self.busy_seconds = self.graph_cpu_seconds = 0.0
        self._sessions: dict[str, DeviceSession] = {}
        self._waiting: deque[Call] = deque()
        # A lock would not do: device memory can grow with each thread that calls
        # (microsoft/onnxruntime#29351), and a CUDA graph belongs to the thread that captured it.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="fieldmark-device")

    def load(self, name: str, graph: bytes | Path) -> None:
        if name not in self._sessions:
            self._sessions[name] = self._thread.submit(DeviceSession, graph, self.provider).result()

    def run(self, name: str, inputs: Tensors) -> NDArray[Any]:
        """Run the named graph, and wait for its output. Any thread may call this."""
        key, calls = (name, cuda.layout_of(inputs)), []
        most = self._most_rows(*key)
        for start in range(0, cuda.row_count(inputs), most):
            part = {input_name: each[start : start + most] for input_name, each in inputs.items()}
            calls.append(call := Call(key, part, cuda.row_count(part), Future()))
            self._waiting.append(call)
            self._thread.submit(self._run_next_batch)
        return np.concatenate([call.output.result() for call in calls])

    def _most_rows(self, name: str, layout: Layout) -> int:
        return self._sessions[name].sizes(layout)[-1]

    def _run_next_batch(self) -> None:
        """Run the oldest call, with every later one that can share its batch."""
        batch: list[Call] = []
        passed, room = [], 0
        while self._waiting:
            call = self._waiting.popleft()
            room = room if batch else self._most_rows(*call.key)
            if not batch or (call.key == batch[0].key and call.rows <= room):
                batch.append(call)
                room -= call.rows
            else:
                passed.append(call)
        self._waiting.extendleft(reversed(passed))
        if batch:
            self._run(batch)

    def _run(self, batch: list[Call]) -> None:
        started, started_cpu = perf_counter(), thread_time()
        try:
            output = self._sessions[batch[0].key[0]].run([call.inputs for call in batch])
        except Exception as error:
            for call in batch:
                if len(batch) == 1 or isinstance(error, DeviceFailed):
                    call.output.set_exception(error)
                else:
                    self._run([call])  # So that only the call at fault fails.
            return
        self.busy_seconds += perf_counter() - started
        self.graph_cpu_seconds += thread_time() - started_cpu
        self.batches += 1
        self.rows += len(output)
        for call in batch:
            call.output.set_result(output[: call.rows])
            output = output[call.rows :]
