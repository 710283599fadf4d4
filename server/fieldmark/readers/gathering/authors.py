"""Gather posts under their authors, in a temporary database, so that memory stays level."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

from msgspec import Struct, msgpack

from fieldmark.readers.formats.profile_flags import either
from fieldmark.readers.gathering.observations import Observation, Posting, Profile
from fieldmark.readers.gathering.post_limit import account_within_limits
from fieldmark.readers.records import ReadLog, Record, column_key

MAX_BUFFERED_BYTES = 16 * 2**20  # Roughly. Past this, the buffer is written to the database.
OBSERVATION_BYTES = 400
NEVER = float("-inf")


class Author(Struct, array_like=True, gc=False):
    """An author's distinct posts, and the latest of its fullest profiles. Any bot flag stays."""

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


def author_of(place: str, observation: Observation) -> Author:
    profile, posting, seen_at = observation.profile, observation.posting, observation.seen_at
    postings = {}
    if posting:
        posting.followers = profile.followers
        post_id = posting.id if observation.trust_post_id else ""
        postings[post_id or f"{posting.created_at} {posting.text}"] = posting
    rank = (profile.fullness, NEVER if seen_at is None else seen_at, profile.post_count or 0)
    return Author(place, rank, profile, seen_at, observation.fields, postings)


def completeness(posting: Posting) -> tuple[bool, int, int]:
    """Ranks duplicates of a post: by how much of its text they have, then by reshare count."""
    return not posting.needs_original, len(posting.text), posting.reshares or 0


encode, decode = msgpack.Encoder().encode, msgpack.Decoder(Author).decode


class Authors:
    def __init__(self, log: ReadLog) -> None:
        self._log = log
        self._opened = ExitStack()
        self._has_spilled = False
        self._buffer: dict[str, Author] = {}
        self._buffered_bytes = 0
        self._unnamed = 0
        self._needs_originals = False

    @cached_property
    def _database(self) -> sqlite3.Connection:
        """Opened when it is first needed, since that takes longer than reading a few accounts."""
        # An empty name gives a temporary file, which is deleted even if the process is killed.
        database = sqlite3.connect("", check_same_thread=False)
        self._opened.callback(database.close)
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536;"
            "CREATE TABLE parts (key TEXT, author BLOB);"
            "CREATE TABLE originals (id TEXT PRIMARY KEY, text TEXT);"
        )
        return database

    def add(self, place: str, observation: Observation) -> str:
        """Returns the key of its author."""
        profile, posting = observation.profile, observation.posting
        self._buffered_bytes += OBSERVATION_BYTES + len(profile.description) + len(profile.avatar)
        if posting:
            self._buffered_bytes += len(posting.text)
            self._needs_originals |= posting.needs_original
        key = observation.author_key or self._anonymous_key(observation)
        author = author_of(place, observation)
        if (known := self._buffer.setdefault(key, author)) is not author:
            known.merge(author)
        if self._buffered_bytes > MAX_BUFFERED_BYTES:
            self._spill()
        return key

    def records(self) -> Iterator[Record]:
        """One per author, in the order in which the authors first appeared."""
        if self._needs_originals:
            self._index_originals()
        for key, author in self._merged_authors():
            for posting in author.postings.values():
                if posting.needs_original:
                    posting.text = self._original_text(posting.reshare_of) or posting.text
            yield self._record_of(key, author)

    def single_record(self, place: str, observation: Observation) -> Record:
        """The record for this observation alone. Nothing is stored."""
        key = observation.author_key or self._anonymous_key(observation)
        return self._record_of(key, author_of(place, observation))

    def close(self) -> None:
        self._opened.close()

    def _record_of(self, key: str, author: Author) -> Record:
        postings = list(author.postings.values())
        account = account_within_limits(author.profile, author.seen_at, postings)
        if len(account.posts) < len(postings):
            self._log.note(
                f"{(account.screen_name or account.id)[:80]} has {len(postings):,} posts, over the "
                f"limits on one account; it is classified by the latest {len(account.posts):,}"
            )
        fields = {column_key(name): value for name, value in (author.fields or {}).items()}
        return Record(
            author.place,
            account,
            fields,
            postings=postings,
            key=key,
            has_default_avatar=author.profile.has_default_avatar,
        )

    def _anonymous_key(self, observation: Observation) -> str:
        """A post with no known author is an account of its own, and gives that account its id."""
        self._unnamed += 1
        post_id = observation.posting and observation.posting.id
        observation.profile.id = post_id or str(self._unnamed)
        return f"{observation.network} post {observation.profile.id}"

    def _spill(self) -> None:
        rows = ((key, encode(author)) for key, author in self._buffer.items())
        self._database.executemany("INSERT INTO parts VALUES (?, ?)", rows)
        self._buffer, self._buffered_bytes, self._has_spilled = {}, 0, True

    def _merged_authors(self) -> Iterator[tuple[str, Author]]:
        if not self._has_spilled:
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
