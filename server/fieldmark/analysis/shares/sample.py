"""Draw a random sample of a dump's accounts, and lay it out as rows for a user to label.

Each account gets a place in one random order, from the seed and its own content. So a sample can
be drawn again to check it, whatever the files' order, and its first rows are a random sample too.
"""

import heapq
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Final, NamedTuple, Self, TypeVar

from fieldmark.output.rows import Cell
from fieldmark.readers.accounts.labels import LABEL, SAMPLE
from fieldmark_client import Account

Item = TypeVar("Item")

# What a sample or a share may be of: the dump's own accounts, or also those that are only reshared.
OWN, ALL = POPULATIONS = "own", "all"
SAMPLE_TAG = re.compile(r"(\d{1,9}) of (\d{1,9}) \(seed (\d{1,10}) dump ([0-9a-f]{8})\)")
HEADER = ("id", "screen_name", LABEL, "name", "description", "post")
COUNTS: Final = ("followers", "following", "post_count")
POSTS_SHOWN, EXCERPT = 5, 1000
# No model's answer is here, since it would sway the labeller.
SAMPLE_HEADER = (
    *("id", "screen_name", "role", "bot", LABEL, "name", "description", *COUNTS, "created_at"),
    *("network_flag", *(f"post_{number + 1}" for number in range(POSTS_SHOWN)), SAMPLE),
)


class SampleTag(NamedTuple):
    """A row's `sample` cell. It is not a number or a date, so spreadsheets leave it as it is."""

    place: int  # In the order of drawing, from 1.
    size: int
    seed: int
    dump: str  # A checksum of all the dump's accounts.

    def __str__(self) -> str:
        place = str(self.place).zfill(len(str(self.size)))
        return f"{place} of {self.size} (seed {self.seed} dump {self.dump})"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = SAMPLE_TAG.fullmatch(" ".join(text.casefold().split()))
        return cls(int(found[1]), int(found[2]), int(found[3]), found[4]) if found else None


def hash_of(*parts: str | int) -> int:
    return int.from_bytes(blake2b(json.dumps(parts).encode(), digest_size=8).digest())


def identity_of(account: Account) -> int:
    """Hash an account's content, since its id may be absent, or only a row number."""
    text = min((post.text for post in account.posts), default="")
    return hash_of(account.id, account.screen_name, account.name, account.description, text)


def draw_sample(
    items: Iterable[Item], identity: Callable[[Item], int], size: int, seed: int
) -> list[tuple[SampleTag, Item]]:
    """Draw `size` items, and give them in that order. Only they are held in memory."""
    seen: Counter[int] = Counter()

    def rank(item: Item) -> int:
        own = identity(item)
        seen[own] += 1  # Otherwise identical accounts would be drawn together.
        return hash_of(seed, own, seen[own])

    drawn = heapq.nsmallest(size, items, key=rank)
    dump = f"{sum(own * count for own, count in seen.items()) % 2**32:08x}"
    return [(SampleTag(place, len(drawn), seed, dump), item) for place, item in enumerate(drawn, 1)]


def listed_row(account: Account) -> list[Cell]:
    post = next((post.text for post in account.posts), "")
    return [account.id, account.screen_name, "", account.name, account.description, post]


def sampled_row(tag: SampleTag, account: Account) -> list[Cell]:
    # The account's own words first, since reshares say less about it.
    posts = sorted(account.posts, key=lambda post: bool(post.reshare_of) or post.text[:4] == "RT @")
    texts = [("Reshared: " if post.reshare_of else "") + post.text for post in posts[:POSTS_SHOWN]]
    return [
        *(account.id, account.screen_name, "", "", ""),
        *map(excerpt, (account.name, account.description)),
        *(getattr(account, name) if account.HasField(name) else None for name in COUNTS),
        account.created_at.ToJsonString()[:10] if account.HasField("created_at") else None,
        "automated" if account.declared_bot else "",
        *map(excerpt, texts + [""] * (POSTS_SHOWN - len(texts))),
        str(tag),
    ]


def excerpt(text: str) -> str:
    """The text on one line, and short enough for a spreadsheet's cell."""
    return " ".join(text[:EXCERPT].split())
