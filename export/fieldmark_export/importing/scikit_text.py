"""Mend the text steps that skl2onnx writes, so that they compute what scikit-learn does."""

import numpy as np
from onnx import NodeProto, helper

from fieldmark_export.importing.editor import GraphEditor, attribute

# What it writes for scikit-learn's default of two or more letters or digits of any script.
ASCII_WORDS, WORDS = b"[a-zA-Z0-9_]+", r"[\p{L}\p{N}_]{2,}"


def mend_text_steps(editor: GraphEditor) -> None:
    if editor.model.producer_name != "skl2onnx":
        return
    for node in editor.nodes("StringNormalizer"):
        if not attribute(node, "locale"):  # Its default, en_US.UTF-8, is often not installed.
            set_attribute(node, "locale", "C.UTF-8")
    for counter in editor.nodes("TfIdfVectorizer"):
        splitter = editor.maker(counter.input[0], ["Flatten"])
        # A word of one letter shows that the pattern was the user's own.
        is_default = min(len(word.decode()) for word in attribute(counter, "pool_strings")) > 1
        if attribute(splitter, "tokenexp") == ASCII_WORDS and is_default:
            set_attribute(splitter, "tokenexp", WORDS)
    for log in editor.nodes("Log"):
        if log.output[0].startswith("plus1logged"):
            mend_sublinear_counts(editor, log)


def mend_sublinear_counts(editor: GraphEditor, log: NodeProto) -> None:
    """It writes log(1 + n) for `sublinear_tf`, which is log(e n) if n is at least 1, and else 0."""
    add = editor.maker(log.input[0])
    counts, ones = add.input
    element = next(each.data_type for each in editor.graph.initializer if each.name == ones)
    e = editor.constant(np.e, helper.tensor_dtype_to_np_dtype(element))
    scaled = f"{add.output[0]}_times_e"
    place = list(editor.graph.node).index(add)
    add.CopyFrom(helper.make_node("Max", [scaled, ones], add.output))
    editor.graph.node.insert(place, helper.make_node("Mul", [counts, e], [scaled]))


def set_attribute(node: NodeProto, name: str, value: str) -> None:
    others = [each for each in node.attribute if each.name != name]
    del node.attribute[:]
    node.attribute.extend([*others, helper.make_attribute(name, value)])
