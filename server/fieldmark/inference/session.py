"""ONNX Runtime sessions that run where they were told to, or not at all."""

import threading
from typing import Any, Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from fieldmark.errors import FieldmarkError
from fieldmark.features.featurisers import Inputs

Device = Literal["auto", "cpu", "cuda"]
Probabilities = NDArray[np.float32]

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# Each new batch shape costs cuDNN a search for an algorithm, so batches are padded to these.
CUDA_BATCH_SIZES = (1, 2, 4, 8)


class CudaUnavailable(FieldmarkError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"CUDA cannot be used: {reason}")


class Session:
    def __init__(self, graph: bytes, provider: str = CPU) -> None:
        options = onnxruntime.SessionOptions()
        # Cores are filled by running batches side by side. ONNX Runtime's own pools would
        # spin between calls and ignore CPU quotas.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a plan for every shape ever seen.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=[provider], enable_fallback=False
        )
        self._session.disable_fallback()
        self.provider: str = self._session.get_providers()[0]
        self._outputs = [self._session.get_outputs()[0].name]

    def run(self, inputs: Inputs) -> Probabilities:
        probabilities: Probabilities = self._session.run(self._outputs, inputs)[0]
        return probabilities


class PaddedSession(Session):
    """Runs a picture graph at a few batch sizes only, each warmed and with its own buffer."""

    def __init__(self, graph: bytes, provider: str = CPU) -> None:
        super().__init__(graph, provider)
        self._turn = threading.Lock()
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
        with self._turn:
            if len(pixels) not in self._bound:
                device = "cuda" if self.provider == CUDA else "cpu"
                buffer = onnxruntime.OrtValue.ortvalue_from_shape_and_type(
                    pixels.shape, np.uint8, device
                )
                binding = self._session.io_binding()
                binding.bind_ortvalue_input("pixels", buffer)
                binding.bind_output("probabilities", device)
                self._bound[len(pixels)] = buffer, binding
            buffer, binding = self._bound[len(pixels)]
            buffer.update_inplace(pixels)
            self._session.run_with_iobinding(binding)
            probabilities: Probabilities = np.array(binding.copy_outputs_to_cpu()[0])
            return probabilities


def cuda_is_installed() -> bool:
    return CUDA in onnxruntime.get_available_providers()


def require_cuda() -> None:
    if not cuda_is_installed():
        raise CudaUnavailable("this ONNX Runtime has no CUDA provider; install the `gpu` extra")


def cuda_session(graph: bytes) -> Session:
    onnxruntime.preload_dlls()
    try:
        session = PaddedSession(graph, CUDA)
        if session.provider == CUDA:
            session.warm()
            return session
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise CudaUnavailable(str(error)) from error
    raise CudaUnavailable("ONNX Runtime could not load its CUDA provider")
