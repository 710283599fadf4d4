"""How far apart the rows of a table of counts are. One of hours may leave out its empty ones."""

from collections.abc import Collection
from itertools import chain, pairwise
from math import gcd, log
from statistics import median

MINUTE, HOUR, DAY = 60, 3600, 86_400
MIN_DAY_HOURS = 20  # Clocks change, and a daily job may run late.
YEARS = range(1990, 2100)
MAX_CHANCE = 0.01  # That scattered hours would all lie a wider step apart.


def spacing_of(series: Collection[Collection[float]], are_dates: bool) -> float:
    """The seconds between rows, given each hashtag's times. An hour, unless they show otherwise."""
    own_gaps = [later - earlier for each in series for earlier, later in pairwise(sorted(each))]
    if own_gaps and median(own_gaps) <= HOUR / 2:
        return median(own_gaps)
    hours = sorted({int(time // HOUR) for time in chain(*series)})
    gaps = [later - earlier for earlier, later in pairwise(hours)]
    if len(hours) > 1 and hours[0] in YEARS and hours[-1] in YEARS:  # They were read as hours.
        return 365 * DAY * min(gaps)
    if not gaps:
        return DAY if hours and are_dates else HOUR
    if min(gaps) >= MIN_DAY_HOURS and (are_dates or len(gaps) > 1):
        return DAY * round(min(gaps) / 24)
    is_regular = len(gaps) * log(gcd(*gaps)) > -log(MAX_CHANCE)
    return HOUR * min(gaps) if is_regular else HOUR


def in_words(seconds: float) -> str:
    units = {"year": 365 * DAY, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": 1}
    unit = next((name for name, size in units.items() if seconds >= size), "second")
    count = round(seconds / units[unit])
    return f"a {unit}" if count == 1 else f"{count} {unit}s"
