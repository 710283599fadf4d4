"""Merge each observation of an author into what is known of it."""

from collections.abc import Callable, Iterator
from math import inf
from typing import Any

from msgspec import Struct

from fieldmark.readers.observations.networks.values import either
from fieldmark.readers.observations.observation import (
    COPY,
    DROPPED,
    Groups,
    Observation,
    Posting,
    Profile,
)

NEVER = -inf


class Author(Struct, array_like=True, gc=False):
    """An author's distinct posts, and the latest of its fullest profiles. Any bot flag stays."""

    place: str
    rank: tuple[int, float, int, bool]
    profile: Profile
    seen_at: float | None
    fields: dict[str, Any] | None
    postings: dict[str, Posting]
    is_listed: bool  # It has a record of its own, and so is an account even with no posts.
    context: dict[str, Posting] | None = None  # Posts that count only if they are reshared.
    new_handle: tuple[float, str] = (NEVER, "")  # The latest that context gives, with its time.
    deleted_at: float | None = None
    groups: Groups = ()  # Those of its own records. Its posts have theirs.
    erased_at: float | None = None  # When its name and bio were last removed.
    voided_at: float = 0  # When its posts and its profile's record were last all removed.
    removals: dict[str, tuple[float, bool]] | None = None  # The latest notice for each cause.

    def merge(self, later: "Author") -> None:
        profile, other = self.profile, later.profile
        if later.rank >= self.rank:
            profile, other = other, profile
            self.profile, self.rank, self.seen_at = profile, later.rank, later.seen_at
        if other.fullness and self._has_other_source(later):
            fill_gaps(profile, other)
        elif not (profile.id and profile.screen_name):
            profile.id = profile.id or other.id
            profile.screen_name = profile.screen_name or other.screen_name
        if other.avatar or other.declared_bot is not None:
            profile.avatar = profile.avatar or other.avatar
            profile.declared_bot = either(profile.declared_bot, other.declared_bot)
        self.is_listed |= later.is_listed
        if later.new_handle[1]:
            self.new_handle = max(self.new_handle, later.new_handle)
        if later.deleted_at is not None:
            self.deleted_at = max(later.deleted_at, self.deleted_at or 0)
        if later.erased_at is not None:
            self.erased_at = max(later.erased_at, self.erased_at or 0)
        if later.voided_at > self.voided_at:
            self.voided_at = later.voided_at
        if later.removals:
            known = self.removals or {}
            newer = {cause: max(n, known.get(cause, n)) for cause, n in later.removals.items()}
            self.removals = known | newer
        if later.fields:
            self._add_fields(later.fields)
        if later.groups:
            self.groups = union(self.groups, later.groups)
        if later.context:
            self.context = self.context or {}
            self.context.update(later.context)
        for key, posting in later.postings.items():
            if self.postings.setdefault(key, posting) is not posting:
                self._add(key, posting)

    def _has_other_source(self, later: "Author") -> bool:
        """Whether the two may come from different files, where a blank may be a missing column.

        Within one source, a field that has become blank was erased.
        """
        return self.is_listed != later.is_listed or (self.is_listed and self.seen_at is None)

    def post(self, key: str) -> Posting | None:
        return self.postings.get(key) or (self.context or {}).get(key)

    @property
    def all_postings(self) -> dict[str, Posting]:
        """Its posts, and those that it has only as context."""
        return self.context | self.postings if self.context else self.postings

    @property
    def is_erased(self) -> bool:
        """Whether its name and bio were removed after its profile was seen."""
        # A profile with counts came from the API, and Jetstream will not send it again.
        if self.voided_at and self.profile.followers is None and self.voided_at >= self.rank[1]:
            return True
        return self.erased_at is not None and self.erased_at >= self.rank[1]

    @property
    def is_deleted(self) -> bool:
        """Whether a notice removed it, or it was deleted and has not posted since a move."""
        if self.removals and any(
            stands for cause, (_, stands) in self.removals.items() if not cause.startswith(DROPPED)
        ):
            return True
        return self.deleted_at is not None and all(
            each.revised_at <= self.deleted_at for each in self.postings.values()
        )

    def is_void(self, posting: Posting) -> bool:
        """Whether a post was dropped, or removed with all the others and not sent again."""
        if self.removals and self.has_removed(posting.id):
            return True
        return 0 < max(posting.revised_at, posting.created_at or 0) < self.voided_at

    def has_removed(self, post_id: str) -> bool:
        """Whether one of X's notices under this author has deleted or dropped the post."""
        if (posting := self.postings.get(post_id)) and posting.revised_at == inf:
            return True
        return (self.removals or {}).get(DROPPED + post_id, (0, False))[1]

    def noticed_posts(self) -> Iterator[str]:
        """The ids of the posts that its notices are about."""
        yield from (each.id for each in self.postings.values() if each.revised_at == inf)
        yield from (c.removeprefix(DROPPED) for c in self.removals or () if c.startswith(DROPPED))

    def settle(self, is_reshared: Callable[[str], bool]) -> bool:
        """Apply its context and deletions. Returns whether it then has a record or a post."""
        for key, posting in self.context.items() if self.context else ():
            if key in self.postings or is_reshared(posting.id):
                self._add(key, posting)
        for each in self.postings.values():
            if each.is_deleted or not each.id:
                self._drop_deleted_and_copied()
                break
        if self.voided_at or self.removals:
            self.postings = {k: each for k, each in self.postings.items() if not self.is_void(each)}
        if self.new_handle[1] and self.new_handle[0] >= self.rank[1]:
            self.profile.screen_name = self.new_handle[1]
        if self.is_erased:
            self.profile.name = self.profile.description = ""
        return self.is_listed or bool(self.postings)

    def _drop_deleted_and_copied(self) -> None:
        own = {
            (p.created_at, p.text) for key, p in self.postings.items() if not key.startswith(COPY)
        }
        self.postings = {
            key: each
            for key, each in self.postings.items()
            if not (
                each.is_deleted or (key.startswith(COPY) and (each.created_at, each.text) in own)
            )
        }

    def _add_fields(self, later: dict[str, Any]) -> None:
        """Add a record's raw fields. Each keeps its first value that is not blank."""
        fields = self.fields or {}
        if not fields or "" in fields.values():
            self.fields = fields = {key: value for key, value in fields.items() if value != ""}
        for key in later.keys() - fields.keys():
            if later[key] != "":
                fields[key] = later[key]

    def _add(self, key: str, posting: Posting) -> None:
        """Add a post. Its fullest copy is kept, with the highest count and the groups of any."""
        if (other := self.postings.setdefault(key, posting)) is posting:
            return
        if completeness(posting) > completeness(other):
            self.postings[key] = posting
        else:
            posting, other = other, posting
        if highest_count(other) > highest_count(posting):
            posting.reshares, posting.original_reshares = other.reshares, other.original_reshares
            posting.counted_at = other.counted_at
        if other.groups:
            posting.groups = union(posting.groups, other.groups)
        posting.is_embedded &= other.is_embedded
        if other.id != posting.id or other.other_ids:
            ids = {*posting.other_ids, other.id, *other.other_ids}
            posting.other_ids = tuple(sorted(ids - {posting.id, ""}))


