"""Choose a text branch's classifier and n-gram ranges. One fold takes no part in the choice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import optuna
from tqdm import tqdm

from fieldmark.features.batch import TextField
from fieldmark.features.ngrams import Ngrams
from fieldmark.inference.manifest import BranchInput
from fieldmark_export.examples import Example
from fieldmark_export.learners.linear import Method, NgramLearner
from fieldmark_export.parts import ngrams
from fieldmark_export.stacking import Stacker, Table, tabulate

UNTOUCHED_FOLD = 0
DEFAULT_STRENGTHS: dict[Method, float] = {"svm": 0.15, "logistic": 2, "bayes": 2}
# Further folds are tried only while both of these hold: small data is noisy, and large is slow.
ENOUGH_ROWS, AFFORDABLE_ENTRIES = 3000, 10_000_000


@dataclass(frozen=True)
class TextBranch:
    """A text branch with one choice of settings."""

    name: str
    field: TextField
    characters: tuple[int, int] = (2, 5)
    longest_words: int = 2
    min_posts: int = 0
    max_posts: int | None = None
    learner: NgramLearner = NgramLearner(tolerance=1e-4)  # noqa: RUF009

    @property
    def input(self) -> BranchInput:
        families = [
            Ngrams(self.field, "character", *self.characters, bits=18),
            Ngrams(self.field, "word", 1, self.longest_words, bits=18),
        ]
        if not self.min_posts:  # A short text needs every cue. A timeline would only pay for them.
            families.append(Ngrams(self.field, "verbatim", *self.characters, bits=18))
        if self.field == "all_posts":  # Lets the model weigh others' words differently.
            families.append(Ngrams("reshares", "word", 1, 1, bits=16))
        return ngrams(*families, min_posts=self.min_posts, max_posts=self.max_posts)


class Attempt(NamedTuple):
    branch: TextBranch
    accuracy: float


class Search:
    def __init__(self, stacker: Stacker, start: TextBranch, examples: Sequence[Example]) -> None:
        self._stacker = stacker
        self._start = start
        self._examples = [example for example in examples if example.fold != UNTOUCHED_FOLD]
        self._latest: tuple[BranchInput, Table] | None = None

    def run(self, trials: int) -> list[Attempt]:
        """The best attempt with each classifier, best first."""
        defaults = [
            replace(
                self._start, learner=replace(self._start.learner, method=method, strength=value)
            )
            for method, value in DEFAULT_STRENGTHS.items()
        ]
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=self._stacker.seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        attempts = []
        for number in tqdm(range(len(defaults) + trials), desc=f"{self._start.name}: choosing"):
            if number < len(defaults):
                attempts.append(self._attempt(defaults[number]))
            else:
                trial = study.ask()
                attempts.append(self._attempt(self._suggest(trial)))
                study.tell(trial, attempts[-1].accuracy)
        best: dict[Method, Attempt] = {}
        for attempt in sorted(attempts, key=lambda attempt: -attempt.accuracy):
            best.setdefault(attempt.branch.learner.method, attempt)
        return list(best.values())

    def _suggest(self, trial: optuna.Trial) -> TextBranch:
        methods = {str(method): method for method in DEFAULT_STRENGTHS}
        method = methods[trial.suggest_categorical("method", list(methods))]
        learner = replace(
            self._start.learner,
            method=method,
            weighting="idf" if trial.suggest_categorical("idf", [False, True]) else "ratio",
            strength=DEFAULT_STRENGTHS[method] * trial.suggest_float("strength", 0.1, 20, log=True),
        )
        return replace(
            self._start,
            characters=(trial.suggest_int("shortest", 1, 3), trial.suggest_int("longest", 3, 6)),
            longest_words=trial.suggest_int("words", 1, 3),
            learner=learner,
        )

    def _attempt(self, branch: TextBranch) -> Attempt:
        if self._latest is None or self._latest[0] != branch.input:
            self._latest = branch.input, tabulate(branch.input, self._examples)
        table = self._latest[1]
        labels = [example.label for example in table.examples]
        truths = self._stacker.task.questions[0].answer(labels)
        hits: list[bool] = []
        for fold in np.unique(table.folds):
            heads = self._stacker.fit(branch.learner, table, balanced=False, without_fold=fold)
            unseen = table.folds == fold
            predicted = self._stacker.predict(heads, table.features[unseen]).argmax(axis=1)
            hits.extend(predicted == truths[unseen])
            if len(hits) >= ENOUGH_ROWS or table.features.nnz > AFFORDABLE_ENTRIES:
                break
        return Attempt(branch, float(np.mean(hits)))
