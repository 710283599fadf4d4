"""Text folded as the tokeniser folds it, but with its line breaks and a way back to the source."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fieldmark.features.alphabet import IGNORED, LATEST, alphabet

LINE_BREAKS = "\r\v\f\x85\u2028\u2029"
UNUSUAL_SPACE = re.compile(r"[^\S \n]")


class Statement(NamedTuple):
    value: str
    start: int  # In the folded text.
    end: int


class FoldedText:
    """In `text`, all white space is a blank or a line feed."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._positions: Sequence[int] = range(len(source) + 1)
        plain = UNUSUAL_SPACE.sub(lambda space: "\n" if space[0] in LINE_BREAKS else " ", source)
        if plain.isascii():
            self.text = plain.lower()
            return
        folded, kinds = alphabet(LATEST)
        points = np.frombuffer(plain.encode("utf-32-le"), dtype=np.uint32)
        kept = kinds.take(points) != IGNORED
        self.text = folded.take(points[kept]).tobytes().decode("utf-32-le")
        if len(self.text) < len(source):
            self._positions = [*kept.nonzero()[0].tolist(), len(source)]

    def source_span(self, start: int, end: int) -> tuple[int, int]:
        return self._positions[start], self._positions[end]

    def as_written(self, start: int, end: int) -> str:
        return self.source[self._positions[start] : self._positions[end]]


def fold_words(words: str) -> list[str]:
    return FoldedText(words).text.split()


def fold_pattern(pattern: str) -> str:
    """A regular expression for folded text. Its ASCII is left alone, since `\\S` is not `\\s`."""
    return "".join(each if each.isascii() else FoldedText(each).text for each in pattern)
