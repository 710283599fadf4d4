"""SEISMIC (Zhao, Erdogdu, He, Rajaraman and Leskovec, KDD 2015), with its authors' constants."""

import math
from typing import NamedTuple

import numpy as np

from fieldmark.diffusion.cascade import MAX_VALUE, Cascade, Floats

THETA, PLATEAU, PLATEAU_SECONDS = 0.2314843, 0.0006265725, 300
MIN_WINDOW, MAX_WINDOW, MIN_WINDOW_EVENTS = 300, 7200, 5
MEAN_DEGREE = 100


class Seismic(NamedTuple):
    infectiousness: float  # The chance that someone who sees the post reshares it.
    expected_direct: float  # The direct reshares still expected of the events seen.
    final_size: float  # With the root. Infinite if the cascade is supercritical.


def seismic(cascade: Cascade, mean_degree: float = MEAN_DEGREE) -> Seismic:
    times, now = cascade.times, min(cascade.horizon, MAX_VALUE)
    window = min(max(now / 2, MIN_WINDOW), MAX_WINDOW)
    if np.count_nonzero(times >= now - window) < MIN_WINDOW_EVENTS:
        window = now - times[max(len(times) - MIN_WINDOW_EVENTS - 1, 0)]
    if not window:
        return Seismic(0, 0, len(cascade))
    window_start = now - window  # An event at exactly `now` is outside the window.
    first, last = np.maximum(window_start - times, 0), now - times
    # The weight of a moment is linear in its lag, so its integral needs two moments of the lag.
    mass, moment = reaction_cdf(last) - reaction_cdf(first), lag_moment(last) - lag_moment(first)
    exposure = float(cascade.marks @ (moment + (times - window_start) * mass))
    reshared = float(np.maximum(times[1 : times.searchsorted(now)] - window_start, 0).sum())
    infectiousness = reshared / exposure if exposure > 0 else 0.0
    expected_direct = infectiousness * float(cascade.marks @ np.maximum(1 - reaction_cdf(last), 0))
    growth = infectiousness * mean_degree
    size = len(cascade) + expected_direct / (1 - growth) if growth < 1 else math.inf
    return Seismic(infectiousness, expected_direct, size)


def reaction_cdf(lags: Floats) -> Floats:
    """The share of reactions that come within each lag."""
    late = np.maximum(lags / PLATEAU_SECONDS, 1)
    tail = PLATEAU_SECONDS * (1 - late**-THETA) / THETA
    return np.asarray(PLATEAU * (np.minimum(lags, PLATEAU_SECONDS) + tail))


def lag_moment(lags: Floats) -> Floats:
    late = np.maximum(lags / PLATEAU_SECONDS, 1)
    tail = PLATEAU_SECONDS**2 * (late ** (1 - THETA) - 1) / (1 - THETA)
    return np.asarray(PLATEAU * (np.minimum(lags, PLATEAU_SECONDS) ** 2 / 2 + tail))