def highest_count(posting: Posting) -> int:
    return max(posting.reshares or 0, posting.original_reshares or 0)


def union(groups: Groups, others: Groups) -> Groups:
    return tuple(dict.fromkeys(groups + others))


def fill_gaps(profile: Profile, other: Profile) -> None:
    for name in profile.__struct_fields__:
        if getattr(profile, name) in ("", None):
            setattr(profile, name, getattr(other, name))


def author_of(place: str, observation: Observation, number: int) -> Author:
    """The author as one observation shows it. `number` keeps identical posts without ids apart."""
    profile, posting, seen_at = observation.profile, observation.posting, observation.seen_at
    postings = {}
    if posting:
        posting.followers = profile.followers
        postings[observation.post_key or posting.id or f" {number}"] = posting
    is_listed = (posting is None or observation.is_user_record) and not observation.is_context
    time = NEVER if seen_at is None else seen_at
    rank = (profile.fullness, time, profile.post_count or 0, is_listed)
    author = Author(place, rank, profile, seen_at, observation.fields, postings, is_listed)
    if observation.groups:
        (posting if posting and observation.is_post else author).groups = observation.groups
    if observation.erases_profile:
        author.erased_at = seen_at or 0
    if observation.voids_records:
        author.voided_at = seen_at or 0
    if observation.removal:
        cause, noticed_at, stands = observation.removal
        author.removals = {cause: (noticed_at, stands)}
    if observation.is_context:
        author.new_handle = (time, profile.screen_name)
        author.deleted_at = (seen_at or 0) if observation.is_deleted else None
        if posting and not posting.is_deleted:
            author.postings, author.context = {}, postings
    return author


def completeness(posting: Posting) -> tuple[float, bool, bool, int, int]:
    """Rank copies of a post: by revision, then by how much text they have, then by reshares."""
    has_text, reshares = not posting.needs_original, posting.reshares or 0
    return posting.revised_at, posting.is_deleted, has_text, len(posting.text), reshares
