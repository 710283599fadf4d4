"""Hashtags' hourly figures from dumps and tables, and their forecasts."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

import numpy as np
import regex

from fieldmark.diffusion import forecast_volumes
from fieldmark.diffusion.cascade import Floats
from fieldmark.diffusion.volume import HOURS
from fieldmark.output.rows import Cell, Columns
from fieldmark.readers.records import ReadLog, Record, postings_of
from fieldmark.readers.tables.diffusion_tables import (
    BASIC_COUNTS,
    EXTRA_COUNTS,
    WALL_CLOCK,
    HashtagTables,
    HourlyCounts,
)
from fieldmark.unicode import normalize

HOUR = 3600
EARLIEST, LATEST = 0, 2**33  # Seconds. A time outside these is a placeholder or a mistake.
# Not within a link or an HTML entity, and not digits alone. `regex` counts accents as \w.
TAGS = regex.compile(r"https?://\S+|(?<![\w&])(?:@\w|#(?=\d*+\w)\w+)")
FORECAST_COLUMNS: Columns = {
    "hashtag": str,
    "hour": str,
    "last_hour": float,
    "predicted": float,
    "low": float,
    "high": float,
    "note": str,
}
NOTE_TEXT = {
    "no_history": "The posts lie within one hour, and a forecast needs a whole hour before it.",
    "quiet_tail": "The data ends long after its activity stopped, so this forecasts a quiet hour.",
}


@dataclass
class Series:
    """A hashtag's whole hours. Those without a row are zeros."""

    hours: HourlyCounts
    began: float  # The data's first hour, which may be before this hashtag's first.
    last: float

    def column(self, name: str, length: int) -> Floats:
        """The last `length` hours."""
        values = np.zeros(length)
        for start, row in self.hours.rows.items():
            if 0 <= (back := round((self.last - start) / HOUR)) < length:
                values[-1 - back] += row.get(name, 0)
        return values

    def recent(self, most: int = HOURS) -> Floats:
        return self.column("tweets", min(round((self.last - self.began) / HOUR) + 1, most))

    @property
    def total(self) -> float:
        return sum(row["tweets"] for row in self.hours.rows.values())

    def hour_of_day(self, start: float) -> int | None:
        return datetime.fromtimestamp(start, self.hours.zone).hour if self.hours.is_local else None

    def label(self, start: float) -> str:
        if self.hours.zone is None:
            return str(round(start / HOUR))
        moment = datetime.fromtimestamp(start, self.hours.zone)
        return (moment.replace(tzinfo=None) if moment.tzinfo is WALL_CLOCK else moment).isoformat()


@lru_cache(maxsize=4096)  # Reshares repeat their originals.
def find_tags(text: str) -> tuple[tuple[str, ...], int, int]:
    """Its distinct hashtags in lower case, and how many links and mentions it has."""
    if "#" not in text and "＃" not in text:
        return (), 0, 0
    found = TAGS.findall(normalize("NFKC", text))
    starts = Counter(tag[0] for tag in found)
    hashtags = dict.fromkeys(tag[1:].lower() for tag in found if tag[0] == "#")
    return tuple(hashtags), starts["h"], starts["@"]


class HashtagCollector:
    def __init__(self, zone: tzinfo | None = None) -> None:
        self.tables = HashtagTables(zone)
        self._zone, self._is_local = zone or UTC, zone is not None
        self._counted: dict[str, HourlyCounts] = {}
        self._first, self._end = math.inf, -math.inf

    def add(self, record: Record) -> None:
        authored = set()
        for posting in postings_of(record):
            if (time := posting.created_at) is None or not EARLIEST < time < LATEST:
                continue
            self._first, self._end = min(self._first, time), max(self._end, time)
            hashtags, urls, mentions = find_tags(posting.text)
            for hashtag in hashtags:
                start = self._hour_of(time)
                rows = self._counted.setdefault(
                    hashtag, HourlyCounts(hashtag, self._zone, self._is_local)
                ).rows
                row = rows.setdefault(start, dict.fromkeys((*BASIC_COUNTS, *EXTRA_COUNTS), 0))
                row["tweets"] += 1
                row["retweets"] += posting.reshares or 0
                row["followers_sum"] += posting.followers or 0
                row["followers_max"] = max(row["followers_max"], posting.followers or 0)
                row["urls"] += urls
                row["authors"] += (hashtag, start) not in authored
                row["mentions"] += mentions
                row["hashtags"] += len(hashtags)
                authored.add((hashtag, start))

    def series(self, log: ReadLog) -> list[Series]:
        """Series from tables in their own order, then those from dumps, the busiest first."""
        given = self.tables.hashtags.values()
        began = min((min(hours.rows) for hours in given), default=0)
        series = [Series(hours, began, max(hours.rows)) for hours in given]
        if self._counted:
            # The hour in which the dump ends is partial, so it is the one to forecast.
            began, last = self._hour_of(self._first), self._hour_of(self._end) - HOUR
            if last < began:
                log.note(
                    "the posts lie within one hour, and a forecast needs a whole one before it"
                )
            counted = (Series(hours, began, last) for hours in self._counted.values())
            series += sorted(counted, key=lambda each: (-each.total, each.hours.name))
        if any(0 <= each.last - each.began < (HOURS - 1) * HOUR for each in series):
            log.note(f"with under {HOURS} hours of counts, the first stands in for those before it")
        return series

    def _hour_of(self, time: float) -> float:
        moment = datetime.fromtimestamp(time, self._zone)
        return moment.replace(minute=0, second=0, microsecond=0).timestamp()


def forecast_rows(series: Sequence[Series]) -> Iterator[list[Cell]]:
    known = [each for each in series if each.began <= each.last]
    hours_of_day = [each.hour_of_day(each.last + HOUR) for each in known]
    estimates = iter(forecast_volumes([each.recent() for each in known], hours_of_day))
    for each in series:
        name, hour = each.hours.name, each.label(each.last + HOUR)
        if each.began <= each.last:
            yield [name, hour, float(each.recent()[-1]), *next(estimates), ""]
        else:
            yield [name, hour, None, None, None, None, "no_history"]
