"""Gather a dump's posts under their authors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from fieldmark.readers.records import Record
from fieldmark_client import Account


@dataclass
class Author:
    place: str
    seen_at: int = -(2**63)
    # Serialised, since a message object takes several times the memory.
    profile: bytes = b""
    posts: dict[str, bytes] = field(default_factory=dict)


class Authors:
    """Each post counts once, under the author's latest profile."""

    def __init__(self) -> None:
        self._authors: dict[str, Author] = {}

    def add(self, place: str, sightings: Iterable[Account]) -> None:
        for sighting in sightings:
            author = self._authors.setdefault(sighting.id or sighting.screen_name, Author(place))
            for post in sighting.posts:
                author.posts.setdefault(post.id or post.text, post.SerializeToString())
            if sighting.observed_at.seconds >= author.seen_at:
                sighting.ClearField("posts")
                author.seen_at = sighting.observed_at.seconds
                author.profile = sighting.SerializeToString()

    def records(self) -> Iterator[Record]:
        for author in self._authors.values():
            account = Account.FromString(author.profile)
            for post in author.posts.values():
                account.posts.add().MergeFromString(post)
            yield Record(author.place, account, {})
