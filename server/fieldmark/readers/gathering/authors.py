"""Gather posts under their authors, in a temporary database, so that memory stays level."""

import sqlite3
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from msgspec import Struct, msgpack

from fieldmark.readers.formats.profile_flags import either
from fieldmark.readers.gathering.observations import Observation, Posting, Profile, account_of
from fieldmark.readers.records import Record, column_key

MAX_BUFFERED_BYTES = 16 * 2**20  # Roughly. Past this, what is held goes to the database.
OBSERVATION_BYTES = 400
NEVER = float("-inf")


class Author(Struct, array_like=True, gc=False):
    """Each post counts once, under the latest of the fullest profiles. Any bot flag stays."""

    place: str
    rank: tuple[int, float, int]
    profile: Profile
    seen_at: float | None
    fields: dict[str, Any] | None
    postings: dict[str, Posting]

    def merge(self, later: "Author") -> None:
        declared_bot = either(self.profile.declared_bot, later.profile.declared_bot)
        if later.rank >= self.rank:
            later.profile.avatar = later.profile.avatar or self.profile.avatar
            self.rank, self.profile, self.seen_at = later.rank, later.profile, later.seen_at
        self.profile.declared_bot = declared_bot
        if later.fields:
            self.fields = later.fields | {k: v for k, v in (self.fields or {}).items() if v != ""}
        for key, posting in later.postings.items():
            known = self.postings.setdefault(key, posting)
            if known is not posting and completeness(posting) > completeness(known):
                self.postings[key] = posting


def completeness(posting: Posting) -> tuple[bool, int, int]:
    """Copies of a post differ in how much of its text they have, and in how late they counted."""
    return not posting.needs_original, len(posting.text), posting.reshares or 0


encode, decode = msgpack.Encoder().encode, msgpack.Decoder(Author).decode


class Authors:
    def __init__(self) -> None:
        # No name makes it a private file, which goes when it is closed or the process dies.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536;"
            "CREATE TABLE parts (key TEXT, author BLOB);"
            "CREATE TABLE originals (id TEXT PRIMARY KEY, text TEXT);"
        )
        self._buffer: dict[str, Author] = {}
        self._buffered_bytes = 0
        self._unnamed = 0
        self._needs_originals = False

    def add(self, place: str, observation: Observation) -> str:
        """Returns the key of its author."""
        profile, posting, seen_at = observation.profile, observation.posting, observation.seen_at
        postings = {}
        self._buffered_bytes += OBSERVATION_BYTES + len(profile.description) + len(profile.avatar)
        if posting:
            posting.followers = profile.followers
            post_id = posting.id if observation.trust_post_id else ""
            postings[post_id or f"{posting.created_at} {posting.text}"] = posting
            self._buffered_bytes += len(posting.text)
            self._needs_originals |= posting.needs_original
        key = observation.key or profile.id or self._fallback_key(observation)
        key = f"{observation.network} {key}"
        rank = (profile.fullness, NEVER if seen_at is None else seen_at, profile.post_count or 0)
        author = Author(place, rank, profile, seen_at, observation.fields, postings)
        if (known := self._buffer.setdefault(key, author)) is not author:
            known.merge(author)
        if self._buffered_bytes > MAX_BUFFERED_BYTES:
            self._spill()
        return key

    def records(self) -> Iterator[Record]:
        """In the order of first sight."""
        if self._needs_originals:
            self._index_originals()
        for key, author in self._merged_authors():
            postings = list(author.postings.values())
            for posting in postings:
                if posting.needs_original:
                    posting.text = self._original_text(posting.reshare_of) or posting.text
            account = account_of(author.profile, author.seen_at, postings)
            fields = {column_key(name): value for name, value in (author.fields or {}).items()}
            yield Record(
                author.place,
                account,
                fields,
                postings=postings,
                key=key,
                has_default_avatar=author.profile.has_default_avatar,
            )

    def close(self) -> None:
        self._database.close()

    def _fallback_key(self, observation: Observation) -> str:
        """The handle. Failing that, a post by nobody known is an account of its own."""
        profile = observation.profile
        if profile.screen_name:
            return f"@{profile.screen_name.casefold()}"
        self._unnamed += 1
        post_id = observation.posting and observation.posting.id
        profile.id = post_id or str(self._unnamed)
        return f"post {post_id or self._unnamed}"

    def _spill(self) -> None:
        rows = ((key, encode(author)) for key, author in self._buffer.items())
        self._database.executemany("INSERT INTO parts VALUES (?, ?)", rows)
        self._buffer, self._buffered_bytes = {}, 0

    def _merged_authors(self) -> Iterator[tuple[str, Author]]:
        if not self._database.execute("SELECT 1 FROM parts").fetchone():
            yield from self._buffer.items()
            return
        self._spill()
        self._database.execute("CREATE INDEX IF NOT EXISTS by_key ON parts (key)")
        rows = self._database.execute(
            "SELECT first.key, part.author FROM parts first CROSS JOIN parts part USING (key) "
            "WHERE first.rowid = (SELECT min(rowid) FROM parts WHERE key = first.key) "
            "ORDER BY first.rowid, part.rowid"
        )
        for key, parts in groupby(rows, itemgetter(0)):
            author, *later = (decode(part) for _, part in parts)
            for part in later:
                author.merge(part)
            yield key, author

    def _index_originals(self) -> None:
        rows = (
            (posting.id, posting.text)
            for _, author in self._merged_authors()
            for posting in author.postings.values()
            if posting.id and not posting.reshare_of
        )
        self._database.executemany("INSERT OR IGNORE INTO originals VALUES (?, ?)", rows)

    def _original_text(self, post_id: str) -> str:
        found = self._database.execute("SELECT text FROM originals WHERE id = ?", [post_id])
        return str(next(found, [""])[0])
