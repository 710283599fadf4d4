"""Gather a dump's posts, or a table's events, into cascades."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fieldmark.analysis.stated_counts import CountTiming, Sighting, Sightings
from fieldmark.diffusion import Cascade, StatedCounts
from fieldmark.diffusion.cascade import checked_counts
from fieldmark.diffusion.sampled import is_sample
from fieldmark.readers.records import ReadLog, Record, postings_of
from fieldmark.readers.tables.diffusion_tables import CascadeTables

EXCERPT = 140
SAMPLE_NOTE = (
    "the input holds {:,} of the {:,.0f} reshares that it states; sizes are predicted from the "
    "stated counts, and influence describes only the sample"
)


class Event(NamedTuple):
    time: float
    followers: int
    user: str
    stated: int  # The original's reshares, or -1.
    counted_at: float  # Or 0.

    def sighting(self) -> Sighting:
        return Sighting(
            self.time, self.stated, max(self.counted_at, self.time) if self.counted_at else None
        )


class CascadeCollector:
    def __init__(self) -> None:
        self.tables = CascadeTables()
        self._roots: dict[str, Event] = {}
        self._excerpts: dict[str, str] = {}
        self._reshares: dict[str, list[Event]] = defaultdict(list)
        self._end = -math.inf

    def add(self, record: Record) -> None:
        user = "" if record.is_text else record.account.id
        for number, posting in enumerate(postings_of(record)):
            if (time := posting.created_at) is None:
                continue
            self._end = max(self._end, time)
            followers, counted_at = posting.followers or 0, posting.counted_at or 0
            if posting.is_reshare:
                # X gives a reshare its original's count. A count of 0 is the reshare's own.
                stated = posting.original_reshares or posting.reshares or -1
                event = Event(time, followers, user, stated, counted_at)
                self._reshares[posting.reshare_of].append(event)
            else:
                cascade_id = posting.id or f"{record.account.id}/{number}"
                stated = -1 if posting.reshares is None else posting.reshares
                self._roots[cascade_id] = Event(time, followers, user, stated, counted_at)
                self._excerpts[cascade_id] = posting.text[:EXCERPT]

    def origin(self, cascade: Cascade) -> tuple[float, str]:
        """The time and an excerpt of a dump cascade's first post."""
        return self._roots[cascade.id].time, self._excerpts[cascade.id]

    def cascades(self, log: ReadLog, observe: float | None = None) -> list[Cascade]:
        """A table's cascades are observed until their last events, and a dump's until it ends.

        `observe` sets that time for a table, and caps it for a dump.
        """
        cascades = [
            Cascade(
                events.times,
                events.marks,
                observe,
                events.users,
                cascade_id,
                StatedCounts(events.stated_times, events.stated_counts),
            )
            for cascade_id, events in self.tables.cascades.items()
        ]
        for own in self._reshares.values():
            own.sort()  # In full, so that the order of the file does not settle ties.
        from_posts = self._from_posts(math.inf if observe is None else observe)
        self._add_counts(from_posts, math.inf if observe is None else observe)
        cascades += from_posts
        if lost := sum(len(own) for key, own in self._reshares.items() if key not in self._roots):
            log.note(f"{lost:,} reshares are in no cascade, since their originals are not here")
        if any(map(is_sample, cascades)):
            log.note(SAMPLE_NOTE.format(*reshare_totals(cascades)))
        return cascades

    def _from_posts(self, observe: float) -> list[Cascade]:
        seen = [
            [root, *(e for e in self._reshares.get(key, ()) if e.time - root.time <= observe)]
            for key, root in self._roots.items()
        ]
        times = np.array(
            [e.time - own[0].time for own in seen for e in own], dtype=np.float64
        ).clip(0)
        marks = np.array([e.followers for own in seen for e in own], dtype=np.float64)
        cascades, end = [], 0
        for key, own in zip(self._roots, seen, strict=True):
            start, end = end, end + len(own)
            horizon, users = float(min(self._end - own[0].time, observe)), [e.user for e in own]
            cascades.append(
                Cascade.unchecked(times[start:end], marks[start:end], horizon, users, key)
            )
        return cascades

    def _add_counts(self, cascades: list[Cascade], observe: float) -> None:
        posts = {}
        for key, root in self._roots.items():
            reshares = self._reshares.get(key, ())
            carried = [each.sighting() for each in reshares if each.stated > 0]
            if carried or root.stated >= 0:
                own = root.sighting() if root.stated >= 0 else None
                posts[key] = Sightings(own, carried, len(reshares))
        timing = CountTiming(posts.values(), self._end)
        for cascade in cascades:
            began = self._roots[cascade.id].time
            if cascade.id in posts and (found := timing.counts(posts[cascade.id], began + observe)):
                cascade.stated = checked_counts(found, began, None)
            # A count taken as the post appeared says nothing of what followed.
            is_counted = cascade.stated and (cascade.stated.times[-1] or cascade.stated.counts[-1])
            cascade.lacks_count = timing.is_sampled and not is_counted


def reshare_totals(cascades: list[Cascade]) -> tuple[int, float]:
    """The reshares that these hold, and that they are known to have had."""
    held = sum(map(len, cascades)) - len(cascades)
    return held, sum(max(len(each) - 1, each.stated_reshares or 0) for each in cascades)
