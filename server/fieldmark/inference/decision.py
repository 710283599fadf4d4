"""From the combiner's probabilities to a label, or to the reason why there is none."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.batch import AccountBatch
from fieldmark.features.featurisers import Mask
from fieldmark.features.languages import familiar_rows
from fieldmark.features.statements import STATEMENTS
from fieldmark.inference.manifest import Manifest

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


class Overrides(NamedTuple):
    """What can override the combiner's answer."""

    familiar: Mask  # Per account: false if its language kept a branch from running.
    statements: dict[int, str]  # By row: what the account says that it is.


class Decisions(NamedTuple):
    probabilities: NDArray[np.float64]
    labels: NDArray[np.intp]  # Positions in the manifest's labels, or `NO_LABEL`.
    reasons: NDArray[np.intp]  # Positions in `REASONS`.


def find_overrides(manifest: Manifest, batch: AccountBatch) -> Overrides:
    familiar = batch.cached(familiar_rows, manifest.languages)
    stated = batch.cached(STATEMENTS[manifest.statements]) if manifest.statements else {}
    return Overrides(familiar, stated)


def decide(
    manifest: Manifest, combined: NDArray[np.float32], has_evidence: Mask, overrides: Overrides
) -> Decisions:
    probabilities = combined.astype(np.float64).round(DECIMALS)
    labels = probabilities.argmax(axis=1)
    reasons = np.zeros(len(labels), dtype=np.intp)
    for row in (~(has_evidence & overrides.familiar)).nonzero()[0].tolist():
        if not has_evidence[row] or probabilities[row, labels[row]] < manifest.least_confidence:
            labels[row] = NO_LABEL
            reasons[row] = NO_INPUT if overrides.familiar[row] else UNFAMILIAR_LANGUAGE
    for row, stated in overrides.statements.items():
        labels[row] = manifest.labels.index(stated) if stated in manifest.labels else NO_LABEL
        probabilities[row] = [label == stated for label in manifest.labels]
        reasons[row] = REASON_BY_STATEMENT[stated]
    return Decisions(probabilities, labels, reasons)
