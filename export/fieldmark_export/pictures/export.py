"""The network as two ONNX graphs: int8 for CPUs and fp16 for CUDA."""

import copy
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from fieldmark.common.session import Session
from fieldmark.engine.features.featurisers import Inputs
from fieldmark_export.graphs import ParityError, check_parity
from fieldmark_export.pictures.network import PictureNetwork
from fieldmark_export.pictures.rounding import with_rounded_weights
from fieldmark_export.torch_export import exported

# isort: split
# After `fieldmark.common.session`, which turns off the telemetry that this import would start.
from onnxruntime.quantization import (
    CalibrationDataReader,
    CalibrationMethod,
    QuantType,
    quantize_static,
)

Pixels = NDArray[np.uint8]

BATCH_SIZE = 16
FLOAT_TOLERANCE, HALF_TOLERANCE = 1e-3, 0.03
INT8_MEAN_TOLERANCE = 0.04  # Rounding moves single doubtful pictures far, so the mean is judged.


def export_graphs(network: PictureNetwork, calibration: Pixels, unseen: Pixels) -> dict[str, bytes]:
    """Graphs by precision, each checked against the network on the unseen pictures."""
    graphs = {
        "fp32": to_onnx(network, unseen),
        "fp16": to_onnx(copy.deepcopy(network).half(), unseen),
        "int8": int8_graph(network, calibration),
    }
    with torch.no_grad():
        source = torch.cat(
            [network(part) for part in torch.split(torch.from_numpy(unseen), BATCH_SIZE)]
        ).numpy()
    check_parity("fp32 picture", run(graphs["fp32"], unseen), source, FLOAT_TOLERANCE)
    check_parity("fp16 picture", run(graphs["fp16"], unseen), source, HALF_TOLERANCE)
    gap = np.abs(run(graphs["int8"], unseen) - source).max(axis=1).mean()
    if not gap <= INT8_MEAN_TOLERANCE:
        raise ParityError(f"the int8 picture graph differs from its source by {gap:.2g} on average")
    return graphs


def int8_graph(network: PictureNetwork, calibration: Pixels) -> bytes:
    rounded = with_rounded_weights(network, torch.from_numpy(calibration))
    return quantised(to_onnx(rounded, calibration), calibration)


def run(graph: bytes, pixels: Pixels) -> NDArray[np.float32]:
    session = Session(graph)
    starts = range(0, len(pixels), BATCH_SIZE)
    return np.concatenate([session.run({"pixels": pixels[at : at + BATCH_SIZE]}) for at in starts])


def to_onnx(network: PictureNetwork, sample: Pixels) -> bytes:
    model = exported(network, {"pixels": torch.from_numpy(sample[:2])}, "probabilities", "pictures")
    content: bytes = model.SerializeToString()
    return content


class Calibration(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pixels: Pixels) -> None:
        self._batches = (
            {"pixels": pixels[at : at + BATCH_SIZE]} for at in range(0, len(pixels), BATCH_SIZE)
        )

    def get_next(self) -> Inputs | None:
        return next(self._batches, None)


def quantised(graph: bytes, calibration: Pixels) -> bytes:
    """Static scales, since dynamic ones would make a result depend on its batch."""
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        target = Path(scratch) / "int8.onnx"
        quantize_static(
            onnx.load_from_string(graph),
            target,
            Calibration(calibration),
            op_types_to_quantize=["Conv", "Add", "MaxPool", "Relu"],
            calibrate_method=CalibrationMethod.Percentile,
            per_channel=True,
            reduce_range=True,  # Without VNNI, full-range weights saturate.
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
        return target.read_bytes()
