"""Serialise results without building protobuf messages.

Setting a result's fifty map entries through protobuf costs more than computing them. Serialised
messages merge when they are joined, so protobuf lays out each piece of a prediction once, and a
kernel joins an account's pieces and writes its numbers into them.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np
from google.protobuf import any_pb2

from fieldmark.common.jit import copy_into, inner_kernel, kernel, unsigned
from fieldmark.common.wire import shallow
from fieldmark.engine.arrays import Bytes, Doubles, Floats, Mask, Offsets
from fieldmark.engine.decision import NO_LABEL, REASONS, BranchScores, Decisions, rounded
from fieldmark.engine.manifest import Manifest
from fieldmark_client.v1.classifier_pb2 import BranchPrediction, Prediction, Result

MAX_HEADERS = 1024  # That are kept for a model, one for each size of prediction.
REASON_COUNT = len(REASONS)

ShallowResult = shallow(Result, "predictions")
# The pieces end to end, and their offsets: the probabilities, each branch's, each reason and each
# label. Then for those with probabilities, where each class's goes, or 0 if it has none.
Pieces = tuple[Bytes, Offsets, Offsets]


class PredictionWriter:
    def __init__(self, name: str, manifest: Manifest) -> None:
        self._header, labels = lru_cache(MAX_HEADERS)(partial(header, name)), manifest.labels
        pieces = [Prediction(probabilities=placeholders(labels))]
        for branch in manifest.branches:
            own = BranchPrediction(probabilities=placeholders(branch.classes))
            pieces.append(Prediction(branches={branch.name: own}))
        scored = len(pieces)
        pieces += [Prediction(model_version=manifest.version, reason=each) for each in REASONS]
        pieces += [Prediction(label=label) for label in labels]
        contents = [piece.SerializeToString(deterministic=True) for piece in pieces]
        marks = [struct.pack("<d", placeholder(column)) for column in range(len(labels) + 1)]
        self._pieces = (
            np.frombuffer(b"".join(contents), np.uint8),
            np.cumsum([0, *map(len, contents)]),
            np.array([[max(own.find(mark), 0) for mark in marks] for own in contents[:scored]]),
        )
        sizes = list(map(len, contents))
        self._most_bytes = sum(sizes[:scored]) + 2 * max(sizes[scored:])

    def write(self, scores: BranchScores, decisions: Decisions, omit_branches: bool) -> list[bytes]:
        """Per account, a serialised `Result` that holds only this model's prediction."""
        output = np.empty(len(decisions.labels) * self._most_bytes, np.uint8)
        shown = scores.ran[:0] if omit_branches else scores.ran
        ends = write_predictions(self._pieces, *decisions, scores.probabilities, shown, output)
        content = output[: ends[-1]].tobytes()
        return [self._header(end - start) + content[start:end] for start, end in pairwise(ends)]


def header(name: str, size: int) -> bytes:
    """What comes before a model's prediction of this size, in a `Result` that holds only that."""
    entry = any_pb2.Any(type_url=name, value=bytes(size))  # It has the fields of a map's entry.
    result: bytes = ShallowResult(predictions=[entry.SerializeToString()]).SerializeToString()
    return result[:-size]


def placeholder(column: int) -> float:
    """A value whose bytes end in 0xC0, which no UTF-8 label or name can contain."""
    return -2.0 - column


def placeholders(classes: Sequence[str]) -> dict[str, float]:
    return {name: placeholder(column) for column, name in enumerate(classes)}


@kernel
def write_predictions(
    pieces: Pieces,
    combined: Doubles,
    labels: Offsets,
    reasons: Offsets,
    by_branch: Floats,
    shown: Mask,
    output: Bytes,
) -> list[int]:
    """Write each account's prediction after the one before, and return their offsets."""
    first_reason, ends = len(pieces[2]), [0]
    for account, label in enumerate(labels):
        end = copy_piece(pieces, first_reason + reasons[account], output, ends[-1])
        if label != NO_LABEL:
            end = copy_piece(pieces, first_reason + REASON_COUNT + label, output, end)
            end = write_piece(pieces, 0, combined[account], output, end)
        for branch in range(len(shown)):
            if shown[branch, account]:
                own = by_branch[account, branch]
                end = write_piece(pieces, 1 + branch, own, output, end)
        ends.append(end)
    return ends


@inner_kernel
def write_piece(
    pieces: Pieces, piece: int, probabilities: Floats | Doubles, output: Bytes, start: int
) -> int:
    end, places = copy_piece(pieces, piece, output, start), pieces[2]
    for column in range(len(probabilities)):
        if places[piece, column]:
            write_double(output, start + places[piece, column], rounded(probabilities[column]))
    return end


@inner_kernel
def copy_piece(pieces: Pieces, piece: int, output: Bytes, start: int) -> int:
    content, offsets, _ = pieces
    return copy_into(output, start, content[offsets[piece] : offsets[piece + 1]])


@inner_kernel
def write_double(output: Bytes, place: int, value: float) -> None:
    bits = np.float64(value).view(np.int64)
    for byte in range(8):
        output[unsigned(place + byte)] = bits >> 8 * byte
