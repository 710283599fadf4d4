"""Fit how a model's scores become class shares, on sets that were left out of its training.

Each set is resampled into dumps of known mix. The settings are those that miss the mixes least,
and the allowance for bias covers what they still miss.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from fieldmark.analysis.score_shares import (
    Floats,
    Integers,
    activity_bands,
    adjusted_probabilities,
    angle_of,
    misfit_of,
    score_histogram,
)
from fieldmark.errors import FieldmarkError
from fieldmark.inference.manifest import ShareCalibration

Strings = NDArray[np.str_]

# Labels that rule out the first class, and do not say which of the others is right.
NOT_FIRST = "person"
LEAST_ACCOUNTS = 25  # Of a class in a set, for it to be resampled.
LEAST_SETS = 2
# Users' dumps have any mix, so nearly the whole range is fitted.
MIXES = (0.02, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
DUMP_SIZE = 500
DAMPINGS = (0.05, 0.2, 0.4, 0.7)
LEANS = (0.5, 0.7, 1, 1.4, 2)  # Factors on the first class's odds in the prior.
DOUBT_FACTORS = (0, 3, 10, 30)  # The allowance per doubt, over the fixed allowance.
USUAL_QUANTILE = 0.9
DECIMALS = 4


@dataclass(frozen=True)
class LeftOutSet:
    """A set's results from a model that was trained without it."""

    name: str
    truths: Strings  # The model's labels, or "person".
    probabilities: Floats  # Accounts by the model's labels. NaN where there is no answer.
    reasons: Strings
    posts: Floats

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(
            folder / f"{self.name}.npz",
            truths=np.asarray(self.truths, dtype=np.str_),
            probabilities=self.probabilities,
            reasons=np.asarray(self.reasons, dtype=np.str_),
            posts=self.posts,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            probabilities, posts = (saved[key].astype(float) for key in ("probabilities", "posts"))
            return cls(path.stem, saved["truths"], probabilities, saved["reasons"], posts)

    def take(self, rows: Integers) -> "LeftOutSet":
        columns = (self.truths, self.probabilities, self.reasons, self.posts)
        return LeftOutSet(self.name, *(column[rows] for column in columns))

    def scored(self) -> "LeftOutSet":
        """Without the accounts that have no answer, or that their own statement decided."""
        return self.take(np.flatnonzero((self.reasons == "") & ~np.isnan(self.probabilities[:, 0])))


def load_left_out(folder: Path) -> list[LeftOutSet]:
    return [LeftOutSet.load(path) for path in sorted(folder.glob("*.npz"))]


class Case(NamedTuple):
    """Accounts in one class and accounts outside it, to be mixed in any ratio."""

    name: str  # The set under test. If it lacks one side, another set gives that.
    column: int
    inside: LeftOutSet
    outside: LeftOutSet

    @property
    def sources(self) -> set[str]:
        return {self.inside.name, self.outside.name}

    def dump(self, mix: float, size: int, random: np.random.Generator) -> LeftOutSet:
        counts = {0: round(mix * size), 1: size - round(mix * size)}
        parts = [
            side.take(random.integers(len(side.truths), size=counts[number]))
            for number, side in enumerate((self.inside, self.outside))
        ]
        fields = ("truths", "probabilities", "reasons", "posts")
        joined = (np.concatenate([getattr(part, field) for part in parts]) for field in fields)
        return LeftOutSet(self.name, *joined)


def cases_of(labels: Sequence[str], sets: Sequence[LeftOutSet]) -> Iterator[Case]:
    """A case for each set and class. Sets with one side only take turns with those of the other."""
    for column, label in enumerate(labels[:1] if len(labels) == 2 else labels):
        others = {*labels, *([NOT_FIRST] if column == 0 else [])} - {label}
        insides, outsides = sides_of(sets, [label]), sides_of(sets, sorted(others))
        if not (insides and outsides):
            continue
        for turn, name in enumerate(insides | outsides):
            if column == 0 or (name in insides and name in outsides):
                inside = insides.get(name) or list(insides.values())[turn % len(insides)]
                outside = outsides.get(name) or list(outsides.values())[turn % len(outsides)]
                yield Case(name, column, inside, outside)


def sides_of(sets: Sequence[LeftOutSet], truths: Sequence[str]) -> dict[str, LeftOutSet]:
    sides = (each.take(np.flatnonzero(np.isin(each.truths, truths))) for each in sets)
    return {side.name: side for side in sides if len(side.truths) >= LEAST_ACCOUNTS}


class Trials:
    """Dumps of known mix, each estimated under every candidate setting."""

    def __init__(
        self, labels: Sequence[str], prior: Sequence[float], sets: Sequence[LeftOutSet]
    ) -> None:
        self._labels, self._sets = labels, [each.scored() for each in sets]
        cases, random = list(cases_of(labels, self._sets)), np.random.default_rng(0)
        check_enough(cases)
        self._cases = [case for case in cases for _ in MIXES]
        self._mixes = np.tile(MIXES, len(cases))
        self._dumps = [case.dump(mix, DUMP_SIZE, random) for case in cases for mix in MIXES]
        self._settings = [(leaning(prior, lean), each) for lean in LEANS for each in DAMPINGS]
        outcomes = np.array([self._estimates(*setting) for setting in self._settings])
        self._estimated, self._doubts = outcomes.transpose(1, 0, 2)

    def _estimates(self, base_rates: Sequence[float], damping: float) -> tuple[Floats, Floats]:
        bands = np.array([activity_bands(dump.posts) for dump in self._dumps])
        groups = bands + (bands.max() + 1) * np.arange(len(bands))[:, None]
        probabilities = np.concatenate([dump.probabilities for dump in self._dumps])
        adjusted = adjusted_probabilities(probabilities, groups.ravel(), base_rates, damping)
        columns = [case.column for case in self._cases]
        own = adjusted.reshape(len(bands), DUMP_SIZE, -1)[np.arange(len(bands)), :, columns]
        return own.mean(axis=1), (own * (1 - own)).mean(axis=1)

    def fit(self, without: frozenset[str] = frozenset()) -> ShareCalibration:
        """From the dumps that have no account of the sets named in `without`."""
        kept = [row for row, case in enumerate(self._cases) if not case.sources & without]
        check_enough([self._cases[row] for row in kept])
        dumps_by_set = Counter(self._cases[row].name for row in kept)
        weights = np.array([1 / dumps_by_set[self._cases[row].name] for row in kept])
        weights /= weights.sum()
        misses = angle_of(self._estimated[:, kept]) - angle_of(self._mixes[kept])
        best = int((np.abs(misses) @ weights).argmin())
        base_rates, damping = self._settings[best]
        allowance, per_doubt = fit_allowance(
            misses[best], self._doubts[best, kept], weights, len(dumps_by_set)
        )
        histograms = self._class_histograms(base_rates, without)
        misfits = [
            misfit_of(score_histogram(self._dumps[row].probabilities, base_rates), histograms)
            for row in kept
        ]
        usual = np.quantile(misfits, USUAL_QUANTILE, weights=weights, method="inverted_cdf")
        return ShareCalibration(
            base_rates=base_rates,
            damping=damping,
            allowance=round(allowance, DECIMALS),
            allowance_per_doubt=round(per_doubt, DECIMALS),
            score_histograms=tuple(histograms.ravel().round(DECIMALS).tolist()),
            usual_misfit=round(float(usual), DECIMALS),
        )

    def _class_histograms(self, base_rates: Sequence[float], without: frozenset[str]) -> Floats:
        """Each set counts equally, whatever its size."""
        sets, histograms = [each for each in self._sets if each.name not in without], []
        for label in self._labels:
            if not (sides := sides_of(sets, [label]).values()):
                raise FieldmarkError(f"no left-out set has {LEAST_ACCOUNTS} accounts of {label}")
            own = [score_histogram(side.probabilities, base_rates) for side in sides]
            histograms.append(np.mean(own, axis=0))
        return np.array(histograms)


def check_enough(cases: Sequence[Case]) -> None:
    if len({case.name for case in cases}) < LEAST_SETS:
        raise FieldmarkError(f"shares need {LEAST_SETS} left-out sets, with all classes among them")


def leaning(prior: Sequence[float], lean: float) -> tuple[float, ...]:
    rates = np.array([prior[0] * lean, *prior[1:]])
    return tuple((rates / rates.sum()).round(DECIMALS).tolist())


def fit_allowance(
    misses: Floats, doubts: Floats, weights: Floats, sets: int
) -> tuple[float, float]:
    """The likeliest spread that grows with doubt. Student's t allows for how few the sets are."""
    shapes = 1 + np.outer(DOUBT_FACTORS, doubts)
    spreads = np.sqrt((misses / shapes) ** 2 @ weights)
    best = int((np.log(spreads) + np.log(shapes) @ weights).argmin())
    allowance = float(stats.t.ppf(0.975, sets) * spreads[best])
    return allowance, allowance * DOUBT_FACTORS[best]


def fit_share_calibration(
    labels: Sequence[str], prior: Sequence[float], sets: Sequence[LeftOutSet]
) -> ShareCalibration:
    """The manifest's `share_calibration`. `prior` is the mix that the model was calibrated for."""
    return Trials(labels, prior, sets).fit()
