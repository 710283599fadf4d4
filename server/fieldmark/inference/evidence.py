"""What the combiner is told about each branch. Training and serving share it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.batch import AccountBatch
from fieldmark.features.featurisers import Features, MeasureFeaturiser
from fieldmark.features.languages import familiar_rows

FLOOR = 1e-3  # No branch is believed beyond a thousand to one.
SILENT = 0.9  # A branch this sure of "nothing" counts as not having run.


class BranchOutput(NamedTuple):
    rows: NDArray[np.intp]
    probabilities: NDArray[np.float32]


class Opinions(NamedTuple):
    probabilities: NDArray[np.float32]  # Accounts x branches x (the labels, then "nothing").
    ran: NDArray[np.bool_]  # Accounts x branches.


class Evidence(NamedTuple):
    table: NDArray[np.float32]
    heard: NDArray[np.bool_]  # Per account: whether any branch had something to say.


def context_features(featuriser: MeasureFeaturiser | None, batch: AccountBatch) -> Features:
    if featuriser is None:
        return Features(np.arange(len(batch)), {"features": np.empty((len(batch), 0), np.float32)})
    return featuriser(batch, batch.once(familiar_rows, ()))


def stack_opinions(outputs: Sequence[BranchOutput], accounts: int, labels: int) -> Opinions:
    probabilities = np.zeros((accounts, len(outputs), labels + 1), dtype=np.float32)
    ran = np.zeros((accounts, len(outputs)), dtype=np.bool_)
    for branch, (rows, own) in enumerate(outputs):
        if len(rows):
            where = slice(None) if len(rows) == accounts else rows
            probabilities[where, branch, : own.shape[1]] = own
            ran[where, branch] = True
    return Opinions(probabilities, ran)


def gather_evidence(opinions: Opinions, context: NDArray[np.float32]) -> Evidence:
    """Per branch, centred log-probabilities and a voice from 0 to 1 that scales them."""
    nothing = opinions.probabilities[..., -1]
    voice = (1 - nothing) * (opinions.ran & (nothing < SILENT))
    logs = np.log(opinions.probabilities[..., :-1] + np.float32(FLOOR))
    leanings = (logs - logs.mean(axis=2, keepdims=True)) * voice[..., None]
    table = np.concatenate([leanings.reshape(len(context), -1), voice, context], axis=1)
    return Evidence(table, voice.sum(axis=1) > 0)
