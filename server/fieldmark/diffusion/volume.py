"""The next hour's posts on a hashtag, from the last six hours' counts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fieldmark.diffusion.cascade import MAX_VALUE, Floats
from fieldmark.diffusion.learned import GRAPHS, Estimate, growth, rounded
from fieldmark.errors import InvalidInput

# Without the hour of the day, and with it.
GRAPH_NAMES = {False: "volume.onnx", True: "volume-by-hour.onnx"}
HOURS = 6
MAX_LEVEL = 300  # Posts an hour. So few hours pass it that trees would overfit them.


def last_hours(counts: ArrayLike) -> Floats:
    """A history shorter than six hours is taken to have been constant before it began."""
    counts = np.asarray(counts, dtype=np.float64)
    if counts.ndim != 1 or not len(counts) or not 0 <= counts.min() <= counts.max() <= MAX_VALUE:
        raise InvalidInput("a history needs at least one hour's count, and none below 0")
    return np.concatenate([np.full(HOURS, counts[0]), counts[-HOURS:]])[-HOURS:]


def volume_features(hours: Floats) -> Floats:
    """The level, and the shape as ratios, so that what is learned carries to other sizes."""
    logs = np.log1p(hours)
    last, steps = logs[:, -1:], np.diff(logs)
    summaries = [np.median(logs, axis=1), logs.max(axis=1), logs.min(axis=1), logs.mean(axis=1)]
    ratios = np.column_stack([logs[:, :-2], *summaries]) - last
    level, curvature = np.minimum(last, np.log(MAX_LEVEL)), steps[:, -1] - steps[:, -2]
    return np.column_stack([level, steps, ratios, curvature, steps.std(axis=1)])


def forecast_volumes(
    histories: Sequence[ArrayLike],
    hours_of_day: Sequence[int | None] | None = None,
    graphs: Path = GRAPHS,
) -> list[Estimate]:
    """Each history is consecutive whole hours, oldest first. No forecast is negative.

    `hours_of_day` are those of the hours to forecast, where the audience lives, if known.
    """
    hours = np.array(list(map(last_hours, histories))).reshape(-1, HOURS)
    given = hours_of_day or [None] * len(hours)
    if len(given) != len(hours) or not all(hour in (None, *range(24)) for hour in given):
        raise InvalidInput("each history may have one hour of the day, from 0 to 23")
    clock, factors = np.array(given, dtype=np.float64), np.empty((len(hours), 3))
    for timed, name in GRAPH_NAMES.items():
        if (rows := np.isfinite(clock) == timed).any():
            features = [volume_features(hours[rows]), *[clock[rows]] * timed]
            factors[rows] = growth(graphs / name, np.column_stack(features))
    return [rounded(*row) for row in np.maximum(factors * (hours[:, -1:] + 1) - 1, 0).tolist()]
