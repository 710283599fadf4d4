"""A cascade of which a dump holds only some reshares, with the counts that the network stated.

The counts trace its growth. Before the first of them, the sampled reshares' times give the shape.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import log1p

import numpy as np

from fieldmark.diffusion.cascade import Cascade, Floats, finite

MIN_COVERAGE = 0.8  # Of the stated reshares. Even a whole dump lacks the private and the deleted.
# An older post is taken to be this old, since the trees saw none that was.
MAX_AGE = 3.5 * 86_400
MAX_UNWATCHED = 1.1  # The time of the last count, over the time watched.
EARLIER = (0.9, 0.75, 0.5, 0.25, 0.1)  # Shares of the time of the last count.
TIME_SCALE = 60  # Growth is about linear in log(1 + seconds / this).


def is_sample(cascade: Cascade) -> bool:
    if not cascade.stated:
        return False
    return cascade.is_thinned or len(cascade) - 1 < MIN_COVERAGE * cascade.stated.counts[-1]


def known_size(cascade: Cascade) -> float:
    """The least size that a cascade can have: its last count, and any reshares seen since."""
    if not (stated := cascade.stated):
        return len(cascade)
    if len(cascade.times) == 1 or cascade.times[-1] <= stated.times[-1]:
        return max(stated.counts[-1] + 1, len(cascade))
    since = len(cascade) - int(cascade.times.searchsorted(stated.times[-1], side="right"))
    return max(stated.counts[-1] + 1 + since, len(cascade))


def plain_size(size: float, cascade: Cascade) -> float | None:
    """A size predicted from the events alone, with the few that are stated and not among them.

    None if it is infinite, or if the events are only a sample.
    """
    if cascade.lacks_count or is_sample(cascade):
        return None
    return finite(float(size) + known_size(cascade) - len(cascade))


def sample_features(cascades: Sequence[Cascade]) -> Floats:
    """Compute the sampled-size graph's input, in plain Python since most have one or two events."""
    features: Floats = np.log(list(map(positive_features, cascades)))
    return features


def positive_features(cascade: Cascade) -> list[float]:
    assert cascade.stated
    events, marks = cascade.times.tolist(), cascade.marks.tolist()
    if cascade.stated.times[-1] > MAX_UNWATCHED * cascade.horizon + TIME_SCALE:
        del events[1:], marks[1:]  # They stop long before the count, which is no sign of an end.
    times, counts = growth_curve(events[1:], *cascade.stated[:2])
    end, count, seen = times[-1] + 1, counts[-1] + 1, len(events)
    now = max(cascade.horizon, times[-1]) + 1
    scale = min(MAX_AGE / now, 1)
    # The reshares per unit of log time, over the last one and three steps of the curve.
    slopes = [
        (count - counts[-back]) / (log_time(end + 1) - log_time(times[-back]))
        for back in (2, min(4, len(times)))
    ]
    first_count = cascade.stated.counts[0]
    coverage = (len(cascade.stated.counts) - 0.5) / (count - first_count)
    silence = now - events[-1]
    root = marks[0] + 1
    return [
        *(count, end * scale, now * scale, now / end, seen, seen / count, coverage),
        *(
            root,
            count / root,
            max(marks[1:], default=0) + 1,
            sum(marks[seen // 2 or 1 :]) / count + 1,
        ),
        *((count - count_at(end * share, times, counts)) / count for share in EARLIER),
        *(slope / count for slope in slopes),
        *((times[1] + 1) / end, (counts[1] + 1) / count, (end - times[-2]) / end),
        silence / now,
        # How many sampled reshares the silence would have held at the latest rate.
        slopes[1] * seen / count * (log_time(now) - log_time(events[-1])) + 0.01,
        (seen - bisect_left(events, now / 2) + 0.5) / seen,
        (end - min(events[-1], times[-1])) / end,
    ]


def growth_curve(
    reshares: Sequence[float], times: Sequence[float], counts: Sequence[float]
) -> tuple[list[float], list[float]]:
    """Times and counts from (0, 0) to the last count."""
    earlier = reshares[: bisect_left(reshares, times[0])]
    step = counts[0] / (len(earlier) + 1)
    steps = (step * number for number in range(len(earlier) + 1))
    return [0, *earlier, *times], [*steps, *counts]


def count_at(time: float, times: Sequence[float], counts: Sequence[float]) -> float:
    if (after := bisect_right(times, time)) == len(times):
        return counts[-1]
    start = log_time(times[after - 1])
    share = (log_time(time) - start) / (log_time(times[after]) - start or 1)
    return counts[after - 1] + share * (counts[after] - counts[after - 1])


def log_time(seconds: float) -> float:
    return log1p(seconds / TIME_SCALE)
