"""Hashtags' hourly figures from dumps and tables, and whether they can support a forecast."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo

import numpy as np

from fieldmark.analysis.spread.breaks import (
    break_spans,
    has_only_dates,
    hours_cut_short,
    seconds_missed,
)
from fieldmark.analysis.spread.tags import tags_of
from fieldmark.common.errors import InvalidOption
from fieldmark.diffusion.cascade import Floats
from fieldmark.diffusion.volume import HOURS
from fieldmark.readers.items import Record, postings_of
from fieldmark.readers.log import ReadLog
from fieldmark.readers.observations import diffusion_tables
from fieldmark.readers.observations.diffusion_tables import WALL_CLOCK, HashtagTables, HourlyCounts
from fieldmark.readers.observations.spacing import HOUR

EARLIEST, LATEST = 0, 2**33  # Seconds. A time outside these is a placeholder or a mistake.
MIN_FIRST_SHARE = 0.25  # With less of a dump's first hour than this, its count says too little.
ACTIVE_POSTS = (2, 10)  # An active hour has a tenth of the busiest's posts, within these bounds.
MIN_TAIL_HOURS = 12  # Longer than a night.
MAX_TAIL_SHARE = 0.1  # Of the posts. With more, the dump is sparse throughout.
FIGURES = (*diffusion_tables.BASIC_COUNTS, *diffusion_tables.EXTRA_COUNTS)
NO_POSTS = dict.fromkeys(FIGURES, 0)
QUIET_TAIL = "quiet_tail"
# Each note that stands in place of a forecast, with its words.
NO_FORECAST = {
    "no_history": "the posts span no whole hour before the last, and a forecast needs one",
    "collection_gap": "the collection was interrupted, and has no whole hour since its last gap",
    "dates_only": "the posts have dates, and no times of day that differ",
}


@dataclass
class Series:
    """A hashtag's whole hours. Those without a row are zeros."""

    hours: HourlyCounts
    began: float  # The data's first hour. A dump also has rows for older originals of reshares.
    last: float
    first_share: float = 1  # How much of the first hour was collected.
    note: str = ""  # `QUIET_TAIL`, or a key of `NO_FORECAST`.
    share_seen: float | None = None  # Of the hour to forecast, if a dump ends within it.
    resumed: float = -math.inf  # The first whole hour after the collection's last gap.
    breaks: Sequence[tuple[float, float]] = ()  # When the dump was not being collected, in order.

    def column(self, name: str, length: int) -> Floats:
        """One figure, such as tweets, for each of the last `length` hours."""
        values = np.zeros(length)
        for start, row in self.hours.rows.items():
            if 0 <= (back := round((self.last - start) / HOUR)) < length:
                values[-1 - back] += row.get(name, 0)
        return values

    def history(self) -> Floats:
        """The counts that a forecast reads. A partial first hour is scaled up, or left out."""
        length = round((self.last - max(self.began, self.resumed)) / HOUR) + 1
        counts = self.column("tweets", min(length, HOURS))
        if length > HOURS or self.resumed > self.began:
            return counts
        counts[:1] /= max(self.first_share, MIN_FIRST_SHARE)
        return counts[self.first_share < MIN_FIRST_SHARE :]

    def was_missed(self, start: float) -> bool:
        """Whether an hour lies wholly in a break, so that its count is unknown."""
        before = bisect_left(self.breaks, (start,))
        return bool(before) and start + HOUR <= self.breaks[before - 1][1]

    @property
    def so_far(self) -> float | None:
        """The posts that are already counted in the hour to forecast."""
        if self.share_seen is None:
            return None
        return float(self.hours.rows.get(self.last + HOUR, NO_POSTS)["tweets"])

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


