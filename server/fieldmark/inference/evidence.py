"""What the combiner is told about each branch. Training and serving share it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.batch import AccountBatch
from fieldmark.features.featurisers import Features, MeasureFeaturiser

FLOOR = 1e-3  # No branch is believed beyond a thousand to one.
SILENT = 0.9  # A branch this sure of "nothing" counts as not having run.


class BranchOutput(NamedTuple):
    rows: NDArray[np.intp]
    probabilities: NDArray[np.float32]


class Evidence(NamedTuple):
    table: NDArray[np.float32]
    heard: NDArray[np.bool_]  # Per account: whether any branch had something to say.


def context_features(featuriser: MeasureFeaturiser | None, batch: AccountBatch) -> Features:
    if featuriser is None:
        return Features(np.arange(len(batch)), {"features": np.empty((len(batch), 0), np.float32)})
    return featuriser(batch, np.ones(len(batch), dtype=np.bool_))


def gather_evidence(
    outputs: Sequence[BranchOutput], context: NDArray[np.float32], labels: int
) -> Evidence:
    """Per branch, centred log-probabilities and a voice from 0 to 1 that scales them."""
    stacked = np.zeros((len(context), len(outputs), labels + 1), dtype=np.float32)
    stacked[..., labels] = 1  # A branch that did not run says nothing.
    for branch, (rows, probabilities) in enumerate(outputs):
        stacked[rows, branch, labels] = 0
        stacked[rows, branch, : probabilities.shape[1]] = probabilities
    nothing = stacked[..., labels:]
    voice = np.where(nothing < SILENT, 1 - nothing, 0)
    logs = np.log(stacked[..., :labels] + np.float32(FLOOR))
    opinions = (logs - logs.mean(axis=2, keepdims=True)) * voice
    table = np.concatenate([opinions.reshape(len(context), -1), voice[..., 0], context], axis=1)
    return Evidence(table, np.count_nonzero(voice, axis=(1, 2)) > 0)
