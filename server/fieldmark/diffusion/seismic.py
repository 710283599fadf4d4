"""SEISMIC (Zhao, Erdogdu, He, Rajaraman and Leskovec, KDD 2015), with its authors' constants."""

from typing import NamedTuple

import numpy as np

from fieldmark.diffusion.cascade import MAX_VALUE, Cascade, Floats, Stack

THETA, PLATEAU, PLATEAU_SECONDS = 0.2314843, 0.0006265725, 300
MIN_WINDOW, MAX_WINDOW, MIN_WINDOW_EVENTS = 300, 7200, 5
MEAN_DEGREE = 100


class Seismic(NamedTuple):
    infectiousness: float  # The chance that someone who sees the post reshares it.
    expected_direct: float  # The direct reshares still expected of the events seen.
    final_size: float  # With the root. Infinite if the cascade is supercritical.


def seismic(cascade: Cascade, mean_degree: float = MEAN_DEGREE) -> Seismic:
    return Seismic(*seismic_rows(Stack.of([cascade]), mean_degree)[0].tolist())


def seismic_rows(stack: Stack, mean_degree: float = MEAN_DEGREE) -> Floats:
    """The fields of `Seismic`, as columns."""
    times, marks, now = stack.times, stack.marks, np.minimum(stack.horizons, MAX_VALUE)
    size = times.shape[1]
    start = now - np.clip(now / 2, MIN_WINDOW, MAX_WINDOW)
    is_sparse = (times >= start).sum(axis=1, keepdims=True) < MIN_WINDOW_EVENTS
    start = np.where(is_sparse, times[:, [max(size - MIN_WINDOW_EVENTS - 1, 0)]], start)
    first, last = np.maximum(start - times, 0), now - times
    # The weight of a moment is linear in its lag, so its integral needs two moments of the lag.
    mass, moment = reaction_cdf(last) - reaction_cdf(first), lag_moment(last) - lag_moment(first)
    exposure = (marks * (moment + (times - start) * mass)).sum(axis=1)
    # An event at exactly `now` is outside the window.
    reshared = (np.maximum(times - start, 0) * (times < now))[:, 1:].sum(axis=1)
    infectiousness = np.divide(reshared, exposure, out=np.zeros(len(times)), where=exposure > 0)
    direct = infectiousness * (marks * np.maximum(1 - reaction_cdf(last), 0)).sum(axis=1)
    growth = infectiousness * mean_degree
    further = np.divide(direct, 1 - growth, out=np.full(len(times), np.inf), where=growth < 1)
    return np.column_stack([infectiousness, direct, size + further])


def reaction_cdf(lags: Floats) -> Floats:
    """The share of reactions that come within each lag."""
    late = np.maximum(lags / PLATEAU_SECONDS, 1)
    tail = PLATEAU_SECONDS * (1 - late**-THETA) / THETA
    return np.asarray(PLATEAU * (np.minimum(lags, PLATEAU_SECONDS) + tail))


def lag_moment(lags: Floats) -> Floats:
    late = np.maximum(lags / PLATEAU_SECONDS, 1)
    tail = PLATEAU_SECONDS**2 * (late ** (1 - THETA) - 1) / (1 - THETA)
    return np.asarray(PLATEAU * (np.minimum(lags, PLATEAU_SECONDS) ** 2 / 2 + tail))
