"""Opens every ONNX Runtime session, so that all have the same settings and no telemetry."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Read at import. Telemetry is on by default, and writes a device id under the user's home.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as onnxruntime  # Other modules import it from here, after the line above.

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# Of every graph that Fieldmark has exported. A branch's graph is fused only if it has these.
OPSETS, IR_VERSION = {"": 20, "ai.onnx.ml": 3}, 10


def open_session(graph: bytes | Path, provider: Any = CPU, plans_memory: bool = False) -> Any:
    """Open a session on one thread, which never falls back to another provider in `run`."""
    options = onnxruntime.SessionOptions()
    # Cores are filled by running batches side by side. ONNX Runtime's own pools would
    # spin between calls and ignore CPU quotas.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = plans_memory  # It keeps a plan for every shape ever seen.
    options.enable_cpu_mem_arena = False  # It would keep the memory of the largest batch.
    options.log_severity_level = 4  # Errors are raised too, and their text may quote an account.
    session = onnxruntime.InferenceSession(
        graph, options, providers=[provider], enable_fallback=False
    )
    session.disable_fallback()
    # Frees a copy that is kept only for changing providers. If the name changes, this does nothing.
    session._model_bytes = None
    return session


class Session:
    """A graph with one output, on the CPU. A graph of a fixed batch size is run in parts."""

    def __init__(self, graph: bytes | Path, is_small: bool = False) -> None:
        self._session = open_session(graph, CPU, is_small)
        self._outputs = [self._session.get_outputs()[0].name]
        self.fixed_rows = fixed_rows(self._session)

    def run(self, inputs: dict[str, NDArray[Any]]) -> NDArray[np.float32]:
        if not (size := self.fixed_rows):
            return self._run(inputs)
        rows = len(next(iter(inputs.values())))
        parts = np.arange(rows + -rows % size).reshape(-1, size)  # The last is filled with copies.
        outputs = [
            self._run({name: each.take(part, axis=0, mode="clip") for name, each in inputs.items()})
            for part in parts
        ]
        return np.concatenate(outputs)[:rows]

    def _run(self, inputs: dict[str, NDArray[Any]]) -> NDArray[np.float32]:
        output: NDArray[np.float32] = self._session.run(self._outputs, inputs)[0]
        return output


def fixed_rows(session: Any) -> int | None:
    """The only batch size that a graph takes, if it was exported with one."""
    size, *others = {(each.shape or [None])[0] for each in session.get_inputs()}
    return size if isinstance(size, int) and not others else None


def cuda_is_installed() -> bool:
    return CUDA in onnxruntime.get_available_providers()


def load_cuda_libraries() -> None:
    with redirect_stdout(sys.stderr):  # It prints its failures, and standard output holds results.
        onnxruntime.preload_dlls()
