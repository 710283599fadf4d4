"""Split a branch's graph into its sums, which kernels compute several times faster, and the rest.

ONNX has no sparse product, so a stored graph spends twelve operators on one. ONNX Runtime walks a
tree with a jump per level, which the processor cannot predict.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from fieldmark.features.featurisers import (
    Featuriser,
    MeasureFeaturiser,
    NameWordsFeaturiser,
    PictureFeaturiser,
)
from fieldmark.features.name_words import SLOTS
from fieldmark.inference.onnx_messages import ModelProto, array_of, attributes_of
from fieldmark.inference.sparse_sums import SparseSum
from fieldmark.inference.tree_sums import TreeSum, tree_sum
from fieldmark.runtime import OPSETS

SPARSE_PRODUCT = [
    *("Cast", "Reshape", "Expand", "GatherElements", "Reshape", "Mul", "ReduceSum"),
    *("Concat", "Expand", "Unsqueeze", "Transpose", "ScatterND"),
]
DENSE_INPUTS = ("features", "outline")


class Source(NamedTuple):
    """An input of the rest of a graph."""

    name: str
    rows: int  # Per account.
    width: int
    sum: SparseSum | TreeSum | None = None  # Without one, it is the featuriser's dense row.


class SplitGraph(NamedTuple):
    sources: list[Source]
    rest: Any  # An ONNX graph with only its nodes, constants and output.


def split_graph(content: bytes, featuriser: Featuriser) -> SplitGraph | None:
    """None if the graph must run whole, on its featuriser's own inputs."""
    if isinstance(featuriser, PictureFeaturiser) or any(
        family.unit == "verbatim" for family in getattr(featuriser, "families", ())
    ):
        return None
    model = ModelProto.FromString(content)
    if any(OPSETS.get(each.domain) != each.version for each in model.opset_import):
        return None
    graph = model.graph
    sources = [
        Source(each.name, 1, each.type.tensor_type.shape.dim[1].dim_value)
        for each in graph.input
        if each.name in DENSE_INPUTS
    ]
    for node in graph.node:
        if node.op_type == "ScatterND" and (product := sparse_sum(graph, node)):
            rows = SLOTS if isinstance(featuriser, NameWordsFeaturiser) else 1
            sources.append(Source(node.output[0], rows, product.bias.size, product))
        elif isinstance(featuriser, MeasureFeaturiser) and (trees := shallow_trees(node)):
            sources.append(Source(node.output[0], 1, 1, trees))
    nodes = ancestors(graph.node, graph.output[0].name, {each.name for each in sources})
    read = {name for node in nodes for name in node.input}
    if any(each.name in read and each.name not in DENSE_INPUTS for each in graph.input):
        return None
    constants = [each for each in graph.initializer if each.name in read]
    rest = type(graph)(node=nodes, initializer=constants, output=graph.output[:1])
    return SplitGraph([each for each in sources if each.name in read], rest)


def ancestors(nodes: Sequence[Any], value: str, given: Collection[str] = ()) -> list[Any]:
    """In order, the nodes that compute a value from those that are given."""
    needed, kept = {value}, []
    for node in reversed(nodes):
        if any(name in needed and name not in given for name in node.output):
            needed.update(node.input)
            kept.append(node)
    return kept[::-1]


def without_unused_nodes(content: bytes) -> bytes:
    """ONNX Runtime would run them, such as the labels that skl2onnx adds."""
    model = ModelProto.FromString(content)
    nodes = ancestors(model.graph.node, model.graph.output[0].name)
    del model.graph.node[:], model.graph.output[1:]
    model.graph.node.extend(nodes)
    pruned: bytes = model.SerializeToString()
    return pruned


def sparse_sum(graph: Any, last: Any) -> SparseSum | None:
    nodes = ancestors(graph.node, last.output[0])
    if [node.op_type for node in nodes] != SPARSE_PRODUCT:
        return None
    constants = {each.name: each for each in graph.initializer}
    bias = next(node for node in nodes if node.output[0] == last.input[0]).input[0]
    weights = nodes[0].input[0]
    return SparseSum(*(array_of(constants[name]) for name in (weights, bias)))


def shallow_trees(node: Any) -> TreeSum | None:
    if node.op_type != "TreeEnsembleRegressor" or node.input != ["features"]:
        return None
    return tree_sum(attributes_of(node))
