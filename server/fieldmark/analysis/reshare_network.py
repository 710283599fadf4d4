"""Who reshared whom, among a dump's accounts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldmark.analysis.score_shares import Floats
from fieldmark.readers.gathering.observations import Posting
from fieldmark_client import Account

# A reshare's text, and the address of a Bluesky post, each name the original's author.
NAMED_AUTHOR = re.compile(r"RT (@[\w.@-]+):|at://(did:[^/]+)/")


@dataclass(frozen=True)
class ReshareNetwork:
    """A node is an account's row. Those past the last row are `outsiders`, in order."""

    accounts: int
    outsiders: list[str]  # The handles or ids of authors who are only named by a reshare.
    edges: Counter[tuple[int, int]]  # Reshares, from the resharer to the author.
    made: Floats  # By account, with those whose author is unknown.

    @cached_property
    def nodes(self) -> list[int]:
        return sorted({node for edge in self.edges for node in edge})

    @cached_property
    def received(self) -> Floats:
        """By node."""
        counts = np.zeros(self.accounts + len(self.outsiders))
        np.add.at(counts, [author for _, author in self.edges], list(self.edges.values()))
        return counts

    def between_classes(self, classes: Sequence[str], outside: str) -> Counter[tuple[str, str]]:
        """`classes` has one for each account, and `outside` is that of the outsiders."""
        counts = Counter[tuple[str, str]]()
        for (resharer, author), reshares in self.edges.items():
            counts[classes[resharer], classes[author] if author < self.accounts else outside] += (
                reshares
            )
        return counts


class ReshareCollector:
    def __init__(self) -> None:
        self._authors: dict[str, int] = {}  # By the id of each original.
        self._named: dict[str, int] = {}  # By id, and by handle.
        self._reshares: list[tuple[int, str, str]] = []  # The row, the original, and its author.
        self._accounts = 0

    def add(self, account: Account, postings: Sequence[Posting]) -> None:
        """Every account, in order."""
        row, self._accounts = self._accounts, self._accounts + 1
        self._named.setdefault(account.id, row)
        self._named.setdefault(f"@{account.screen_name.casefold()}", row)
        for posting in postings:
            if posting.is_reshare:
                named = NAMED_AUTHOR.match(posting.reshare_of) or NAMED_AUTHOR.match(posting.text)
                author = (named[2] or named[1].casefold()) if named else ""
                self._reshares.append((row, posting.reshare_of, author))
            elif posting.id:
                self._authors[posting.id] = row

    def network(self) -> ReshareNetwork:
        outsiders: dict[str, int] = {}
        edges = Counter[tuple[int, int]]()
        for row, original, name in self._reshares:
            author = self._authors.get(original)
            if author is None and name and (author := self._named.get(name)) is None:
                author = outsiders.setdefault(name, self._accounts + len(outsiders))
            if author is not None:
                edges[row, author] += 1
        made = np.zeros(self._accounts)
        np.add.at(made, [row for row, _, _ in self._reshares], 1)
        return ReshareNetwork(self._accounts, list(outsiders), edges, made)
