"""Gather a dump's posts, or a table's events, into cascades."""

import math
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from operator import itemgetter

import numpy as np

from fieldmark.analysis.spread.breaks import collected_until
from fieldmark.analysis.spread.originals import (
    before_link,
    original_of,
    text_key,
    time_of_original,
)
from fieldmark.analysis.spread.stated_counts import CountTiming, Event, PostCounts
from fieldmark.common.errors import InvalidOption
from fieldmark.diffusion import Cascade, StatedCounts
from fieldmark.diffusion.cascade import checked_counts
from fieldmark.diffusion.sampled import is_sample, known_size
from fieldmark.diffusion.size import MAX_HORIZON
from fieldmark.readers.items import Record, postings_of
from fieldmark.readers.log import ReadLog
from fieldmark.readers.observations.diffusion_tables import CascadeTables
from fieldmark.readers.observations.observation import UNLINKED, Posting
from fieldmark.readers.observations.spacing import DAY

SAMPLE_NOTE = (
    "the cascades hold {:,} of the {:,.0f} reshares that they state; sizes and total influence "
    "use the stated counts, and the mean influence describes only the sample"
)
UNTIMED = "the data does not say when they were taken; if you know that, give --counted-at"
MAX_CLOCK_ERROR = 60  # Seconds.


class CascadeCollector:
    """`counted_at` is when the counts were taken, for those whose records do not say."""

    def __init__(self, counted_at: float | None = None) -> None:
        self.tables = CascadeTables()
        self._counted_at = counted_at
        self._last_counted = -math.inf  # The latest post that `counted_at` is used for.
        self._lacks_times = False  # Whether any count that is used has no time.
        self._roots: dict[str, Event] = {}
        self._texts: dict[str, str] = {}
        self._handles: dict[str, str] = {}  # By user.
        self._reshares: dict[str, list[Event]] = defaultdict(list)  # By `Original.key`.
        self._first_reshares: dict[str, Posting] = {}
        self._typed_reshares: set[str] = set()  # Roots only if they were themselves reshared.
        self._other_ids: dict[str, str] = {}  # The root that each stands for.
        self._undated_authors: dict[str, str] = {}  # By the id of each post that has no time.
        self._collected = array("d")  # The times of the dump's own posts.

    def add(self, record: Record) -> None:
        user = "" if record.is_text else record.account.id
        self._handles[user] = record.account.screen_name
        for number, posting in enumerate(postings_of(record)):
            if (time := posting.created_at) is None:
                self._undated_authors.setdefault(posting.id, user)
                continue
            if not posting.is_embedded:
                self._collected.append(time)
            if posting.is_reshare:
                is_linked = posting.reshare_of not in ("", UNLINKED)
                key = posting.reshare_of if is_linked else original_of(posting).key
                # X gives a reshare its original's count. A count of 0 is the reshare's own.
                stated = posting.original_reshares or posting.reshares or None
                self._reshares[key].append(self._event(time, posting, user, stated))
                self._first_reshares.setdefault(key, posting)
            if not posting.reshare_of:
                key = posting.id or f"{record.account.id}/{number}"
                if key in self._roots and self._roots[key].user != user:  # A row's number.
                    key = f"{user}/{key}"
                self._roots[key] = self._event(time, posting, user, posting.reshares)
                self._texts[key] = posting.text
                if posting.other_ids:
                    self._other_ids |= dict.fromkeys(posting.other_ids, key)
                if posting.is_reshare:
                    self._typed_reshares.add(key)

    def _event(self, time: float, posting: Posting, user: str, stated: int | None) -> Event:
        counted_at = time_of_count(posting.counted_at, time)
        if self._counted_at and not counted_at and stated is not None:
            counted_at, self._last_counted = self._counted_at, max(self._last_counted, time)
        return Event(
            time, posting.followers or 0, user, -1 if stated is None else stated, counted_at
        )

    def origin(self, cascade: Cascade) -> tuple[float, str]:
        """The time and the text of a dump cascade's first post."""
        return self._roots[cascade.id].time, self._texts[cascade.id]

    def handle_of(self, user: str) -> str:
        return self._handles.get(user) or self.tables.handles.get(user, "")

    def cascades(self, log: ReadLog, observe: float | None = None) -> list[Cascade]:
        """All the cascades. A table's are observed to their last events, a dump's while collected.

        `observe` sets that time for a table, and caps it for a dump.
        """
        self._check_counted_at(log)
        cascades = []
        for key, own in self.tables.cascades.items():
            stated = StatedCounts(own.stated_times, own.stated_counts)
            cascades.append(Cascade(own.times, own.marks, observe, own.users, key, stated))
        cascades += self._from_posts(math.inf if observe is None else observe)
        if lost := sum(len(own) for key, own in self._reshares.items() if key not in self._roots):
            log.note(f"reshares that are in no cascade, since they name no author: {lost:,}")
        if any(map(is_sample, cascades)):
            log.note(SAMPLE_NOTE.format(*reshare_totals(cascades)))
        return cascades

    def note_undated_counts(self, cascades: Iterable[Cascade], log: ReadLog) -> None:
        if any(each.stated and not each.stated.is_dated for each in cascades):
            cause = UNTIMED if self._lacks_times else "their originals are not in the data"
            log.note(f"no growth is predicted from some counts of reshares, since {cause}")

    def _check_counted_at(self, log: ReadLog) -> None:
        if self._counted_at is None:
            return
        if self._last_counted == -math.inf:
            log.note("the time of counting is not used, since no count lacks a time of its own")
        elif self._last_counted > self._counted_at:
            last = datetime.fromtimestamp(self._last_counted, UTC).isoformat(timespec="seconds")
            raise InvalidOption(f"--counted-at: it must be after the last counted post, at {last}")

    def _from_posts(self, observe: float) -> list[Cascade]:
        for other in (self._other_ids.keys() & self._reshares.keys()) - self._roots.keys():
            self._reshares[self._other_ids[other]] += self._reshares.pop(other)
        for key in self._typed_reshares - self._reshares.keys():
            del self._roots[key]
        self._link_by_text()
        for own in self._reshares.values():
            own.sort()  # In full, so that the order of the file does not settle ties.
        of_unknown_age = self._add_missing_roots()
        if not self._roots:
            return []
        events = [[root, *self._reshares.get(key, ())] for key, root in self._roots.items()]
        lasts = np.array([max(own[0].time, own[-1].time) for own in events])
        collected = np.sort(self._collected or lasts)
        ends = np.maximum(collected_until(collected, lasts), lasts)
        counts = list(map(counts_of, events))
        timing = CountTiming(list(filter(None, counts)), float(ends.max(initial=collected[-1])))
        # A dump with no reshare at all has most likely left them out.
        may_lack_reshares = timing.is_sampled or not self._reshares
        cascades = cascades_of(self._roots, events, ends.tolist(), observe)
        for cascade, post in zip(cascades, counts, strict=True):
            if post and (found := timing.counts(post, post.began + observe)):
                self._lacks_times |= not found.is_dated
                if cascade.id in of_unknown_age and max(found.times) < post.began + MAX_HORIZON:
                    found = found._replace(is_dated=False)
                cascade.stated = checked_counts(found, post.began, None)
            if (stated := cascade.stated) and timing.is_sampled and len(cascade) > 1:
                cascade.is_thinned = stated.times[-1] < cascade.horizon
            if not has_usable_count(cascade):
                cascade.lacks_count = may_lack_reshares or cascade.id in of_unknown_age
        return cascades

    def _link_by_text(self) -> None:
        """Join each reshare without an id to the last earlier post that has its author and text."""
        if not (unlinked := [key for key in self._reshares if key not in self._roots]):
            return
        wanted = {*unlinked, *map(before_link, unlinked)}
        candidates = defaultdict(list)
        for key, root in self._roots.items():
            for author in (root.user, f"@{self._handles[root.user].casefold()}"):
                whole = text_key(author, self._texts[key])
                for own in wanted & {whole, before_link(whole)}:
                    candidates[own].append((root.time, key))
        for own in unlinked:
            if roots := sorted(candidates.get(own) or candidates.get(before_link(own), [])):
                for event in self._reshares.pop(own):
                    _, key = roots[max(bisect_right(roots, event.time, key=itemgetter(0)) - 1, 0)]
                    self._reshares[key].append(event)

    def _add_missing_roots(self) -> set[str]:
        """Add the absent originals whose author or count is known. Returns those of unknown age."""
        users = {f"@{name.casefold()}": user for user, name in reversed(self._handles.items())}
        users |= {user: user for user in self._handles}
        of_unknown_age = set()
        for key, own in self._reshares.items():
            if not key or key in self._roots:
                continue
            _, authors, text = original_of(first := self._first_reshares[key])
            if author := self._undated_authors.get(key):
                authors = (author,)
            is_counted = max(each.stated for each in own) >= 0
            if not (authors or is_counted):
                continue
            if (time := time_of_original(first)) is None or not is_counted:
                of_unknown_age.add(key)
            user = next((users[n] for n in authors if n in users), authors[0] if authors else "")
            if authors and authors[-1].startswith("@"):
                self._handles.setdefault(user, authors[-1][1:])
            self._roots[key] = Event(min(time or math.inf, own[0].time), 0, user, -1, 0)
            self._texts[key] = text
            # Without the author's followers, the resharers' influence would be far too high.
            own[:] = [each._replace(user="") for each in own]
        return of_unknown_age


