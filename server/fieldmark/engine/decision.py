"""From the branches' outputs to the combiner's input, and from its output to a label, or to the
reason why there is none. Training and serving share it.
"""

from typing import NamedTuple

import numpy as np

from fieldmark.common.jit import inner_kernel, kernel
from fieldmark.engine.arrays import Doubles, Floats, Mask, Offsets
from fieldmark.engine.folders import base_name
from fieldmark.engine.manifest import Manifest

SMOOTHING = 1e-3  # Added to probabilities, which caps a branch's odds at about a thousand to one.
ABSTAIN_PROBABILITY = 0.9  # A branch this sure of "nothing" counts as not having run.

DECIMALS = 6  # Float32 holds no more, and the rest would only be noise in users' files.
NO_LABEL = -1
REASONS = (
    "",
    "no_input",
    "unfamiliar_language",
    "other_pronouns",
    "stated_pronouns",
    "declared_bot",
)
NO_INPUT, UNFAMILIAR_LANGUAGE, OTHER_PRONOUNS, STATED_PRONOUNS, DECLARED_BOT = range(1, 6)
REASON_BY_STATEMENT = {
    "female": STATED_PRONOUNS,
    "male": STATED_PRONOUNS,
    "other": OTHER_PRONOUNS,
    "bot": DECLARED_BOT,
}

# A model's name and version, a label, the reason if there is no label, and how many got them.
AnswerCount = tuple[str, str, str, str, int]


class BranchScores(NamedTuple):
    probabilities: Floats  # Accounts x branches x (the labels, then "nothing").
    ran: Mask  # Branches x accounts. Other probabilities mean nothing.

    def set(self, branch: int, rows: Offsets, probabilities: Floats) -> None:
        self.probabilities[rows, branch, : probabilities.shape[1]] = probabilities
        self.ran[branch, rows] = True


def gather_evidence(scores: BranchScores, context: Floats) -> tuple[Floats, Mask]:
    """Build the combiner's input, and tell for each account if a branch ran and did not abstain.

    Per branch, centred log-probabilities; then the weights from 0 to 1 that scaled them.
    """
    accounts, branches, classes = scores.probabilities.shape
    table = np.zeros((accounts, branches * classes + context.shape[1]), np.float32)
    has_evidence = np.zeros(accounts, np.bool_)
    fill_evidence(*scores, context, table, has_evidence)
    return table, has_evidence


@kernel
def fill_evidence(
    probabilities: Floats, ran: Mask, context: Floats, table: Floats, has_evidence: Mask
) -> None:
    branches, labels = len(ran), probabilities.shape[2] - 1
    for account in range(len(table)):
        for branch in range(branches):
            nothing = probabilities[account, branch, labels]
            if not ran[branch, account] or nothing >= np.float32(ABSTAIN_PROBABILITY):
                continue
            weight, total, first = np.float32(1) - nothing, np.float32(0), branch * labels
            for label in range(labels):
                smoothed = probabilities[account, branch, label] + np.float32(SMOOTHING)
                table[account, first + label] = np.log(smoothed)
                total += table[account, first + label]
            for column in range(first, first + labels):
                table[account, column] = (table[account, column] - total / labels) * weight
            table[account, branches * labels + branch], has_evidence[account] = weight, True
        for column in range(context.shape[1]):
            table[account, branches * (labels + 1) + column] = context[account, column]


class Decisions(NamedTuple):
    probabilities: Doubles
    labels: Offsets  # Positions in the manifest's labels, or `NO_LABEL`.
    reasons: Offsets  # Positions in `REASONS`.


def decide(
    manifest: Manifest, combined: Floats, has_evidence: Mask, familiar: Mask, said: dict[int, str]
) -> Decisions:
    """Choose labels. An account whose language is not `familiar` needs more confidence, and what
    it has `said` that it is overrides the combiner.
    """
    probabilities, labels, reasons = decisions = Decisions(
        np.empty(combined.shape), np.empty(len(combined), np.intp), np.zeros(len(combined), np.intp)
    )
    least_confidence = float(manifest.least_confidence)
    choose_labels(combined, has_evidence, familiar, least_confidence, *decisions)
    for row, stated in said.items():
        labels[row] = manifest.labels.index(stated) if stated in manifest.labels else NO_LABEL
        probabilities[row] = [label == stated for label in manifest.labels]
        reasons[row] = REASON_BY_STATEMENT[stated]
    return decisions


def count_answers(name: str, manifest: Manifest, decisions: Decisions) -> list[AnswerCount]:
    model, names = (base_name(name), manifest.version), manifest.labels
    labels = decisions.labels.tolist()  # A `Counter` would cost a lone account microseconds.
    counts = [(*model, names[label], "", labels.count(label)) for label in set(labels) - {NO_LABEL}]
    if NO_LABEL in labels:
        reasons = decisions.reasons[decisions.labels == NO_LABEL].tolist()
        counts += [(*model, "", REASONS[reason], reasons.count(reason)) for reason in set(reasons)]
    return counts


@kernel
def choose_labels(
    combined: Floats,
    has_evidence: Mask,
    familiar: Mask,
    least_confidence: float,
    probabilities: Doubles,
    labels: Offsets,
    reasons: Offsets,
) -> None:
    for row in range(len(combined)):
        best = 0
        for label in range(combined.shape[1]):
            probabilities[row, label] = rounded(combined[row, label])
            best = label if probabilities[row, label] > probabilities[row, best] else best
        labels[row] = best
        if not has_evidence[row] or (
            not familiar[row] and probabilities[row, best] < least_confidence
        ):
            labels[row], reasons[row] = NO_LABEL, NO_INPUT if familiar[row] else UNFAMILIAR_LANGUAGE


@inner_kernel
def rounded(probability: np.float32) -> float:
    return float(np.rint(np.float64(probability) * 10**DECIMALS) / 10**DECIMALS)
