"""Read another tool's ONNX graph, add nodes before and after it, and save it."""

import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from fieldmark.common.errors import FieldmarkError
from fieldmark.common.session import OPSETS

RESHAPES = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze")
FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
OWN_PREFIX = "fieldmark_"


class Tensor(NamedTuple):
    """An input or an output, as its graph declares it."""

    name: str
    element: int
    shape: tuple[int | None, ...]  # None for a size that is left open.

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        element = TensorProto.DataType.Name(self.element).lower()
        return f'"{self.name}" ({element}, shape [{sizes}])'


def tensor_of(value: onnx.ValueInfoProto) -> Tensor:
    declared = value.type.tensor_type
    shape = tuple(size.dim_value if size.dim_value > 0 else None for size in declared.shape.dim)
    return Tensor(value.name, declared.elem_type, shape)


class GraphEditor:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, self.graph = model, model.graph
        constants = {each.name for each in self.graph.initializer}  # Old graphs list these too.
        self.inputs = [tensor_of(each) for each in self.graph.input if each.name not in constants]
        self._numbers, self._first_own = count(), 0
        self._new_inputs: list[onnx.ValueInfoProto] = []
        if not any(each.domain in ("", "ai.onnx") for each in model.opset_import):
            model.opset_import.append(helper.make_opsetid("", OPSETS[""]))

    def replace_input(self, old: Tensor, element: int, *row_shape: int | None) -> str:
        """Declare a new input in the place of `old`, which `end_input` must then compute."""
        rows = old.shape[0] if old.shape else None
        value = next(each for each in self.graph.input if each.name == old.name)
        name = OWN_PREFIX + old.name
        value.CopyFrom(helper.make_tensor_value_info(name, element, [rows, *row_shape]))
        self._new_inputs.append(value)
        return name

    def before(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        """Add a node before the graph's own, and return the name of its value."""
        output = output or self._new_name()
        self.graph.node.insert(
            self._first_own, helper.make_node(operator, inputs, [output], **attributes)
        )
        self._first_own += 1
        return output

    def end_input(self, old: Tensor, value: str) -> None:
        if old.element == TensorProto.STRING:
            self.before("Identity", value, output=old.name)
        else:
            self.before("Cast", value, output=old.name, to=old.element)

    def after(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = self._new_name()
        self.graph.node.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: ArrayLike, dtype: Any = np.int64) -> str:
        tensor = numpy_helper.from_array(np.asarray(value, dtype))
        return self.before("Constant", value=tensor)

    def by_account(self, value: str) -> str:
        """Reshape a value to a row for each account, whatever axes it has added or squeezed."""
        shape = self.after("Shape", self._new_inputs[0].name)
        rows = self.after("Gather", shape, self.constant([0]))
        return self.after("Reshape", value, self.after("Concat", rows, self.constant([-1]), axis=0))

    def set_output(self, value: str) -> None:
        del self.graph.output[:]
        self.graph.output.append(helper.make_tensor_value_info(value, TensorProto.FLOAT, None))

    def take_one_row(self) -> None:
        """Declare an open batch size to be 1. The engine then runs each account by itself."""
        for value in self._new_inputs:
            rows = value.type.tensor_type.shape.dim[0]
            rows.dim_value = rows.dim_value or 1

    def nodes(self, *operators: str) -> list[onnx.NodeProto]:
        return [node for node in self.graph.node if node.op_type in operators]

    def only_reaches(self, value: str, operator: str) -> bool:
        """Whether nothing but such operators reads a value, once it is cast, joined or reshaped."""
        readers = [node for node in self.graph.node if value in node.input]
        return bool(readers) and all(
            node.op_type == operator
            or (
                node.op_type in (*RESHAPES, "Concat")
                and self.only_reaches(node.output[0], operator)
            )
            for node in readers
        )

    def maker(self, value: str, passing: Sequence[str] = ()) -> onnx.NodeProto:
        """The node that computes a value, or its first input's if it is one of those `passing`."""
        node = next((node for node in self.graph.node if value in node.output), onnx.NodeProto())
        return self.maker(node.input[0], passing) if node.op_type in passing else node

    def _new_name(self) -> str:
        return f"{OWN_PREFIX}{next(self._numbers)}_"


def load_graph(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except DecodeError:
        model = onnx.ModelProto()
    except (onnx.checker.ValidationError, ValueError) as error:
        raise FieldmarkError(f"cannot read the weights that go with {path}: {error}") from error
    if not (model.graph.node and model.graph.output):
        raise FieldmarkError(f"{path} is not an ONNX graph, or is damaged")
    return model


def save_graph(model: onnx.ModelProto, path: Path) -> None:
    """Save the weights apart, once: a graph holds at most 2 GB, and processes share a data file."""
    weights = path.with_name(f"{path.name}.data")
    onnx.save(model, path, save_as_external_data=not weights.exists(), location=weights.name)
    if weights.exists():
        shutil.copymode(path, weights)  # onnx makes it readable by its owner alone.


def attribute(node: onnx.NodeProto, name: str) -> Any:
    values = (helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(values, None)
