"""The combiner's input, from the branches' outputs. Training and serving share it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.batch import AccountBatch
from fieldmark.features.featurisers import Features, MeasureFeaturiser
from fieldmark.features.languages import familiar_rows

SMOOTHING = 1e-3  # Added to probabilities, which caps a branch's odds at about a thousand to one.
ABSTAIN_PROBABILITY = 0.9  # A branch this sure of "nothing" counts as not having run.


class BranchOutput(NamedTuple):
    rows: NDArray[np.intp]
    probabilities: NDArray[np.float32]


class BranchScores(NamedTuple):
    probabilities: NDArray[np.float32]  # Accounts x branches x (the labels, then "nothing").
    ran: NDArray[np.bool_]  # Accounts x branches.


class Evidence(NamedTuple):
    table: NDArray[np.float32]
    has_evidence: NDArray[np.bool_]  # Per account: whether any branch ran and did not abstain.


def context_features(featuriser: MeasureFeaturiser | None, batch: AccountBatch) -> Features:
    if featuriser is None:
        return Features(np.arange(len(batch)), {"features": np.empty((len(batch), 0), np.float32)})
    return featuriser(batch, batch.cached(familiar_rows, ()))


def stack_branch_scores(
    outputs: Sequence[BranchOutput], accounts: int, labels: int
) -> BranchScores:
    probabilities = np.zeros((accounts, len(outputs), labels + 1), dtype=np.float32)
    ran = np.zeros((accounts, len(outputs)), dtype=np.bool_)
    for branch, (rows, own) in enumerate(outputs):
        if len(rows):
            where = slice(None) if len(rows) == accounts else rows
            probabilities[where, branch, : own.shape[1]] = own
            ran[where, branch] = True
    return BranchScores(probabilities, ran)


def gather_evidence(scores: BranchScores, context: NDArray[np.float32]) -> Evidence:
    """Per branch, centred log-probabilities and a weight from 0 to 1 that scales them."""
    nothing = scores.probabilities[..., -1]
    weight = (1 - nothing) * (scores.ran & (nothing < ABSTAIN_PROBABILITY))
    logs = np.log(scores.probabilities[..., :-1] + np.float32(SMOOTHING))
    logits = (logs - logs.mean(axis=2, keepdims=True)) * weight[..., None]
    table = np.concatenate([logits.reshape(len(context), -1), weight, context], axis=1)
    return Evidence(table, weight.sum(axis=1) > 0)
