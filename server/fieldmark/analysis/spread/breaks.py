"""Find when a dump was not being collected.

A dump may join several collections, or hold a stray post. Taking the time between for silence
would make every cascade look finished, and every hashtag quiet.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fieldmark.diffusion.cascade import Floats
from fieldmark.readers.observations.spacing import DAY, HOUR

# A break is a gap of this many times the median of so many beside it. Interest changes more slowly.
MIN_GAP_RATIO, GAPS_COMPARED = 150, 20
MIN_BREAK = 600  # Seconds.
MAX_MISSED = HOUR / 4  # An hour that lost this much more to gaps than is usual is not whole.


def abrupt_stops(times: Floats) -> NDArray[np.bool_]:
    """For each gap between sorted `times`, whether posts stopped too suddenly for chance."""
    gaps = np.diff(times)
    is_break = gaps > MIN_BREAK
    is_break[:GAPS_COMPARED] = False
    if len(places := np.flatnonzero(is_break)):
        before = sliding_window_view(gaps, GAPS_COMPARED)[places - GAPS_COMPARED]
        finest = gaps[gaps > 0].min()  # Times may be rounded to the minute, or to the day.
        is_break[places] = gaps[places] > MIN_GAP_RATIO * np.median(before, axis=1).clip(finest)
    return is_break


def collected_until(times: Floats, moments: Floats) -> Floats:
    """For each moment, the last of the sorted `times` before the next stop, or the end."""
    ends = np.append(times[:-1][abrupt_stops(times)], times[-1:])
    return ends.take(ends.searchsorted(moments), mode="clip")


def abrupt_gaps(times: Floats) -> NDArray[np.bool_]:
    """For each gap between sorted `times`, whether it starts or ends abruptly."""
    return abrupt_stops(times) | abrupt_stops(-times[::-1])[::-1]


def break_spans(times: Floats) -> list[tuple[float, float]]:
    is_break = abrupt_gaps(times)
    return list(zip(times[:-1][is_break].tolist(), times[1:][is_break].tolist(), strict=True))


def seconds_missed(times: Floats, edges: Floats) -> Floats:
    """How much of each span between `edges` lies in an abrupt gap."""
    missed = np.cumsum(np.append(0, np.diff(times) * abrupt_gaps(times)))
    spans: Floats = np.diff(np.interp(edges, times, missed))
    return spans


def has_only_dates(times: Floats) -> bool:
    """Whether all are whole days apart, give or take a change of the clocks, and on the hour."""
    gaps = np.diff(np.unique(times))
    is_daily = len(gaps) and gaps.min() >= DAY - HOUR and ((gaps + HOUR) % DAY <= 2 * HOUR).all()
    return bool(is_daily) and not (times % (HOUR / 4)).any()


def hours_cut_short(times: Floats, edges: Floats) -> tuple[NDArray[np.intp], float]:
    """The places of the hours that gaps emptied or cut, and the seconds collected in a usual one.

    A search that is made every hour has a gap in each, and its hours can still be compared.
    """
    has_posts = np.diff(times.searchsorted(edges)) > 0
    missed = seconds_missed(times, edges) if len(times) else np.zeros(len(has_posts))
    usual = float(np.median(missed[has_posts])) if has_posts.any() else 0
    cut = np.flatnonzero(missed > np.where(has_posts, usual + MAX_MISSED, 0))
    return cut, max(HOUR - usual, 1)