def time_of_count(collected_at: float | None, posted_at: float) -> float:
    """When a record's count was taken, or 0. A date alone does not tell a young post's age."""
    if not collected_at:
        return 0
    least = posted_at + DAY if collected_at % DAY == 0 else posted_at - MAX_CLOCK_ERROR
    return max(collected_at, posted_at) if collected_at >= least else 0


def has_usable_count(cascade: Cascade) -> bool:
    """A count of 0 that was taken as the post appeared says nothing of what followed."""
    stated = cascade.stated
    return bool(stated and (stated.times[-1] or stated.counts[-1] or not stated.is_dated))


def counts_of(events: Sequence[Event]) -> PostCounts | None:
    root, *reshares = events
    own = root if root.stated >= 0 else None
    carried = [each for each in reshares if each.stated > 0]
    return PostCounts(root.time, own, carried, len(reshares)) if own or carried else None


def cascades_of(
    ids: Iterable[str], events: Sequence[list[Event]], ends: Sequence[float], observe: float
) -> list[Cascade]:
    """Build cascades on slices of two shared arrays, since most are too small for their own."""
    if observe < math.inf:
        events = [[each for each in own if each.time - own[0].time <= observe] for own in events]
    times = np.array([each.time - own[0].time for own in events for each in own], float).clip(0)
    marks = np.array([each.followers for own in events for each in own], float)
    cascades, stop = [], 0
    for key, own, end in zip(ids, events, ends, strict=True):
        part = slice(stop, stop := stop + len(own))
        horizon, users = float(min(end - own[0].time, observe)), [each.user for each in own]
        cascades.append(Cascade.unchecked(times[part], marks[part], horizon, users, key))
    return cascades


def reshare_totals(cascades: Sequence[Cascade]) -> tuple[int, float]:
    """How many reshares the cascades hold, and how many they are known to have had."""
    return sum(map(len, cascades)) - len(cascades), sum(map(known_size, cascades)) - len(cascades)
