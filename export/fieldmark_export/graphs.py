"""Build ONNX graphs, and check them against the models that they came from."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, compose, helper, numpy_helper

from fieldmark.common.errors import FieldmarkError
from fieldmark.common.session import IR_VERSION, OPSETS
from fieldmark.engine.fusion.graph_split import LABEL_KEY, Label
from fieldmark_export.task import NO_TARGET, Floats, Task


class ParityError(FieldmarkError):
    """An exported graph does not compute what its source model does."""


def check_parity(name: str, exported: Floats, source: Floats, tolerance: float) -> None:
    gap = float(np.abs(exported - source).max())
    if not gap <= tolerance:  # NaN fails too.
        raise ParityError(
            f"the {name} graph differs from its source model by {gap:.2g}; {tolerance} is allowed"
        )


class GraphBuilder:
    """Builds a graph node by node. Methods return the name of the value that they add."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="fieldmark")

    def input(self, name: str, element: int, *shape: int | str) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def constant(self, value: ArrayLike, dtype: type[np.generic] = np.int64) -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def label(self, label: Label, value: str) -> str:
        """Say what a constant or a node's value is, so that the engine can use a kernel for it."""
        parts: dict[str, onnx.NodeProto | onnx.TensorProto]
        parts = {node.output[0]: node for node in self._graph.node}
        parts |= {constant.name: constant for constant in self._graph.initializer}
        parts[value].metadata_props.add(key=LABEL_KEY, value=label)
        return value

    def columns(self, scores: str, chosen: Iterable[int]) -> str:
        """Add some columns of a labelled sum."""
        gathered = self.node("Gather", scores, self.constant(list(chosen)), axis=1)
        return self.label(Label.COLUMNS, gathered)

    def inline(self, model: onnx.ModelProto, *outputs: str) -> list[str]:
        """Copy in a model that reads this graph's values, and return those of its own named."""
        prefix = f"part{len(self._graph.node)}_"
        part = compose.add_prefix(model, prefix, rename_inputs=False).graph
        self._graph.node.extend(part.node)
        self._graph.initializer.extend(part.initializer)
        return [prefix + output for output in outputs]

    def call(self, model: onnx.ModelProto, *inputs: str) -> str:
        """Copy in a model, give its inputs these values, and return its first output."""
        prefix = f"part{len(self._graph.node)}_"
        part = compose.add_prefix(model, prefix).graph
        for declared, value in zip(part.input, inputs, strict=True):
            self._graph.node.append(helper.make_node("Identity", [value], [declared.name]))
        self._graph.node.extend(part.node)
        self._graph.initializer.extend(part.initializer)
        output: str = part.output[0].name
        return output

    def finish(self, task: Task, probabilities: Sequence[str]) -> bytes:
        """End the graph with `Task.combine` of each subtask's probabilities."""
        factors = []
        for subtask, own in zip(task.subtasks, probabilities, strict=True):
            targets = subtask.targets_of(task.labels)
            factor = self.node("Gather", own, self.constant(targets), axis=1)
            if (targets == NO_TARGET).any():
                ignored = self.constant(targets == NO_TARGET, np.float32)
                factor = self.node("Max", factor, ignored)
            factors.append(factor)
        while len(factors) > 1:
            factors.append(self.node("Mul", factors.pop(), factors.pop()))
        return self.output(factors[0], len(task.labels))

    def output(self, value: str, width: int, name: str = "probabilities") -> bytes:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        shape = ("accounts", width)
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=IR_VERSION)
        onnx.checker.check_model(model)
        graph: bytes = model.SerializeToString()
        return graph
