"""A cascade's final size: a learned correction to the Hawkes and SEISMIC estimates.

A free fit to the few events of a young cascade often ends at a branching factor of 1. So the
kernels here have fixed shapes, only their strength is fitted, and trees learn how far to trust it.
"""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from fieldmark.diffusion import sampled
from fieldmark.diffusion.cascade import Cascade, Floats, Stack, per_cascade
from fieldmark.diffusion.learned import GRAPHS, Estimate, growth, rounded
from fieldmark.diffusion.seismic import seismic_rows

GRAPH, SAMPLED_GRAPH = GRAPHS / "size.onnx", GRAPHS / "size-sampled.onnx"
MAX_HORIZON = 7 * 86_400  # What "final" meant in the training data.
# The β, θ and c of marked power-law kernels, along a first axis.
BETAS, THETAS, CUTOFFS = np.array([(0, 0.5, 60), (0.5, 0.3, 120), (1, 0.8, 300)]).T[..., None, None]
# The trees learn log(log(growth) + this), so that small growth weighs as much as large.
LOG_GROWTH_OFFSET = 0.05
RECENT_WINDOWS = (0.75, 0.5, 0.25, 0.1)  # Shares of the observed time, at its end.


def size_features(cascades: Sequence[Cascade]) -> Floats:
    return np.array(per_cascade(stack_features, cascades))


def stack_features(stack: Stack) -> Floats:
    times, marks = stack.times, np.maximum(stack.marks, 1)
    size, root, reach = times.shape[1], marks[:, 0], marks.sum(axis=1)
    now = np.minimum(np.maximum(stack.horizons, 1), times[:, -1:] + MAX_HORIZON)
    weights = marks**BETAS
    tails = (weights * (1 + (now - times) / CUTOFFS) ** -THETAS).sum(axis=2)
    expected_direct = (size - 0.5) * tails / (weights.sum(axis=2) - tails + 1e-6)
    infectiousness, seismic_direct, _ = seismic_rows(stack._replace(horizons=now)).T
    windows = [times >= now * (1 - share) for share in RECENT_WINDOWS]
    elapsed = now - times[:, [-1, max(size - 3, 0), size // 2, min(1, size - 1)]]
    positive = [
        *(np.full(len(times), size), now, root, marks[:, 1:].max(axis=1, initial=1)),
        *(np.median(marks, axis=1), reach / root),
        *(infectiousness + 1e-8, (seismic_direct + 0.1) / size, size / root),
        *(expected_direct / size + 1e-6),
        *((recent.sum(axis=1) + 0.5) / size for recent in windows),
        *(((marks * recent).sum(axis=1) + 1) / reach for recent in windows[1:3]),
        (elapsed + 1) / now,
    ]
    return np.log(np.column_stack(positive))


def predict_sizes(
    cascades: Sequence[Cascade], graph: Path = GRAPH, sampled_graph: Path = SAMPLED_GRAPH
) -> list[Estimate]:
    """Predict final sizes. Each is finite, counts the root, and is at least the known size."""
    is_sample = np.array(list(map(sampled.is_sample, cascades)), dtype=bool)
    factors = np.empty((len(cascades), 3))
    for rows, own_graph, features in (
        (~is_sample, graph, lambda whole: size_features(list(map(until_last_count, whole)))),
        (is_sample, sampled_graph, sampled.sample_features),
    ):
        if chosen := list(compress(cascades, rows)):
            factors[rows] = np.exp(growth(own_graph, features(chosen)) - LOG_GROWTH_OFFSET)
    for own, cascade in zip(factors, cascades, strict=True):
        if is_final(cascade):
            own[:] = 1
        elif cascade.stated and not cascade.stated.is_dated:
            own[:2] = 1  # It may be final already, so only the interval's upper end is raised.
    sizes = np.maximum(factors, 1) * np.array(list(map(sampled.known_size, cascades)))[:, None]
    return [rounded(*row) for row in sizes.tolist()]


def is_final(cascade: Cascade) -> bool:
    """Whether it was counted after the week that a prediction is for."""
    return bool(cascade.stated and cascade.stated.times[-1] >= MAX_HORIZON)


def until_last_count(cascade: Cascade) -> Cascade:
    """A whole cascade, watched until its last count, which shows that it had not grown by then."""
    if not cascade.stated or (later := cascade.stated.times[-1]) <= cascade.horizon:
        return cascade
    return Cascade.unchecked(cascade.times, cascade.marks, later, cascade.users, cascade.id)
