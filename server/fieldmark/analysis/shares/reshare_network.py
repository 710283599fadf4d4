"""Who reshared whom, among a dump's accounts."""

from collections import Counter
from collections.abc import Sequence

from fieldmark.analysis.spread.originals import original_of
from fieldmark.readers.observations.observation import Posting
from fieldmark_client import Account


class ReshareNetwork:
    """A graph of reshares. A node is an account's row, or past the last row, one of `outsiders`.

    Add every account, in the order of their rows, and then call `link`.
    """

    def __init__(self) -> None:
        self.accounts = 0
        self.outsiders: list[str] = []  # Handles or ids of authors who are only named by a reshare.
        self.nodes: list[int] = []
        self.edges = Counter[tuple[int, int]]()  # Reshares, from the resharer to the author.
        self.made = Counter[int]()  # Reshares by node, with those whose author is unknown.
        self.received = Counter[int]()
        self._authors: dict[str, int] = {}  # By the id of each original.
        self._named: dict[str, int] = {}  # By id, and by handle.
        self._reshares: list[tuple[int, Posting]] = []  # Each with its account's row.

    def add(self, account: Account, postings: Sequence[Posting]) -> None:
        row, self.accounts = self.accounts, self.accounts + 1
        self._named.setdefault(account.id, row)
        self._named.setdefault(f"@{account.screen_name.casefold()}", row)
        for posting in postings:
            if posting.is_reshare:
                self._reshares.append((row, posting))
            if posting.id and not posting.reshare_of:  # A typed "RT @" may be reshared too.
                for post_id in (posting.id, *posting.other_ids):
                    self._authors.setdefault(post_id, row)

    def link(self) -> None:
        """Join each reshare to its author, who may have been added later than it."""
        outsiders: dict[str, int] = {}
        for row, reshare in self._reshares:
            self.made[row] += 1
            author = self._authors.get(reshare.reshare_of)
            if author is None and (names := original_of(reshare).authors):
                author = next((self._named[name] for name in names if name in self._named), None)
                if author is None:
                    author = outsiders.setdefault(names[-1], self.accounts + len(outsiders))
            if author is not None:
                self.edges[row, author] += 1
                self.received[author] += 1
        self.outsiders, self._reshares = list(outsiders), []
        self.nodes = sorted({node for edge in self.edges for node in edge})
