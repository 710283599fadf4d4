"""A graph on a device, run at a few fixed batch sizes from buffers that stay bound to it.

CUDA plans every convolution again whenever a batch's size changes, and launching a graph's kernels
one by one takes longer than running them. So each size is captured once, as a CUDA graph.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldmark.common.errors import CudaUnavailable, DeviceFailed
from fieldmark.common.session import (
    CPU,
    CUDA,
    fixed_rows,
    load_cuda_libraries,
    onnxruntime,
    open_session,
)

BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
# A graph's memory grows with its input, so larger pictures and longer texts get smaller batches.
MAX_PIXEL_BYTES, MAX_TOKENS = 64 * 224 * 224 * 3, 256 * 64
CUDA_OPTIONS = {
    "prefer_nhwc": "1",
    "cudnn_conv_algo_search": "HEURISTIC",  # A full search triples the start, to gain a tenth.
}
CAPTURE_RUNS = 3  # ONNX Runtime captures a graph only after ordinary runs have sized its memory.
NOT_CAPTURED = -1

Tensors = dict[str, NDArray[Any]]  # By name. Each has a row for every item of the batch.
Layout = tuple[tuple[str, tuple[int, ...], str], ...]  # Each tensor's name, row shape and type.


def layout_of(inputs: Tensors) -> Layout:
    """Describe the inputs' names, shapes and types. Calls with equal layouts can share a batch."""
    return tuple((name, each.shape[1:], each.dtype.str) for name, each in inputs.items())


def row_count(inputs: Tensors) -> int:
    return len(next(iter(inputs.values())))


class Buffers:
    """The inputs and the output of one batch size and layout, on the host and on the device."""

    def __init__(self, session: Any, device: str, size: int, layout: Layout, number: int) -> None:
        self._session, self._binding = session, session.io_binding()
        self._host = {name: np.zeros((size, *shape), dtype) for name, shape, dtype in layout}
        to_device = onnxruntime.OrtValue.ortvalue_from_numpy
        self._inputs = {name: to_device(each.copy(), device) for name, each in self._host.items()}
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        output_name = session.get_outputs()[0].name
        self._binding.bind_output(output_name, device)  # For one run, which shows its shape.
        session.run_with_iobinding(self._binding, run_options(NOT_CAPTURED))
        self._output = to_device(self._binding.copy_outputs_to_cpu()[0], device)
        self._binding.bind_ortvalue_output(output_name, self._output)
        self._options = run_options(number)
        for _ in range(CAPTURE_RUNS if device == "cuda" else 0):
            session.run_with_iobinding(self._binding, self._options)

    def run(self, parts: Sequence[Tensors], rows: int) -> NDArray[Any]:
        """Run the parts as one batch, padded with zeros whose outputs are dropped."""
        for name, host in self._host.items():
            np.concatenate([part[name] for part in parts], out=host[:rows])
            host[rows:] = 0
            self._inputs[name].update_inplace(host)
        self._session.run_with_iobinding(self._binding, self._options)
        output: NDArray[Any] = self._output.numpy()[:rows].copy()
        return output


class DeviceSession:
    """Runs a graph for one thread. The graph has one output, and treats each row by itself."""

    def __init__(self, graph: bytes | Path, provider: str) -> None:
        self._device = "cpu" if provider == CPU else "cuda"
        self._buffers: dict[tuple[int, Layout], Buffers] = {}
        try:
            self._session = open_session(graph) if provider == CPU else open_on_cuda(graph)
            self._fixed_rows = fixed_rows(self._session)
            if layout := fixed_layout(self._session):
                for size in reversed(self.sizes(layout)):  # Smaller ones then reuse the memory.
                    self._buffers_for(size, layout)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            if provider == CPU:
                raise
            raise CudaUnavailable(str(error)) from error

    def sizes(self, layout: Layout) -> Sequence[int]:
        """The batch sizes at which inputs of this layout run, from the smallest."""
        if self._fixed_rows:
            return [self._fixed_rows]
        most = min(
            (MAX_PIXEL_BYTES if dtype == "|u1" else MAX_TOKENS) // math.prod(shape)
            for _, shape, dtype in layout
        )
        return [size for size in BATCH_SIZES if size <= max(most, 1)]

    def run(self, parts: Sequence[Tensors]) -> NDArray[Any]:
        """The output for all the parts, which have one layout and fit the largest size together."""
        rows, layout = sum(map(row_count, parts)), layout_of(parts[0])
        size = next(size for size in self.sizes(layout) if size >= rows)
        try:
            return self._buffers_for(size, layout).run(parts, rows)
        except Exception:
            self._check_device()
            raise

    def _buffers_for(self, size: int, layout: Layout) -> Buffers:
        if (size, layout) not in self._buffers:
            number = len(self._buffers) + 1  # ONNX Runtime keeps 0 for itself.
            self._buffers[size, layout] = Buffers(self._session, self._device, size, layout, number)
        return self._buffers[size, layout]

    def _check_device(self) -> None:
        """Raise `DeviceFailed` if blank inputs fail too, as after CUDA's lasting errors."""
        if not self._buffers:
            return
        size, layout = min(self._buffers)
        blank = {name: np.zeros((1, *shape), dtype) for name, shape, dtype in layout}
        try:
            self._buffers[size, layout].run([blank], 1)
        except Exception as error:
            advice = "start again, or use --device cpu"
            raise DeviceFailed(f"the GPU has failed; {advice}. It said: {error}") from error


def open_on_cuda(graph: bytes | Path) -> Any:
    load_cuda_libraries()
    try:
        session = open_session(
            graph, (CUDA, CUDA_OPTIONS | {"enable_cuda_graph": "1"}), plans_memory=True
        )
    except Exception:  # ONNX Runtime's own error classes are private.
        # A graph cannot be captured if it has control flow, or operators that only a CPU runs.
        session = open_session(graph, (CUDA, CUDA_OPTIONS), plans_memory=True)
    if session.get_providers()[0] != CUDA:  # It falls back to the CPU without a word.
        raise RuntimeError("ONNX Runtime could not load its CUDA provider")
    return session


def fixed_layout(session: Any) -> Layout | None:
    """The layout of the graph's inputs, unless it leaves more than the batch's size open."""
    inputs = session.get_inputs()
    if not all(isinstance(length, int) for each in inputs for length in each.shape[1:]):
        return None
    return tuple((each.name, tuple(each.shape[1:]), numpy_type(each.type)) for each in inputs)


def numpy_type(onnx_type: str) -> str:
    name = onnx_type.removeprefix("tensor(").removesuffix(")")
    return np.dtype("float32" if name == "float" else name).str


def run_options(graph_number: int) -> Any:
    options = onnxruntime.RunOptions()
    options.add_run_config_entry("gpu_graph_id", str(graph_number))
    return options
