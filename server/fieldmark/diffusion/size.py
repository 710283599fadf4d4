"""A cascade's final size: a learned correction to the Hawkes and SEISMIC estimates.

A free fit to the few events of a young cascade often ends at a branching factor of 1. So the
kernels here have fixed shapes, only their strength is fitted, and trees learn how far to trust it.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fieldmark.diffusion.cascade import Cascade, Floats
from fieldmark.diffusion.learned import GRAPHS, Estimate, growth, rounded
from fieldmark.diffusion.seismic import seismic

GRAPH = GRAPHS / "size.onnx"
MAX_HORIZON = 7 * 86_400  # What "final" meant in the training data.
# The β, θ and c of marked power-law kernels, as columns.
BETAS, THETAS, CUTOFFS = np.array([(0, 0.5, 60), (0.5, 0.3, 120), (1, 0.8, 300)]).T[..., None]
# The trees learn log(log(growth) + this), so that small growth weighs as much as large.
LOG_GROWTH_OFFSET = 0.05
RECENT_WINDOWS = np.array([0.75, 0.5, 0.25, 0.1])  # Shares of the observed time, at its end.


def size_features(cascade: Cascade) -> Floats:
    times, marks, size = cascade.times, cascade.clipped_marks, len(cascade)
    now = max(cascade.horizon, 1.0)
    if now > times[-1] + MAX_HORIZON:
        now = times[-1] + MAX_HORIZON
    weights = marks**BETAS
    tails = (weights * (1 + (now - times) / CUTOFFS) ** -THETAS).sum(axis=1)
    integrated = weights.sum(axis=1) - tails + 1e-6
    expected_direct = (size - 0.5) * tails / integrated
    estimate = seismic(cascade.until(now))
    since = times.searchsorted(now * (1 - RECENT_WINDOWS))
    recent = (size - np.maximum(since, 1) + 0.5) / size
    reach = np.append(marks[::-1].cumsum()[::-1], 0)  # Followers, from each event on.
    elapsed = now - times[[-1, max(size - 3, 0), size // 2, min(1, size - 1)]]
    positive = [
        [size, now, marks[0], marks[1:].max(initial=1), np.median(marks), reach[0] / marks[0]],
        [estimate.infectiousness + 1e-8, (estimate.expected_direct + 0.1) / size, size / marks[0]],
        expected_direct / size + 1e-6,
        recent,
        (reach[since[1:3]] + 1) / reach[0],
        (elapsed + 1) / now,
    ]
    return np.log(np.concatenate(positive))


def predict_sizes(cascades: Sequence[Cascade], graph: Path = GRAPH) -> list[Estimate]:
    """Each is finite, counts the root, and is never below the size seen."""
    if not cascades:
        return []
    features = np.array(list(map(size_features, cascades)))
    factors = np.exp(growth(graph, features) - LOG_GROWTH_OFFSET)
    sizes = np.maximum(factors, 1) * np.array(list(map(len, cascades)))[:, None]
    return [rounded(*row) for row in sizes.tolist()]
