"""Compare two models' answers for the same accounts."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from fieldmark.analysis.evaluation.scores import (
    NO_ANSWER,
    LabelledPrediction,
    OtherLabels,
    Scores,
    label_spellings,
    score,
)
from fieldmark_client import ModelInfo, Result


class Change(NamedTuple):
    """An account whose label differs. A model that gave none has no probability."""

    id: str
    screen_name: str
    label_a: str
    probability_a: float | None
    label_b: str
    probability_b: float | None
    true_label: str


class Comparison:
    """Collects two models' results. Only the changed and the labelled accounts are kept."""

    COLUMNS = Change._fields

    def __init__(self, models: Sequence[ModelInfo], other_labels: Sequence[OtherLabels]) -> None:
        self.models, self._other_labels = models, other_labels
        self.accounts = self.failed = 0
        self.unknown_labels = Counter[str]()
        self.changes: list[Change] = []
        pairs = zip(models, other_labels, strict=True)
        self._spellings = [label_spellings(model.labels, others) for model, others in pairs]
        self._labelled: list[list[LabelledPrediction]] = [[] for _ in models]

    def add(self, result: Result, screen_name: str, truth: str, group: Hashable) -> None:
        """Add an account. Both models are scored on it if both know its `truth`."""
        if result.HasField("error"):
            self.failed += 1
            return
        self.accounts += 1
        a, b = (result.predictions[model.name] for model in self.models)
        if a.label != b.label:
            first, second = ((p.label or NO_ANSWER, p.probabilities.get(p.label)) for p in (a, b))
            self.changes.append(Change(result.id, screen_name, *first, *second, truth))
        if all(truth.casefold() in spellings for spellings in self._spellings):
            for model, names, own in zip(self.models, self._spellings, self._labelled, strict=True):
                label = names[truth.casefold()]
                own.append(LabelledPrediction.of(label, result, model.name, group))
        elif truth:
            self.unknown_labels[truth] += 1

    @property
    def moves(self) -> Counter[tuple[str, str]]:
        """How many accounts went from each of A's labels to each other label of B's."""
        return Counter((change.label_a, change.label_b) for change in self.changes)

    @property
    def scores(self) -> list[Scores]:
        """Each model's, on the same accounts. Empty if none has a label that both know."""
        parts = zip(self.models, self._labelled, self._other_labels, strict=True)
        return [score(model.labels, own, others) for model, own, others in parts if own]
