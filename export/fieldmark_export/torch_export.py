"""Export a PyTorch module to ONNX."""

import logging
import warnings
from collections.abc import Mapping

import onnx
import torch

from fieldmark.common.session import IR_VERSION, OPSETS


def exported(
    module: torch.nn.Module, examples: Mapping[str, torch.Tensor], output: str, *open_sizes: str
) -> onnx.ModelProto:
    """`open_sizes` names the first dimensions of every input, which may then have any size."""
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module,
            tuple(examples.values()),
            input_names=list(examples),
            output_names=[output],
            dynamic_shapes=tuple(dict(enumerate(open_sizes)) for _ in examples),
            opset_version=OPSETS[""],
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    model.ir_version = IR_VERSION
    graph = model.graph
    # The exporter's metadata holds stack traces, with the paths of the machine that ran it.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    return model
