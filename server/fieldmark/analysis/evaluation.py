"""Score predictions against true labels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

CALIBRATION_BINS = 10
NO_ANSWER = "(none)"

OtherLabels = Mapping[str, Sequence[str]]  # As in a manifest.


class Judged(NamedTuple):
    """One account's true label, and the model's probabilities, which may be empty."""

    truth: str
    probabilities: Mapping[str, float]


@dataclass(frozen=True)
class ClassScores:
    accounts: int
    precision: float | None  # None if the class was never predicted,
    recall: float | None  # or never true.
    f1: float


@dataclass(frozen=True)
class Scores:
    accounts: int
    unanswered: int  # These count as wrong.
    accuracy: float
    macro_f1: float  # Over the classes that the data has.
    calibration_error: float | None
    auc: float | None  # For two classes.
    classes: dict[str, ClassScores]
    confusion: dict[str, dict[str, int]]  # By true class, then predicted.


def common_classes(
    labels: Sequence[str], other_labels: OtherLabels, truths: Iterable[str]
) -> dict[str, str]:
    """The class under which each label is scored: the coarser of the data's and the model's."""
    classes = {label: label for label in labels}
    for truth in set(truths) - set(labels):
        agreeing = other_labels[truth]
        classes |= dict.fromkeys((truth, *agreeing), truth if len(agreeing) > 1 else agreeing[0])
    return classes


def score(
    labels: Sequence[str],
    judged: Sequence[Judged],
    other_labels: OtherLabels | None = None,
    threshold: float | None = None,
) -> Scores:
    """With a threshold, the first of two labels is predicted above it and the second below."""
    class_of = common_classes(labels, other_labels or {}, (truth for truth, _ in judged))
    pairs: Counter[tuple[str, str]] = Counter()
    confidences, hits = [], []
    for truth, probabilities in judged:
        predicted = NO_ANSWER
        if probabilities:
            best = max(labels, key=probabilities.__getitem__)
            if threshold is not None:
                best = labels[probabilities[labels[0]] <= threshold]
            predicted = class_of[best]
            agreeing = (label for label in labels if class_of[label] == predicted)
            confidences.append(sum(probabilities[label] for label in agreeing))
            hits.append(predicted == class_of[truth])
        pairs[class_of[truth], predicted] += 1
    names = sorted(set(class_of.values()))
    classes = {name: score_class(name, pairs) for name in names}
    answers = names if len(hits) == len(judged) else [*names, NO_ANSWER]
    return Scores(
        accounts=len(judged),
        unanswered=len(judged) - len(hits),
        accuracy=sum(hits) / len(judged),
        macro_f1=float(np.mean([own.f1 for own in classes.values() if own.accounts])),
        calibration_error=calibration_error(confidences, hits) if hits else None,
        auc=area_under_curve(names[0], class_of, judged) if len(names) == 2 else None,
        classes=classes,
        confusion={truth: {answer: pairs[truth, answer] for answer in answers} for truth in names},
    )


def score_class(name: str, pairs: Counter[tuple[str, str]]) -> ClassScores:
    right = pairs[name, name]
    true = sum(count for (truth, _), count in pairs.items() if truth == name)
    predicted = sum(count for (_, answer), count in pairs.items() if answer == name)
    return ClassScores(
        accounts=true,
        precision=right / predicted if predicted else None,
        recall=right / true if true else None,
        f1=2 * right / max(true + predicted, 1),
    )


def area_under_curve(name: str, class_of: dict[str, str], judged: Sequence[Judged]) -> float | None:
    """The chance that a member of the class outscores a non-member. Ties count half."""
    inside: list[float] = []
    outside: list[float] = []
    for truth, probabilities in judged:
        if probabilities:
            own = sum(value for label, value in probabilities.items() if class_of[label] == name)
            (inside if class_of[truth] == name else outside).append(own)
    if not inside or not outside:
        return None
    outside.sort()
    beaten = np.searchsorted(outside, inside, "left") + np.searchsorted(outside, inside, "right")
    return float(beaten.mean() / (2 * len(outside)))


def calibration_error(confidences: Sequence[float], hits: Sequence[bool]) -> float:
    """The gap between confidence and accuracy in equal-width bins, weighted by bin size."""
    bins = np.minimum(np.multiply(confidences, CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, weights=np.subtract(confidences, hits))
    return float(np.abs(gaps).sum() / len(hits))
