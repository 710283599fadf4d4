"""Sessions on CUDA, which raise where ONNX Runtime would fall back to the CPU."""

from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fieldmark.errors import DeviceFailed, FieldmarkError
from fieldmark.features.featurisers import Inputs
from fieldmark.runtime import (
    CPU,
    CUDA,
    Session,
    cuda_is_installed,
    load_cuda_libraries,
)

Device = Literal["auto", "cpu", "cuda"]
Probabilities = NDArray[np.float32]
Pixels = NDArray[np.uint8]

# A session plans every convolution again whenever its batch size changes, so each size has a
# session. Each of those holds its own weights and memory, and is warmed at start, so there are few.
CUDA_BATCH_SIZES = (1, 4, 16, 64, 256)


class CudaUnavailable(FieldmarkError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"CUDA cannot be used: {reason}")


class FixedSizeSession(Session):
    """Pads each batch of pictures to one size."""

    def __init__(self, graph: bytes, provider: str, size: int) -> None:
        super().__init__(graph, provider)
        if self.provider != provider:
            raise CudaUnavailable("ONNX Runtime could not load its CUDA provider")
        self.size = size
        self._shape = (size, *self._session.get_inputs()[0].shape[1:])
        self.run_zeros()

    def run_zeros(self) -> None:
        self.run({"pixels": np.zeros(self._shape, dtype=np.uint8)})

    def run_padded(self, pixels: Pixels) -> Probabilities:
        padded = np.zeros(self._shape, dtype=np.uint8)
        padded[: len(pixels)] = pixels
        return self.run({"pixels": padded})[: len(pixels)]


class PaddedSession(Session):
    """Runs a picture graph in the smallest of its sessions that the batch fits."""

    def __init__(self, graph: bytes, provider: str = CPU) -> None:
        self.provider = provider
        # One thread uses the device, while others decode their pictures. A lock would not do:
        # device memory can grow with each thread that calls (microsoft/onnxruntime#29351).
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="fieldmark-device")
        self._sessions = [
            self._thread.submit(FixedSizeSession, graph, provider, size).result()
            for size in CUDA_BATCH_SIZES
        ]

    def run(self, inputs: Inputs) -> Probabilities:
        pixels, most = inputs["pixels"], self._sessions[-1].size
        parts = (pixels[start : start + most] for start in range(0, len(pixels), most))
        return np.concatenate(list(self._thread.map(self._run_part, parts)))

    def _run_part(self, pixels: Pixels) -> Probabilities:
        session = next(session for session in self._sessions if session.size >= len(pixels))
        try:
            return session.run_padded(pixels)
        except Exception:
            self._check_device()
            raise

    def _check_device(self) -> None:
        """Many CUDA errors last until the process ends. Those fail on a blank picture too."""
        try:
            self._sessions[0].run_zeros()
        except Exception as error:
            advice = "start again, or use --device cpu"
            raise DeviceFailed(f"the GPU has failed; {advice}. It said: {error}") from error


def require_cuda() -> None:
    if not cuda_is_installed():
        raise CudaUnavailable("this ONNX Runtime has no CUDA provider; install the `gpu` extra")


def cuda_session(graph: bytes) -> Session:
    try:
        load_cuda_libraries()
        return PaddedSession(graph, CUDA)
    except CudaUnavailable:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise CudaUnavailable(str(error)) from error
