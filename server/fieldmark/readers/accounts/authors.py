"""Gather an input's observations into one account for each author.

The rules are in `merging`, `joins` and `links`. Ray and `stream` apply the same ones.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter, itemgetter

from msgspec import msgpack

from fieldmark.readers.accounts.joins import Named, find_joins, names_of, reference_of
from fieldmark.readers.accounts.links import SpooledLinks, complete, facts_of
from fieldmark.readers.accounts.merging import Author, author_of
from fieldmark.readers.accounts.post_limit import account_within_limits
from fieldmark.readers.accounts.spool import Spool
from fieldmark.readers.items import Record
from fieldmark.readers.log import ReadLog
from fieldmark.readers.observations.observation import NETWORK_ID_LENGTH, Observation
from fieldmark.readers.options import column_key

MAX_BUFFERED_BYTES = 48 * 2**20  # Roughly. Past this, the buffer is written to the spool.
OBSERVATION_BYTES, FIELD_BYTES = 400, 30

Gathered = Iterator[tuple[str, int, Author]]  # Each with its key and its first position.

encode, decode = msgpack.Encoder().encode, msgpack.Decoder(Author).decode


@dataclass(slots=True)
class Tally:
    """Counts of observations, which tell whether an input needs joins and links at all."""

    observations: int = 0
    contexts: int = 0
    anonymous: int = 0  # They name no author.
    ids: int = 0
    references: int = 0
    bare_reshares: int = 0  # They lack their originals' text.
    deletions: int = 0  # X's notices about posts.
    bare_deletions: int = 0  # They lack their posts' authors.
    loose_posts: int = 0  # They are not held by their own and their authors' ids, as notices are.

    def count(self, observation: Observation) -> str:
        """Count an observation, and return its author's key."""
        profile, posting = observation.profile, observation.posting
        is_by_id = profile.id and observation.key in ("", profile.id)
        key = observation.author_key or self.anonymous_key(observation)
        self.observations += 1
        if observation.is_context:
            self.contexts += 1
        if profile.id:
            self.ids += 1
        if not self.references and len(profile.id) <= NETWORK_ID_LENGTH:  # One is enough to know.
            self.references += bool(reference_of(key, profile))
        if posting and posting.needs_original:
            self.bare_reshares += 1
        if (not posting or posting.is_deleted) and (post_id := observation.noticed_post):
            self.deletions += 1
            self.bare_deletions += post_id == profile.id
        elif posting and (observation.post_key or not is_by_id):
            self.loose_posts += 1
        return key

    def anonymous_key(self, observation: Observation) -> str:
        """Make a post with no known author an account of its own, with the post's id."""
        self.anonymous += 1
        post_id = observation.posting and observation.posting.id
        observation.profile.id = post_id or str(self.anonymous)
        return f"{observation.network} post {observation.profile.id}"

    @property
    def needs_joins(self) -> bool:
        return bool(self.references and self.ids)

    @property
    def deletes_by_id(self) -> bool:
        return bool(self.bare_deletions or (self.deletions and self.loose_posts))

    @property
    def needs_links(self) -> bool:
        return bool(self.bare_reshares or self.deletes_by_id or self.contexts)

    def facts_of(self, author: Author) -> Iterator[tuple[str, bytes]]:
        """Those of the author's facts that another may ask for."""
        return facts_of(author, self.bare_reshares > 0, self.contexts > 0, self.deletes_by_id)


