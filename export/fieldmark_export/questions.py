"""A model's labels as a chain of questions.

`role` asks "brand or person?" and then "which gender?". So a set that only says "person"
teaches the first question, with no guess at the second.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Answers = NDArray[np.int64]
NOT_ASKED = -1
LARGEST_BOOST = 8  # Keeps a handful of rare rows from standing in for a whole class.


@dataclass(frozen=True)
class Question:
    answers: tuple[tuple[str, ...], ...]  # For each answer, the labels that give it.
    prior: tuple[float, ...]  # Each answer's share of the population to calibrate for.

    def answer(self, labels: Sequence[str]) -> Answers:
        index = {label: number for number, group in enumerate(self.answers) for label in group}
        return np.array([index.get(label, NOT_ASKED) for label in labels], dtype=np.int64)

    def balance(self, answers: Answers, weights: Floats, strata: Sequence[Hashable]) -> Floats:
        """Reweight so that every stratum has the prior's mix, and so gives no answer away."""
        numbers: dict[Hashable, int] = {}
        stratum = np.array([numbers.setdefault(key, len(numbers)) for key in strata])
        mass = np.zeros((len(numbers), len(self.answers)))
        np.add.at(mass, (stratum, answers), weights)
        factors = np.array(self.prior) / np.maximum(mass / mass.sum(axis=1, keepdims=True), 1e-9)
        factors *= np.minimum(1, LARGEST_BOOST / factors.max(axis=1, keepdims=True))
        balanced: Floats = weights * factors[stratum, answers]
        return balanced


@dataclass(frozen=True)
class Task:
    labels: tuple[str, ...]
    questions: tuple[Question, ...]

    def combine(self, probabilities: Sequence[Floats]) -> Floats:
        """Each label's probability: the product of its answers' probabilities."""
        product = np.ones((len(probabilities[0]), len(self.labels)))
        for question, own in zip(self.questions, probabilities, strict=True):
            answers = question.answer(self.labels)
            product *= np.where(answers == NOT_ASKED, 1, own[:, answers])
        return product
