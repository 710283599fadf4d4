"""Serialise results without building protobuf messages.

Setting a result's fifty map entries through protobuf costs more than computing them. Predictions
with the same label and branches differ only in their doubles, so protobuf lays out each kind once,
and every later one is that layout with its own numbers packed in.
"""

import struct
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from operator import itemgetter

import numpy as np

from fieldmark.inference.decision import DECIMALS, NO_LABEL, REASONS, Decisions
from fieldmark.inference.evidence import BranchScores
from fieldmark.inference.manifest import Manifest
from fieldmark_client.v1.classifier_pb2 import Result

DOUBLE = struct.Struct("<d")


def placeholder(column: int) -> float:
    """A value whose bytes end in 0xC0, which no UTF-8 label or name can contain."""
    return -2.0 - column


class Layout:
    def __init__(self, template: bytes, columns: Iterable[int]) -> None:
        places = sorted(
            (template.index(DOUBLE.pack(placeholder(column))), column) for column in columns
        )
        edges = [-DOUBLE.size, *(place for place, _ in places), len(template)]
        gaps = [template[start + DOUBLE.size : end] for start, end in pairwise(edges)]
        # Two spare columns, so that it gives a tuple however few there are.
        self._pick = itemgetter(*(column for _, column in places), 0, 0)
        self._struct = struct.Struct("<" + "d".join(f"{len(gap)}s" for gap in gaps))
        self._fields: list[bytes | float] = [0.0] * (2 * len(gaps) - 1)
        self._fields[::2] = gaps

    def fill(self, values: list[float]) -> bytes:
        fields = self._fields.copy()
        fields[1::2] = self._pick(values)[:-2]
        return self._struct.pack(*fields)


class PredictionWriter:
    def __init__(self, name: str, manifest: Manifest) -> None:
        self._name = name
        self._manifest = manifest
        self._layout = cache(self._build_layout)
        self._branch_bits = 1 << np.arange(len(manifest.branches))

    def write(self, scores: BranchScores, decisions: Decisions) -> list[bytes]:
        """Per account, a serialised `Result` that holds only this model's prediction."""
        combined, labels, reasons = decisions
        flat = scores.probabilities.reshape(len(combined), -1)
        values = np.concatenate([combined, flat], axis=1, dtype=np.float64).round(DECIMALS)
        branches = scores.ran @ self._branch_bits
        layouts = map(self._layout, labels.tolist(), reasons.tolist(), branches.tolist())
        return list(map(Layout.fill, layouts, values.tolist()))

    def _build_layout(self, label: int, reason: int, branches: int) -> Layout:
        labels = self._manifest.labels
        result = Result()
        prediction = result.predictions[self._name]
        prediction.model_version = self._manifest.version
        prediction.reason = REASONS[reason]
        maps = []
        if label != NO_LABEL:
            prediction.label = labels[label]
            maps.append((prediction.probabilities, labels, 0))
        for number, branch in enumerate(self._manifest.branches):
            if branches >> number & 1:
                first = len(labels) + number * (len(labels) + 1)
                maps.append((prediction.branches[branch.name].probabilities, branch.classes, first))
        columns = []
        for probabilities, classes, first in maps:
            for column, name in enumerate(classes, first):
                probabilities[name] = placeholder(column)
                columns.append(column)
        return Layout(result.SerializeToString(deterministic=True), columns)