class Authors:
    def __init__(self, log: ReadLog) -> None:
        self._log = log
        self._tally, self._spool, self._links = Tally(), Spool(), SpooledLinks()
        self._buffer: dict[str, Author] = {}
        self._buffered_bytes = self._spooled = 0
        self._has_removals = False
        self.joins: dict[str, str] = {}  # Keys that `records` found to stand for others.

    def add(self, place: str, observation: Observation) -> str:
        """Merge an observation into its author, and return that author's key."""
        profile, posting = observation.profile, observation.posting
        size = OBSERVATION_BYTES + len(profile.description) + len(profile.avatar)
        if posting and posting.text:
            size += len(posting.text)
        elif observation.removal or observation.noticed_post:
            self._has_removals = True
        key = self._tally.count(observation)
        author = author_of(place, observation, self._tally.observations)
        if (known := self._buffer.setdefault(key, author)) is not author:
            known.merge(author)
        else:
            size += FIELD_BYTES * len(author.fields or ())
        self._buffered_bytes += size
        if self._buffered_bytes > MAX_BUFFERED_BYTES:
            self._spill()
        return key

    def records(self) -> Iterator[Record]:
        """One record for each author, in the order in which the authors first appeared."""
        if self._has_removals and self._log.accounts:
            self._log.note(
                "X's compliance events are not applied to lone texts, nor to accounts in "
                "Fieldmark's own form; give those as rows of posts with their authors"
            )
        if self._tally.needs_joins:
            self._join()
        if self._tally.needs_links:
            self._links.add(
                (fact, position, value)
                for _, position, author in self._authors()
                for fact, value in self._tally.facts_of(author)
            )
        return map(itemgetter(1), records_of(self._authors(), self._tally, self._links, self._log))

    def single_record(self, place: str, observation: Observation) -> Record:
        """The record for this observation alone. Nothing is stored."""
        key = observation.author_key or self._tally.anonymous_key(observation)
        return record_of(key, author_of(place, observation, 0), self._log)

    def close(self) -> None:
        self._spool.close()
        self._links.close()

    def _spill(self) -> None:
        numbered = enumerate(self._buffer.items(), self._spooled)
        self._spool.add((key, position, encode(author)) for position, (key, author) in numbered)
        self._spooled += len(self._buffer)
        self._buffer, self._buffered_bytes = {}, 0

    def _authors(self) -> Gathered:
        if not self._spooled:
            return ((key, n, author) for n, (key, author) in enumerate(self._buffer.items()))
        self._spill()
        return merged(self._spool)

    def _join(self) -> None:
        seekers = [
            Named(name, key, author.place)
            for key, _, author in self._authors()
            if (name := reference_of(key, author.profile))
        ]
        profiles = (
            Named(name, key, author.place)
            for key, _, author in self._authors()
            for name in names_of(key, author.profile)
        )
        self.joins = find_joins(seekers, profiles, self._log)
        if self.joins:
            self._spill()
            self._spool.rename(self.joins)


def merged(spool: Spool) -> Gathered:
    """The spool's authors, each merged from its parts in the input's order."""
    for key, rows in groupby(spool.grouped(), itemgetter(0)):
        parts = ((position, decode(value)) for _, position, value in rows)
        position, author = next(parts)
        for _, later in parts:
            author.merge(later)
        yield key, position, author


def records_of(
    authors: Gathered, tally: Tally, links: SpooledLinks, log: ReadLog
) -> Iterable[tuple[int, Record]]:
    """The position and the record of each author that is an account."""
    is_all_context = tally.contexts == tally.observations
    links.has_deletions = tally.deletes_by_id
    for key, position, author in authors:
        if complete(author, links, is_all_context):
            yield position, record_of(key, author, log)


def record_of(key: str, author: Author, log: ReadLog) -> Record:
    postings = list(author.postings.values())
    account = account_within_limits(author.profile, author.seen_at, postings)
    if len(account.posts) < len(postings):
        log.note(
            f"{(account.screen_name or account.id)[:80]} has {len(postings):,} posts, over the "
            f"limits on one account; it is classified by the latest {len(account.posts):,}"
        )
    fields = {column_key(key): each for key, each in author.fields.items()} if author.fields else {}
    return Record(
        author.place,
        account,
        fields,
        postings=postings,
        key=key,
        has_default_avatar=author.profile.has_default_avatar,
        groups=author.groups,
        is_only_reshared=bool(postings)
        and not author.is_listed
        and all(map(attrgetter("is_embedded"), postings)),
    )
