"""Describe an account by the cascades that it started (Kong, Ram and Rizoiu 2021)."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from fieldmark.diffusion.cascade import Cascade, Floats
from fieldmark.diffusion.hawkes import Hawkes

STATISTICS = ("min", "q1", "median", "mean", "q3", "max")
SUMMARY = tuple(f"{name}_{point}" for name in ("size", "gap", "mark") for point in STATISTICS)
LAGS = np.geomspace(1, 7 * 86_400, 200)


def summarise(cascades: Sequence[Cascade]) -> dict[str, float | None]:
    """Six statistics each of the sizes, of the gaps between events, and of the marks."""
    sizes = np.array(list(map(len, cascades)), dtype=np.float64)
    gaps = np.concatenate([np.diff(cascade.times) for cascade in cascades])
    marks = np.concatenate([cascade.marks for cascade in cascades])
    points = [point for values in (sizes, gaps, marks) for point in summary_statistics(values)]
    return dict(zip(SUMMARY, points, strict=True))


def summary_statistics(values: Floats) -> Sequence[float | None]:
    if len(values) < 2:
        return [float(values[0]) if len(values) else None] * len(STATISTICS)
    # As np.quantile, at a tenth of its cost on the few values that most accounts have.
    ranks = np.array([0, 0.25, 0.5, 0.75, 1]) * (len(values) - 1)
    points: list[float] = np.interp(ranks, np.arange(len(values)), np.sort(values)).tolist()
    return [*points[:3], float(values.mean()), *points[3:]]


def model_distance(one: Hawkes, other: Hawkes) -> float:
    """How far apart the branching factors are, plus how far apart the reaction times are.

    The second is the earth mover's distance over log lags from a second to a week, from 0 to 1.
    A model with no reshares has no reaction times, and counts as reacting never.
    """
    tails = [each.survival(LAGS) if each.K else np.ones_like(LAGS) for each in (one, other)]
    timing = float(np.abs(tails[0] - tails[1]).mean())
    return abs(one.branching_factor - other.branching_factor) + timing


def typical_root(cascades: Sequence[Cascade]) -> float:
    """The mark for which an account's viral score is given."""
    return float(median(cascade.marks[0] for cascade in cascades))
