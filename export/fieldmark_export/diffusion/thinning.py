"""Thin a complete cascade as a collection would, with the counts that its records would state."""

import numpy as np

from fieldmark.diffusion import Cascade, StatedCounts


def streamed(
    cascade: Cascade, rate: float, random: np.random.Generator, start: float = 0
) -> Cascade:
    """Each reshare from `start` on is kept at this rate, with the count at that moment."""
    kept = chosen_reshares(cascade, rate, random)
    kept = kept[cascade.times[kept] >= start]
    return sample_of(cascade, kept, StatedCounts(cascade.times[kept].tolist(), kept.tolist()))


def searched(cascade: Cascade, rate: float, random: np.random.Generator) -> Cascade:
    """The only count is that at the horizon."""
    stated = StatedCounts([cascade.horizon], [len(cascade) - 1])
    return sample_of(cascade, chosen_reshares(cascade, rate, random), stated)


def chosen_reshares(cascade: Cascade, rate: float, random: np.random.Generator) -> np.ndarray:
    return 1 + np.flatnonzero(random.random(len(cascade) - 1) < rate)


def sample_of(cascade: Cascade, reshares: np.ndarray, stated: StatedCounts) -> Cascade:
    events = np.append(0, reshares)
    return Cascade(cascade.times[events], cascade.marks[events], cascade.horizon, stated=stated)
