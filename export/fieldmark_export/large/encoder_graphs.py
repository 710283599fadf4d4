"""Export the encoders with their heads: int8 for a CPU, and fp16 for CUDA."""

import logging
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx import compose

from fieldmark.common.session import Session
from fieldmark_export.graphs import ParityError
from fieldmark_export.importing.editor import save_graph
from fieldmark_export.torch_export import exported

# isort: split
# After `fieldmark.common.session`, which turns off the telemetry that this import would start.
from onnxruntime.quantization import QuantType, quantize_dynamic

# Between a graph's vectors and the encoder's own.
MIN_COSINES = {"int8": 0.95, "fp16": 0.999}


def write_encoder(
    encoder: torch.nn.Module, examples: Mapping[str, torch.Tensor], head: Path, target: Path
) -> None:
    """Write NAME.int8.onnx or NAME.fp16.onnx. The second leaves the encoder in half precision."""
    precision = target.suffixes[0].removeprefix(".")
    with torch.inference_mode():
        expected = encoder(**examples).numpy()
    open_sizes = ("accounts", "tokens") if "ids" in examples else ("accounts",)
    module = encoder.half() if precision == "fp16" else encoder
    model = exported(module, examples, "vectors", *open_sizes)
    if precision == "int8":
        model = quantised(model, target.parent)
    found = Session(model.SerializeToString()).run({k: v.numpy() for k, v in examples.items()})
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
    if not (cosine := ((found * expected).sum(axis=1) / lengths).min()) >= MIN_COSINES[precision]:
        raise ParityError(f"{target.name} differs from its encoder: their cosine is {cosine:.3f}")
    joined = compose.merge_models(
        model, onnx.load(head), [("vectors", "features")], prefix2="head_"
    )
    save_graph(joined, target)


def quantised(model: onnx.ModelProto, folder: Path) -> onnx.ModelProto:
    """It takes one account at a time, since a batch would share the scales of its activations."""
    del model.graph.value_info[:]  # The quantiser transposes weights whose shapes these give.
    logging.disable(logging.WARNING)  # Its advice on preparing a graph, through the root logger.
    try:
        with TemporaryDirectory(dir=folder) as scratch:
            quantize_dynamic(
                model,
                path := Path(scratch, "int8.onnx"),
                op_types_to_quantize=["MatMul"],
                per_channel=True,
                reduce_range=True,  # Without VNNI, full-range weights saturate.
                weight_type=QuantType.QInt8,
            )
            model = onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_value = 1
    return model
