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
from scipy.special import stdtrit

from fieldmark.analysis.score_shares import (
    NORMAL_95,
    Floats,
    Integers,
    activity_bands,
    adjusted_probabilities,
    arcsine_shifted,
    misfit_of,
    score_histogram,
    sharpened,
    shifted,
)
from fieldmark.errors import FieldmarkError
from fieldmark.inference.manifest import ShareCalibration

Strings = NDArray[np.str_]

# Labels that rule out the first class, and do not say which of the others is right.
NOT_FIRST = "person"
LEAST_ACCOUNTS = 25  # Of a class in a set, for it to be resampled.
LEAST_SETS = 2
MIXES = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
DUMP_SIZE = 1000
DAMPINGS, SHARPNESSES = (0.02, 0.1, 0.25, 0.4, 0.7, 1.0), (1.0, 1.5, 3.0)
SHIFTS = np.linspace(-6, 6, 25)  # Of the log-odds, before sharpening.
FIXED_ALLOWANCES = (0.03, 0.06, 0.1, 0.15)
COVERAGE, USUAL_QUANTILE = 0.95, 0.9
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
        return LeftOutSet(
            self.name,
            self.truths[rows],
            self.probabilities[rows],
            self.reasons[rows],
            self.posts[rows],
        )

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
        sides = (self.inside, round(mix * size)), (self.outside, size - round(mix * size))
        parts = [side.take(random.integers(len(side.truths), size=count)) for side, count in sides]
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
        self._labels, self._prior = labels, tuple(prior)
        self._sets = [each.scored() for each in sets]
        cases, random = list(cases_of(labels, self._sets)), np.random.default_rng(0)
        check_enough(cases)
        self._cases = [case for case in cases for _ in MIXES]
        self._mixes = np.tile(MIXES, len(cases))
        dumps = [case.dump(mix, DUMP_SIZE, random) for case in cases for mix in MIXES]
        self._histograms = [score_histogram(dump.probabilities, prior) for dump in dumps]
        self._curves = dict(self._estimates_by_shift(dumps))

    def _estimates_by_shift(
        self, dumps: Sequence[LeftOutSet]
    ) -> Iterator[tuple[tuple[float, float], Floats]]:
        """For each damping and sharpness: every dump's estimate under each of `SHIFTS`."""
        for damping in DAMPINGS:
            adjusted = [
                adjusted_probabilities(
                    dump.probabilities, activity_bands(dump.posts), self._prior, damping
                )
                for dump in dumps
            ]
            for sharpness in SHARPNESSES:
                pairs = zip(adjusted, self._cases, strict=True)
                own = np.array([sharpened(each, sharpness)[:, case.column] for each, case in pairs])
                curves = [shifted(own, sharpness * shift).mean(axis=1) for shift in SHIFTS]
                yield (damping, sharpness), np.column_stack(curves)

    def fit(self, without: frozenset[str] = frozenset()) -> ShareCalibration:
        """From the dumps that have no account of the sets in `without`. Each set counts equally."""
        kept = [row for row, case in enumerate(self._cases) if not case.sources & without]
        check_enough([self._cases[row] for row in kept])
        dumps_by_set = Counter(self._cases[row].name for row in kept)
        weights = np.array([1 / dumps_by_set[self._cases[row].name] for row in kept])
        mixes = self._mixes[kept]
        damping, sharpness = min(
            self._curves,
            key=lambda setting: weights @ abs(estimates_at(0, self._curves[setting][kept]) - mixes),
        )
        shift, fixed = fit_allowances(self._curves[damping, sharpness][kept], mixes, weights)
        # A new set is often worse than the worst of a few, by as much as Student's t allows.
        margin = float(stdtrit(len(dumps_by_set), (1 + COVERAGE) / 2)) / NORMAL_95
        classes = self._class_histograms(without)
        misfits = np.array([misfit_of(self._histograms[row], classes) for row in kept])
        return ShareCalibration(
            base_rates=self._prior,
            damping=damping,
            sharpness=sharpness,
            shift_allowance=round(margin * sharpness * shift, DECIMALS),
            fixed_allowance=round(margin * fixed, DECIMALS),
            score_histograms=tuple(classes.ravel().round(DECIMALS).tolist()),
            usual_misfit=round(quantile(misfits, USUAL_QUANTILE, weights), DECIMALS),
        )

    def _class_histograms(self, without: frozenset[str]) -> Floats:
        sets, histograms = [each for each in self._sets if each.name not in without], []
        for label in self._labels:
            if not (sides := sides_of(sets, [label]).values()):
                raise FieldmarkError(f"no left-out set has {LEAST_ACCOUNTS} accounts of {label}")
            own = [score_histogram(side.probabilities, self._prior) for side in sides]
            histograms.append(np.mean(own, axis=0))
        return np.array(histograms)


def check_enough(cases: Sequence[Case]) -> None:
    if len({case.name for case in cases}) < LEAST_SETS:
        raise FieldmarkError(f"shares need {LEAST_SETS} left-out sets, with all classes among them")


def estimates_at(shift: float, curves: Floats) -> Floats:
    return np.array([np.interp(shift, SHIFTS, curve) for curve in curves])


def quantile(values: Floats, level: float, weights: Floats) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


def fit_allowances(curves: Floats, mixes: Floats, weights: Floats) -> tuple[float, float]:
    """The shift and the fixed allowance with which 95% of intervals hold.

    Among such pairs, the one with the best interval score (Gneiting and Raftery 2007).
    """
    estimates, candidates = estimates_at(0, curves), []
    for fixed in FIXED_ALLOWANCES:
        to_reach = estimates.clip(arcsine_shifted(mixes, -fixed), arcsine_shifted(mixes, fixed))
        needed = [np.interp(*pair, SHIFTS) for pair in zip(to_reach, curves, strict=True)]
        shift = quantile(np.abs(needed), COVERAGE, weights)
        low, high = (
            arcsine_shifted(estimates_at(way * shift, curves), way * fixed) for way in (-1, 1)
        )
        score = high - low + 2 / (1 - COVERAGE) * abs(mixes - mixes.clip(low, high))
        candidates.append((weights @ score, shift, fixed))
    return min(candidates)[1:]


def fit_share_calibration(
    labels: Sequence[str], prior: Sequence[float], sets: Sequence[LeftOutSet]
) -> ShareCalibration:
    """The manifest's `share_calibration`. `prior` is the mix that the model was calibrated for."""
    return Trials(labels, prior, sets).fit()
