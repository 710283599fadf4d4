"""Sessions on CUDA, which raise where ONNX Runtime would fall back to the CPU."""

import threading
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fieldmark.errors import FieldmarkError
from fieldmark.features.featurisers import Inputs
from fieldmark.runtime import (
    CPU,
    CUDA,
    Session,
    cuda_is_installed,
    device_buffer,
    load_cuda_libraries,
)

Device = Literal["auto", "cpu", "cuda"]
Probabilities = NDArray[np.float32]

# Each new batch shape costs cuDNN a search for an algorithm, so batches are padded to these.
CUDA_BATCH_SIZES = (1, 2, 4, 8)


class CudaUnavailable(FieldmarkError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"CUDA cannot be used: {reason}")


class PaddedSession(Session):
    """Runs a picture graph at a few batch sizes only, each warmed and with its own buffer."""

    def __init__(self, graph: bytes, provider: str = CPU) -> None:
        super().__init__(graph, provider)
        self._lock = threading.Lock()
        self._bound: dict[int, tuple[Any, Any]] = {}

    def warm(self) -> None:
        _, *shape = self._session.get_inputs()[0].shape
        for size in CUDA_BATCH_SIZES:
            self.run({"pixels": np.zeros((size, *shape), dtype=np.uint8)})

    def run(self, inputs: Inputs) -> Probabilities:
        parts = []
        for start in range(0, len(inputs["pixels"]), CUDA_BATCH_SIZES[-1]):
            pixels = inputs["pixels"][start : start + CUDA_BATCH_SIZES[-1]]
            size = next(size for size in CUDA_BATCH_SIZES if size >= len(pixels))
            padded = np.zeros((size, *pixels.shape[1:]), dtype=np.uint8)
            padded[: len(pixels)] = pixels
            parts.append(self._run_bound(padded)[: len(pixels)])
        return np.concatenate(parts)

    def _run_bound(self, pixels: NDArray[np.uint8]) -> Probabilities:
        """One batch at a time is on the device, while other workers decode theirs."""
        with self._lock:
            if len(pixels) not in self._bound:
                device = "cuda" if self.provider == CUDA else "cpu"
                buffer = device_buffer(pixels, device)
                binding = self._session.io_binding()
                binding.bind_ortvalue_input("pixels", buffer)
                binding.bind_output("probabilities", device)
                self._bound[len(pixels)] = buffer, binding
            buffer, binding = self._bound[len(pixels)]
            buffer.update_inplace(pixels)
            self._session.run_with_iobinding(binding)
            probabilities: Probabilities = np.array(binding.copy_outputs_to_cpu()[0])
            return probabilities


def require_cuda() -> None:
    if not cuda_is_installed():
        raise CudaUnavailable("this ONNX Runtime has no CUDA provider; install the `gpu` extra")


def cuda_session(graph: bytes) -> Session:
    load_cuda_libraries()
    try:
        session = PaddedSession(graph, CUDA)
        if session.provider == CUDA:
            session.warm()
            return session
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise CudaUnavailable(str(error)) from error
    raise CudaUnavailable("ONNX Runtime could not load its CUDA provider")
