"""When the reshare counts in a dump were taken.

A stream gives each reshare with the count at that moment. A search gives every record the count at
the time of the search. Few records say which, but a stream's counts rise from reshare to reshare.
"""

from collections.abc import Collection, Sequence
from math import inf
from operator import attrgetter
from typing import NamedTuple

from fieldmark.diffusion.cascade import StatedCounts
from fieldmark.diffusion.sampled import log_time

MIN_COVERAGE = 0.5  # Of all stated reshares. Below it, a post with no count may have any size.
MAX_STRAY_COUNTS = 0.01  # The share of a stream's originals that may have a count above 0.
MIN_NEW_POSTS = 20  # Fewer may all have a count of 0 by chance.
MIN_RISE = 0.1  # Of what a count would rise by, if it grew evenly in the logarithm of time.

by_count = attrgetter("stated")


class Event(NamedTuple):
    """A post or a reshare, with the count of the original's reshares that it states."""

    time: float
    followers: int
    user: str
    stated: int  # Or -1.
    counted_at: float  # 0, unless the record says, or is known to be from a stream.


class PostCounts(NamedTuple):
    """All the counts that were stated for one post. There is at least one."""

    began: float
    own: Event | None  # The highest on any copy of the post.
    on_reshares: Sequence[Event]  # In order of time.
    sampled: int  # All of its reshares in the dump.

    @property
    def steps(self) -> int:
        return max(len(self.on_reshares) - 1, 0)

    @property
    def rise(self) -> int:
        return self.on_reshares[-1].stated - min(each.stated for each in self.on_reshares)

    @property
    def is_rising(self) -> bool:
        """Whether its counts rise with its reshares, by more than a slow search's would drift.

        Searches that were joined have a few counts, each on many reshares.
        """
        ages = (self.on_reshares[end].time - self.began for end in (0, -1))
        first, last = (log_time(max(age, 1)) for age in ages)
        least = MIN_RISE * (1 - first / last) * self.on_reshares[-1].stated
        changes = len(set(map(by_count, self.on_reshares))) - 1
        return self.rise >= least and 2 * changes >= self.steps

    @property
    def highest(self) -> int:
        return max(each.stated for each in (self.own, *self.on_reshares) if each)


class CountTiming:
    """Dates posts' counts, by what the whole dump shows. `end` is the time of its last post."""

    def __init__(self, posts: Collection[PostCounts], end: float) -> None:
        self._end = end
        repeated = [post for post in posts if post.steps]
        rising = [post for post in repeated if post.is_rising]
        lone = [post.highest for post in posts if not post.on_reshares]
        are_new = len(lone) - lone.count(0) <= MAX_STRAY_COUNTS * len(lone)
        shows_new = are_new and len(lone) >= MIN_NEW_POSTS
        self._is_stream = 2 * len(rising) > len(repeated) if repeated else shows_new
        self._are_originals_new = self._is_stream and are_new
        if self._is_stream and rising:  # Reshares from before it began are no sign of sampling.
            sampled, stated = sum(p.steps for p in rising), sum(p.rise for p in rising)
        else:
            sampled, stated = sum(p.sampled for p in posts), sum(p.highest for p in posts)
        self.is_sampled = sampled < MIN_COVERAGE * stated

    def counts(self, post: PostCounts, until: float = inf) -> StatedCounts | None:
        """A post's counts taken by `until`, or else a later one that a record by then has."""
        carried = [each for each in self._dated(post) if each.time <= until]
        taken = [each for each in carried if each.counted_at and each.counted_at <= until]
        times = [each.counted_at for each in taken]
        counts = list(map(by_count, taken))
        if len(taken) < len(carried) and (until == inf or not taken):
            highest = max(carried, key=by_count)
            if highest.stated > max(counts, default=-1):
                times.append(max([highest.counted_at or self._end, *times]))
                return StatedCounts(times, [*counts, highest.stated], bool(highest.counted_at))
        return StatedCounts(times, counts) if taken else None

    def _dated(self, post: PostCounts) -> list[Event]:
        own, found = post.own, list(post.on_reshares)
        if found and self._is_stream and (post.is_rising or not post.steps):
            # Of equal counts, which come from one request, only the last can have been new.
            last_of_each = {each.stated: each for each in found}
            found = list(map(as_streamed, last_of_each.values()))
        elif found:
            found = [max(found, key=by_count)._replace(time=found[0].time)]
        # The count on the post is mostly a copy of one on a reshare.
        if own and not (found and own.stated <= max(map(by_count, found))):
            found.append(as_streamed(own) if self._are_originals_new and not own.stated else own)
        return found


def as_streamed(event: Event) -> Event:
    """The event with its count taken when it was posted, unless it says otherwise."""
    return event if event.counted_at else event._replace(counted_at=event.time)