class HashtagCollector:
    """Counts hashtags by the hour. An original that only came inside reshares was not sampled, so
    it counts only `with_embedded`.
    """

    def __init__(self, zone: tzinfo | None = None, with_embedded: bool = False) -> None:
        self._with_embedded = with_embedded
        self.tables = HashtagTables(zone)
        self._zone, self._is_local = zone or UTC, zone is not None
        self._counted: dict[str, HourlyCounts] = {}
        # Of every post. Ids are kept as hashes, which take a tenth of the memory.
        self._times, self._ids, self._reshared = array("d"), array("q"), array("q")
        self._are_embedded = array("b")

    def add(self, record: Record) -> None:
        authored = set()
        for posting in postings_of(record):
            if (time := posting.created_at) is None or not EARLIEST < time < LATEST:
                continue
            if posting.is_embedded and not self._with_embedded:
                continue
            self._times.append(time)
            self._are_embedded.append(posting.is_embedded)
            self._ids.append(hash(posting.id))
            if posting.reshare_of:
                self._reshared.append(hash(posting.reshare_of))
            hashtags, urls, mentions = tags_of(posting)
            start = self._hour_of(time) if hashtags else 0
            for hashtag in hashtags:
                if hashtag not in self._counted:
                    self._counted[hashtag] = HourlyCounts(hashtag, self._zone, self._is_local)
                rows = self._counted[hashtag].rows
                row = rows.get(start) or rows.setdefault(start, dict(NO_POSTS))
                row["tweets"] += 1
                row["retweets"] += posting.reshares or 0
                row["followers_sum"] += posting.followers or 0
                row["followers_max"] = max(row["followers_max"], posting.followers or 0)
                row["urls"] += urls
                row["authors"] += (hashtag, start) not in authored
                row["mentions"] += mentions
                row["hashtags"] += len(hashtags)
                authored.add((hashtag, start))

    @property
    def zone(self) -> tzinfo | None:
        """The zone of the first table's hours, or else the dump's. None if hours are numbered."""
        return next((hours.zone for hours in self.tables.hashtags.values()), self._zone)

    @property
    def period(self) -> tuple[float, float] | None:
        """The times of the first post and the last."""
        return (min(self._times), max(self._times)) if self._times else None

    @property
    def has_posts(self) -> bool:
        return bool(self._counted)

    def series(self, log: ReadLog, at: float | None = None) -> list[Series]:
        """Series from tables in their own order, then those from dumps, the busiest first.

        With `at`, they have only the hours that had ended by that time.
        """
        given = hours_before(self.tables.hashtags.values(), at)
        began = min((min(hours.rows) for hours in given), default=0)
        series = []
        for hours in given:
            last = max(self.tables.hashtags[hours.name.casefold()].rows)
            if at is not None and at < last + HOUR:
                last -= HOUR * math.ceil((last + HOUR - at) / HOUR)
            series.append(Series(hours, began, last))
        return series + (self._dump_series(log, at) if self._counted else [])

    def _dump_series(self, log: ReadLog, at: float | None) -> list[Series]:
        times = self._collected_times()
        began, partial = self._hour_of(times.min()), self._hour_of(times.max())
        # The hour in which the dump ends is partial, so it is the one to forecast.
        target = partial if at is None else self._hour_of(at)
        if target > partial + HOUR:
            raise InvalidOption(f"--at: the dump ends earlier, at {self._label(times.max())}")
        blank = HourlyCounts("", self._zone, self._is_local)
        gap = np.ptp(times) / len(times)  # Collection began an average gap before the first post.
        first_share = min(float(began + HOUR - times.min() + gap) / HOUR, 1)
        whole = Series(blank, began, max(target, began) - HOUR, first_share)
        is_last = target == partial and (at is None or at >= times.max())
        times = times if is_last else times[times < target]
        hours_back = min(round((target - began) / HOUR), HOURS)
        edges: Floats = np.arange(target - HOUR * hours_back, target + 1, HOUR)
        cut, usual_seconds = hours_cut_short(times, edges)
        if is_last:
            whole.share_seen = min(float(times[-1] - target + 1) / usual_seconds, 1)
        if has_only_dates(times):
            whole.note = "dates_only"
        elif not len(whole.history()):
            whole.last, whole.note = target - HOUR, "no_history"
        elif warning := self._quiet_tail(times, target):
            whole.note = QUIET_TAIL
            log.note(warning)
        elif len(cut):
            whole.resumed = float(edges[cut[-1] + 1])
            whole.note = "collection_gap" * (whole.resumed > whole.last)
        whole.breaks = break_spans(times) if whole.note != QUIET_TAIL else ()
        if whole.note in NO_FORECAST:
            log.note(f"no hashtag has a forecast, since {NO_FORECAST[whole.note]}")
        known = hours_before(self._counted.values(), None if is_last else at)
        counted = (replace(whole, hours=each) for each in known)
        return sorted(counted, key=lambda each: (-each.total, each.hours.name))

    def _collected_times(self) -> Floats:
        """The sorted times since collection began. A tool may list each reshare's original, which
        may be years older, so collection began with the first post that is no other's original.
        """
        times, is_own = np.array(self._times), ~np.array(self._are_embedded, dtype=bool)
        others = times[is_own & ~np.isin(self._ids, self._reshared)]
        return np.sort(times[is_own & (times >= others.min())] if len(others) else times)

    def _quiet_tail(self, times: Floats, end: float) -> str | None:
        """A warning, if only stragglers, at under one an hour, follow the last active hour."""
        to_end, counts = np.unique(np.ceil((end - times) / HOUR), return_counts=True)
        (active,) = np.nonzero(counts >= np.clip(counts.max(initial=0) / 10, *ACTIVE_POSTS))
        if not len(active):
            return None
        hours, posts = int(to_end[active[0]]) - 1, int(counts[: active[0]].sum())
        if hours < MIN_TAIL_HOURS or posts >= min(hours, MAX_TAIL_SHARE * counts.sum()):
            return None
        if posts / hours >= counts.sum() / to_end[-1]:
            return None  # It is no quieter than the rest.
        stopped = end - HOUR * hours
        if seconds_missed(times, np.array([stopped - HOUR, stopped]))[0] > HOUR / 2:
            return None  # It is the collection that stopped.
        after_peak = self._label(end - HOUR * float(to_end[counts.argmax()] - 1))
        return (
            f"the dump ends in a quiet tail: activity stopped at {self._label(stopped)}"
            f", and the {hours:,} hours since have {posts:,} of its posts, so the forecasts are of "
            "a quiet hour. For an earlier one, such as the one after the busiest, use "
            f"`fieldmark forecast --at {after_peak}`"
        )

    def _label(self, time: float) -> str:
        return datetime.fromtimestamp(time, self._zone).isoformat(timespec="minutes")

    def _hour_of(self, time: float) -> float:
        moment = datetime.fromtimestamp(time, self._zone)
        return moment.replace(minute=0, second=0, microsecond=0).timestamp()


def hours_before(hashtags: Iterable[HourlyCounts], at: float | None) -> list[HourlyCounts]:
    """Cut each hashtag to the hours that had ended by `at`, and drop those left with none."""
    if at is None:
        return list(hashtags)
    cut = (
        replace(hours, rows={start: row for start, row in hours.rows.items() if start + HOUR <= at})
        for hours in hashtags
    )
    return [hours for hours in cut if hours.rows]
