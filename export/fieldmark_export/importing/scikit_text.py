"""Mend the text steps that skl2onnx writes, so that they compute what scikit-learn does."""

import re

import numpy as np
from onnx import NodeProto, helper

from fieldmark.common.errors import FieldmarkError
from fieldmark_export.importing.editor import GraphEditor, attribute

# What it writes for scikit-learn's default of two or more letters or digits of any script.
ASCII_WORDS, WORDS = b"[a-zA-Z0-9_]+", r"\w\w+"
# In ONNX Runtime's patterns, all of these know only ASCII.
CLASSES = {r"\w": r"\p{L}\p{N}_", r"\d": r"\p{Nd}"}
ONLY_ASCII = {r"\b", r"\B", r"\D", r"\W"}
WHOLE_WORD = re.compile(r"\\b((?:\\w)+(?:\+|\{\d+,\}))\\b")  # It finds the same without the \b.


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
        if pattern := attribute(splitter, "tokenexp"):
            own = WORDS if pattern == ASCII_WORDS and is_default else pattern.decode()
            set_attribute(splitter, "tokenexp", in_every_script(own))
    for log in editor.nodes("Log"):
        if log.output[0].startswith("plus1logged"):
            mend_sublinear_counts(editor, log)


def in_every_script(pattern: str) -> str:
    """Rewrite a pattern of Python's, so that ONNX Runtime finds the same words."""

    def rewritten(found: re.Match[str]) -> str:
        if found[0] in CLASSES:
            return f"[{CLASSES[found[0]]}]"
        if found[0] == "(" or ONLY_ASCII.intersection(re.findall(r"\\.", found[0])):
            raise FieldmarkError(
                f"ONNX Runtime would find other words than scikit-learn does with {pattern}. "
                "Give the vectoriser a token_pattern with no \\b, \\W, \\D or capturing group"
            )
        return re.sub(r"\\.", lambda inner: CLASSES.get(inner[0], inner[0]), found[0])

    plain = WHOLE_WORD.sub(r"\1", pattern.removeprefix("(?u)"))
    return re.sub(r"\[(?:\\.|[^\]])+\]|\\.|\((?!\?)", rewritten, plain)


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
