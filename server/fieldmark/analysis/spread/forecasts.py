"""Table rows of hashtags' forecasts."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fieldmark.analysis.spread.hashtags import MIN_FIRST_SHARE, NO_FORECAST, Series
from fieldmark.diffusion import forecast_volumes
from fieldmark.diffusion.learned import Estimate
from fieldmark.diffusion.volume import BATCH
from fieldmark.output.rows import Cell, Columns
from fieldmark.readers.observations.spacing import HOUR

FORECAST_COLUMNS: Columns = {
    "hashtag": str,
    "hour": str,
    "last_hour": float,
    "predicted": float,
    "low": float,
    "high": float,
    "note": str,
    "so_far": float,
}


def forecast_rows(series: Sequence[Series]) -> Iterator[list[Cell]]:
    for start in range(0, len(series), BATCH):
        batch = series[start : start + BATCH]
        estimates = iter(forecasts([each for each in batch if each.note not in NO_FORECAST]))
        for each in batch:
            figures: list[Cell] = [None] * 4
            if each.note not in NO_FORECAST:
                figures = [float(each.column("tweets", 1)[0]), *next(estimates)]
            yield [each.hours.name, each.label(each.last + HOUR), *figures, each.note, each.so_far]


def forecasts(series: Sequence[Series]) -> list[Estimate]:
    """Forecast from the whole hours, but never below what the last hour already holds.

    Where it holds more than was forecast, or is far behind, its own pace shows what the rest adds.
    """
    histories = [each.history() for each in series]
    hours_of_day = [each.hour_of_day(each.last + HOUR) for each in series]
    estimates = forecast_volumes(histories, hours_of_day)
    seen = [(each.so_far or 0, each.share_seen or 0) for each in series]
    off_course = [
        place
        for place, ((count, share), each) in enumerate(zip(seen, estimates, strict=True))
        if count > each.predicted or (share >= MIN_FIRST_SHARE and count < share * each.low)
    ]
    paces = [pace_of(*seen[p]) for p in off_course]
    with_pace = [np.append(histories[p], pace) for p, pace in zip(off_course, paces, strict=True)]
    for place, hourly in zip(off_course, forecast_volumes(with_pace), strict=True):
        count, share = seen[place]
        median, low, high = (count + (1 - share) * each for each in hourly)
        estimates[place] = Estimate(*map(float, (round(median), math.floor(low), math.ceil(high))))
    pairs = zip(estimates, seen, strict=True)
    return [each._replace(low=max(each.low, count)) for each, (count, _) in pairs]


def pace_of(count: float, share: float) -> float:
    """Posts an hour, from those in a share of one. A single post shows no pace."""
    return min(count, 1) + max(count - 1, 0) / max(share, MIN_FIRST_SHARE)
