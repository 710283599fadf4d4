"""Shares within each hashtag, day, and value of a column, and the differences between them."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from functools import lru_cache
from itertools import combinations
from math import hypot
from typing import NamedTuple

import numpy as np

from fieldmark.analysis.shares.estimates import ModelShares
from fieldmark.analysis.shares.score_shares import Floats, Integers, Share
from fieldmark.analysis.spread.hashtags import EARLIEST, LATEST
from fieldmark.analysis.spread.tags import tags_of
from fieldmark.common.unicode import normalize
from fieldmark.readers.observations.groups import DAY, FILE, HASHTAG
from fieldmark.readers.observations.observation import Groups, Posting

# Each group costs a few milliseconds, so only the largest are estimated.
MAX_HASHTAGS, MAX_GROUPS, MAX_COMPARED = 100, 1000, 12
QUARTER_HOUR = 900  # Every time zone's day starts on one.

# A grouping and a group; its accounts' rows, in rising order; and each one's posts in the group.
Members = tuple[str, str, Integers, Floats]


class GroupShares(NamedTuple):
    by: str
    name: str
    accounts: int
    posts: int
    shares: dict[str, ModelShares]  # By model.


class GroupCollector:
    """Gathers each group's accounts. An account is in every group that it or a post of it is in."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._spellings: dict[tuple[str, str], tuple[str, str]] = {}
        # By grouping and whether it is a column, then by group: rows and their posts, in turn.
        self._members: dict[tuple[str, bool], dict[str, array[int]]] = defaultdict(
            lambda: defaultdict(lambda: array("q"))
        )

    def add(self, row: int, own: Groups, postings: Sequence[Posting]) -> None:
        posts: dict[tuple[str, str, bool], int] = defaultdict(int)
        for posting in postings:
            for tag in tags_of(posting)[0]:
                posts[HASHTAG, tag, False] += 1
            if posting.created_at is not None and EARLIEST < posting.created_at < LATEST:
                posts[DAY, day_of(posting.created_at // QUARTER_HOUR, self._zone), False] += 1
            for by, name in set(map(self._spelled, posting.groups)):
                posts[by, name, True] += 1
        for by, name in map(self._spelled, own):
            posts[by, name, True] = len(postings)
        for (by, name, is_column), count in posts.items():
            self._members[by, is_column][name].extend((row, count))

    def _spelled(self, group: tuple[str, str]) -> tuple[str, str]:
        """The group as it was first seen, whatever its case, spacing or Unicode form."""
        by, name = group
        key = name if by == FILE else " ".join(normalize("NFKC", name).casefold().split())
        if (whole := key.removesuffix(".0")).isdecimal():  # As pandas writes a column with a gap.
            key = whole
        return self._spellings.setdefault((by, key), group)

    def largest(self, columns: Sequence[str]) -> tuple[list[Members], Counter[str]]:
        """Each grouping's largest groups, the `columns` first, and how many it has besides."""
        kept, left_out = [], Counter[str]()
        for by in dict.fromkeys((*columns, HASHTAG, DAY)):
            groups = sorted(self._groups(by).items(), key=lambda each: (-len(each[1]), each[0]))
            most = MAX_HASHTAGS if by == HASHTAG and by not in columns else MAX_GROUPS
            left_out[by] = len(groups[most:])
            for name, members in groups[:most]:
                rows, posts = np.reshape(members, (-1, 2)).T
                kept.append((by, name, rows, posts.astype(np.float64)))
        return kept, +left_out

    def rows_by_hashtag(self) -> dict[str, Sequence[int]]:
        return {name: members[::2] for name, members in self._groups(HASHTAG).items()}

    def posts_by_hashtag(self) -> dict[str, int]:
        """The posts that have each hashtag in their text."""
        return {name: sum(each[1::2]) for name, each in self._members[HASHTAG, False].items()}

    def _groups(self, by: str) -> "dict[str, array[int]]":
        """A column of the input that is called "day" or "hashtag" replaces the usual grouping."""
        return self._members[by, True] or self._members[by, False]


@lru_cache(maxsize=4096)
def day_of(quarter_hour: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(quarter_hour * QUARTER_HOUR, zone).date().isoformat()


def compared(groups: Iterable[GroupShares]) -> Iterator[tuple[GroupShares, GroupShares]]:
    """The pairs to compare: every pair among each grouping's first few groups."""
    by_grouping = defaultdict(list)
    for group in groups:
        by_grouping[group.by].append(group)
    for own in by_grouping.values():
        yield from combinations(own[:MAX_COMPARED], 2)


def difference(first: Share, second: Share) -> Share:
    """The first less the second, with their margins added in squares (Zou and Donner 2008).

    That takes their errors as independent. Errors that they share cancel, and leave it too wide.
    """
    value = first.estimate - second.estimate
    below = hypot(first.estimate - first.low, second.high - second.estimate)
    above = hypot(first.high - first.estimate, second.estimate - second.low)
    return Share(value, value - below, value + above)
