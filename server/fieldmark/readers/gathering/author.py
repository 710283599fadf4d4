"""What is known of one author, merged from each observation of it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from fieldmark.readers.formats.profile_flags import either
from fieldmark.readers.gathering.observations import Observation, Posting, Profile, bare_id

NEVER = float("-inf")


class Author(Struct, array_like=True, gc=False):
    """An author's distinct posts, and the latest of its fullest profiles. Any bot flag stays."""

    place: str
    rank: tuple[int, float, int]
    profile: Profile
    seen_at: float | None
    fields: dict[str, Any] | None
    postings: dict[str, Posting]
    is_listed: bool  # It has a record of its own, and so is an account even with no posts.
    context: dict[str, Posting] | None = None  # Posts that count only if they are reshared.
    new_handle: tuple[float, str] = (NEVER, "")  # The latest that context gives, with its time.

    def merge(self, later: "Author") -> None:
        other = later.profile
        if later.rank >= self.rank:
            other, self.profile = self.profile, other
            self.rank, self.seen_at = later.rank, later.seen_at
        profile = self.profile
        profile.id, profile.avatar = profile.id or other.id, profile.avatar or other.avatar
        profile.screen_name = profile.screen_name or other.screen_name
        profile.declared_bot = either(profile.declared_bot, other.declared_bot)
        self.is_listed |= later.is_listed
        if later.new_handle[1]:
            self.new_handle = max(self.new_handle, later.new_handle)
        if later.fields:
            self.fields = later.fields | {k: v for k, v in (self.fields or {}).items() if v != ""}
        if later.context:
            self.context = self.context or {}
            self.context.update(later.context)
        for key, posting in later.postings.items():
            self._add(key, posting)

    def settle(self, is_reshared: Callable[[str], bool]) -> bool:
        """Apply its context and deletions. Returns whether it is then an account."""
        for key, posting in (self.context or {}).items():
            if key in self.postings or is_reshared(posting.id):
                self._add(key, posting)
        self.postings = {key: each for key, each in self.postings.items() if not each.is_deleted}
        if self.new_handle[1] and self.new_handle[0] >= self.rank[1]:
            self.profile.screen_name = self.new_handle[1]
        return self.is_listed or bool(self.postings)

    def _add(self, key: str, posting: Posting) -> None:
        known = self.postings.setdefault(key, posting)
        if known is not posting and completeness(posting) > completeness(known):
            self.postings[key] = posting


def author_of(place: str, observation: Observation, number: int) -> Author:
    """`number` is the observation's own. It keeps identical posts without ids apart."""
    profile, posting, seen_at = observation.profile, observation.posting, observation.seen_at
    postings = {}
    if posting:
        posting.followers = profile.followers
        if not posting.id.isdecimal():
            posting.id, posting.reshare_of = bare_id(posting.id), bare_id(posting.reshare_of)
        postings[observation.post_key or posting.id or f" {number}"] = posting
    rank = (profile.fullness, NEVER if seen_at is None else seen_at, profile.post_count or 0)
    is_listed = not (observation.is_post or observation.is_context)
    author = Author(place, rank, profile, seen_at, observation.fields, postings, is_listed)
    if observation.is_context:
        author.new_handle = (rank[1], profile.screen_name)
        if posting and not posting.is_deleted:
            author.postings, author.context = {}, postings
    return author


def completeness(posting: Posting) -> tuple[float, bool, bool, int, int]:
    """Ranks copies of a post: by revision, then by how much text they have, then by reshares."""
    has_text, reshares = not posting.needs_original, posting.reshares or 0
    return posting.revised_at, posting.is_deleted, has_text, len(posting.text), reshares
