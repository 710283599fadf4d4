"""A linear head on the shipped picture network, so that a user's pictures need no download.

The last stage alone has specialised in faces and logos, so two earlier ones are pooled too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from fieldmark.features.featurisers import Inputs
from fieldmark.features.picture import SIDE
from fieldmark.inference.folders import SHIPPED_MODELS
from fieldmark.runtime import Session
from fieldmark_export.graphs import GraphBuilder
from fieldmark_export.learners.dense import DenseLearner, add_head
from fieldmark_export.task import Floats, Task

WIDTH = 128 + 256 + 512
BATCH_SIZE = 16


def add_backbone(builder: GraphBuilder) -> str:
    network = onnx.load(SHIPPED_MODELS / "role" / "picture.int8.onnx")
    nodes = network.graph.node
    # A stage's output is what the next stage's strided, unpadded shortcut reads.
    shortcuts = [node for node in nodes if node.op_type == "Conv" and not any(pads_of(node))]
    final = next(node for node in nodes if node.op_type == "ReduceMean")
    builder.input("pixels", TensorProto.UINT8, "accounts", SIDE, SIDE, 3)
    stages = builder.inline(network, *(node.input[0] for node in (*shortcuts[1:], final)))
    means = [builder.node("Flatten", builder.node("GlobalAveragePool", each)) for each in stages]
    return builder.node("Concat", *(builder.node("LpNormalization", m) for m in means), axis=1)


def pads_of(node: onnx.NodeProto) -> list[int]:
    return [
        pad for attribute in node.attribute if attribute.name == "pads" for pad in attribute.ints
    ]


@cache
def backbone() -> Session:
    builder = GraphBuilder()
    return Session(builder.output(add_backbone(builder), WIDTH))


def pooled_features(inputs: Inputs) -> Floats:
    pixels = inputs["pixels"]
    starts = range(0, len(pixels), BATCH_SIZE)
    return np.concatenate(
        [backbone().run({"pixels": pixels[at : at + BATCH_SIZE]}) for at in starts]
    )


@dataclass(frozen=True)
class PictureLearner(DenseLearner):
    def export(self, task: Task, heads: Sequence[Any]) -> bytes:
        builder = GraphBuilder()
        features = add_backbone(builder)
        return builder.finish(task, [add_head(builder, features, head) for head in heads])
