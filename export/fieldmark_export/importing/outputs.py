"""Choose a graph's output and its labels, and turn that output into probabilities."""

from collections import Counter
from collections.abc import Sequence
from textwrap import shorten

import numpy as np
from onnx import TensorProto

from fieldmark.common.errors import FieldmarkError, InvalidOption
from fieldmark.engine.arrays import Floats
from fieldmark_export.importing.editor import (
    FLOATS,
    RESHAPES,
    GraphEditor,
    Tensor,
    attribute,
    tensor_of,
)
from fieldmark_export.importing.options import ImportOptions

MAX_LABELS = 2000
CLASSIFIERS = ("ZipMap", "LinearClassifier", "SVMClassifier", "TreeEnsembleClassifier")
SUM_TOLERANCE = 0.005  # Allows for half precision.


def check_is_classifier(editor: GraphEditor) -> None:
    """skl2onnx gives a classifier two outputs: one label an account, and the classes' scores."""
    outputs = list(map(tensor_of, editor.graph.output))
    is_one_label = outputs[0].element not in FLOATS and outputs[0].shape[1:] in ((), (1,))
    if editor.model.producer_name == "skl2onnx" and not (is_one_label and len(outputs) == 2):
        raise FieldmarkError(
            f"the graph's outputs are {listed(outputs)}, and not a label with its probabilities. "
            "Export a classifier of one label that has predict_proba, with skl2onnx's defaults"
        )


def labels_for(editor: GraphEditor, options: ImportOptions) -> tuple[str, ...]:
    """The labels in the order of the output's columns. Given ones may rename the graph's own."""
    own = options.own_labels or class_names(editor)
    labels = options.labels or own
    if not labels:
        raise InvalidOption("the graph does not name its classes; give --labels, in their order")
    if own and sorted(labels) == sorted(own):
        labels = own
    elif moved := [name for name, was in zip(labels, own, strict=False) if was != name in own]:
        raise InvalidOption(
            f"--labels has {moved[0]!r} in another place than the model does: {listed(own)}"
        )
    if not 2 <= len(labels) <= MAX_LABELS or not all(map(str.strip, labels)):
        raise InvalidOption(f"a model needs 2 to {MAX_LABELS:,} labels, none of them blank")
    if labels is not own and (repeated := [n for n, k in Counter(labels).items() if k > 1]):
        raise InvalidOption(f"--labels has {repeated[0]!r} twice")
    # ImageNet itself has two classes named "crane".
    return tuple(
        name if labels.index(name) == at else f"{name} ({at})" for at, name in enumerate(labels)
    )


def class_names(editor: GraphEditor) -> tuple[str, ...]:
    """The classes that skl2onnx wrote. The last node has them, since an ensemble's parts differ."""
    for node in editor.nodes(*CLASSIFIERS)[-1:]:
        for kind in ("strings", "int64s", "ints"):
            if names := attribute(node, f"classlabels_{kind}"):
                return tuple(n.decode() if kind == "strings" else str(n) for n in names)
    return ()


def listed(names: Sequence[object]) -> str:
    return shorten(", ".join(map(str, names)), 240, placeholder=" ...")


def keep_scores(editor: GraphEditor, wanted: str | None, labels: int) -> Tensor:
    """Leave the graph one output, which is a matrix of floats, and return what it was."""
    outputs = []
    for each in map(tensor_of, editor.graph.output):
        if (node := editor.maker(each.name, ["Identity"])).op_type == "ZipMap":
            each = Tensor(each.name, TensorProto.FLOAT, (None, labels))
            node.CopyFrom(type(node)(op_type="Identity", input=node.input, output=node.output))
        outputs.append(each)
    del editor.graph.value_info[:]  # It would still give a ZipMap's type.
    found = [each for each in outputs if each.element in FLOATS and wanted in (None, each.name)]
    found = [each for each in found if each.shape[-1:] == (labels,)] or found
    for word in ("prob", "logit"):
        found = [each for each in found if word in each.name.lower()] or found
    if len(found) != 1:
        fault = f"no output {wanted!r} of scores" if wanted else "no output of scores"
        fault = "several outputs of scores; choose one with --graph-output" if found else fault
        raise FieldmarkError(f"the graph has {fault}. Its outputs are {listed(outputs)}")
    scores = editor.after("Cast", found[0].name, to=TensorProto.FLOAT)
    editor.set_output(editor.by_account(scores))
    return found[0]


def add_probabilities(editor: GraphEditor, output: Tensor, sample: Floats, labels: int) -> str:
    """Add what turns scores like those of the `sample` into probabilities. Says what they were."""
    scores, width = editor.graph.output[0].name, sample.shape[1]
    if width != labels and (width, labels) != (1, 2):
        raise FieldmarkError(
            f"the graph's output {output} has {width:,} scores an account, "
            f"and there are {labels:,} labels"
        )
    if width > 1 and sample.min() >= 0 and np.allclose(sample.sum(axis=1), 1, atol=SUM_TOLERANCE):
        return "probabilities"
    is_sigmoid = editor.maker(output.name, RESHAPES).op_type == "Sigmoid"
    is_scikit = editor.model.producer_name == "skl2onnx" or editor.nodes(*CLASSIFIERS)
    if is_scikit or (is_sigmoid and width > 1):
        advice = " Export a classifier that has predict_proba" if is_scikit else ""
        raise FieldmarkError(
            f"the graph's output {output} has neither logits nor probabilities that add up to 1."
            + advice
        )
    if width > 1:
        editor.set_output(editor.after("Softmax", scores, axis=1))
        return "logits"
    second = scores if is_sigmoid else editor.after("Sigmoid", scores)
    first = editor.after("Sub", editor.constant(1, np.float32), second)
    editor.set_output(editor.after("Concat", first, second, axis=1))
    return f"the second label's {'probability' if is_sigmoid else 'logit'}"
