"""Rows of one layout, as accounts, posts or lone texts."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from fieldmark.readers.formats.twitter_v1 import TWITTER
from fieldmark.readers.gathering.observations import (
    NETWORK_ID_LENGTH,
    NUMBERED,
    UNLINKED,
    Observation,
    Posting,
    Profile,
    bare_id,
    content_key,
    with_original,
)
from fieldmark.readers.records import Record, Row, text_record
from fieldmark.readers.rows.field_values import FieldReader, Origin
from fieldmark.readers.rows.layout import Layout, Sample
from fieldmark.readers.rows.names import OF_UNSURE, compact_name
from fieldmark.readers.tables.cells import AmbiguousDate, is_rounded, parse_id

PROFILE = ("description", "followers", "avatar")
TEXT_IDS = ("id", "id_str", "tweet_id", "post_id", "status_id")
HASH_LENGTH = 32

Values = dict[str, Any]


@dataclass
class RowReader:
    layout: Layout
    sample: Sample
    origin: Origin

    def __post_init__(self) -> None:
        self.own = FieldReader(self.layout.own, self.layout, self.sample, self.origin)
        self.parts = {
            part: FieldReader(columns, self.layout, self.sample, self.origin)
            for part, columns in self.layout.parts.items()
        }

    @cached_property
    def groups_by_name(self) -> bool:
        """Whether a display name is all that tells who wrote each post."""
        own = self.layout.own
        if not ("name" in own and "text" in own and own.keys().isdisjoint(("id", "screen_name"))):
            return False
        is_author = compact_name(own["name"][0]) in OF_UNSURE["author"]
        return is_author or "created_at" in own or "description" in own

    @cached_property
    def gives_texts(self) -> bool:
        own = self.layout.own
        has_authors = self.groups_by_name or not own.keys().isdisjoint(
            ("id", "screen_name", *PROFILE)
        )
        return "text" in own and (self.origin.options.per == "row" or not has_authors)

    def text(self, place: str, row: Row) -> Record:
        """A text without an id gets its row's number."""
        cells, postings, error = row.cells, None, ""
        try:
            values = self.own.read(place, cells)
            postings = [self._posting(values, *self._original(place, cells, values))]
        except AmbiguousDate as ambiguous:  # The text is all that a classifier needs.
            values, error = self.own.read(place, cells, only="text"), str(ambiguous)
        columns = (*self.origin.given_ids, *TEXT_IDS, *self.layout.own.get("post_id", ()))
        text_id = next((cells[key].strip() for key in columns if cells.get(key)), str(row.number))
        record = text_record(place, values.get("text", ""), text_id, cells)
        return record._replace(postings=postings, postings_error=error)

    def observations(
        self, place: str, row: Row, owner: Observation | None = None
    ) -> list[Observation]:
        """`owner` is whose list of posts this row is in."""
        cells = row.cells
        values = self.own.read(place, cells)
        original, is_reshare = self._original(place, cells, values)
        resharer = self._part("resharer", place, cells)
        if " " not in resharer.get("screen_name", " "):
            # The row is then the original's, and a prefix such as `repost_` marks the reshare's.
            reshare = {"post_id": f"{resharer['screen_name']} {values.get('post_id')}"}
            reshare |= self._part("original", place, cells) | resharer
            values, original, is_reshare = reshare, values, True
        profile, posting = profile_of(values), self._posting(values, original, is_reshare)
        key = self._key(profile)
        if owner and not key:
            profile, key = owner.profile, owner.key
        has_post = "text" in self.layout.own and bool(posting.text or posting.reshare_of)
        if not key:
            key = self._key_without_identity(profile, place, row, has_post)
        first = None
        if "text" in original and (first_key := self._key(author := profile_of(original))):
            first = author, self._posting(original, {}, False)
        seen_at = values.get("observed_at") or (owner.seen_at if owner else None)
        found = with_original(TWITTER, profile, posting, first, seen_at)
        found[0].posting, found[0].fields = posting if has_post else None, None if owner else cells
        for observation in found:
            observation.key = key if observation is found[0] else first_key
            if (post := observation.posting) and post.id and not is_unique(post.id):
                observation.post_key = content_key(post)
        return found

    def _part(self, part: str, place: str, cells: Mapping[str, str]) -> Values:
        return self.parts[part].read(place, cells) if part in self.parts else {}

    def _original(
        self, place: str, cells: Mapping[str, str], values: Values
    ) -> tuple[Values, bool]:
        """What the row tells of the post that it reshares, and whether it reshares one."""
        is_reshare = values.get("kind", values.get("is_reshare"))
        original = self._part("original", place, cells)
        if not original and (is_reshare or values.get("text", "").startswith("RT @")):
            original = self._part("referenced", place, cells)
        if "reshare_of" in values:
            original["post_id"] = values["reshare_of"]
        for field in ("post_id", "id"):
            if original.get(field) in ("0", "-1"):
                del original[field]
        if is_reshare is None:
            post_id = original.get("post_id")
            is_own = post_id and post_id == values.get("post_id") and not is_rounded(post_id)
            is_reshare = not (
                is_own or original.keys().isdisjoint(("post_id", "id", "screen_name", "text"))
            )
        return original if is_reshare else {}, is_reshare

    def _posting(self, values: Values, original: Values, is_reshare: bool) -> Posting:
        post_id, original_id = (exact_id(each.get("post_id", "")) for each in (values, original))
        return Posting(
            post_id,
            original.get("text") or values.get("text", ""),
            values.get("posted_at"),
            original_id or UNLINKED if is_reshare else "",
            values.get("reshares"),
            values.get("followers"),
            needs_original=bool(original_id) and "text" not in original,
        )

    def _key(self, profile: Profile) -> str:
        """The key that groups this author's rows, or "" if the row names no author."""
        handle, found = profile.handle_key, bare_id(profile.id)
        if is_rounded(found):
            outcome = "handles stand in for them" if handle else "each row is an account of its own"
            self.origin.log.note(f"{self.origin.name}: a spreadsheet rounded ids, so {outcome}")
            profile.id = "" if handle else profile.id
            return handle
        if not found or is_unique(found):
            return found or handle
        if handle or len(found) >= NETWORK_ID_LENGTH:
            return found + handle
        # Files of posts are parts of one table. Files of accounts each number their own rows.
        return f"{self.origin.scope if 'text' in self.layout.own else self.origin.name} {found}"

    def _key_without_identity(self, profile: Profile, place: str, row: Row, has_post: bool) -> str:
        """Gives the profile an id. People share names, so a join date or a bio must agree too."""
        has_words = profile.name or profile.description or has_post or profile.avatar
        if not (profile.id or has_words or profile.followers is not None or row.lists):
            raise ValueError("it has no id, name, bio or text")
        profile.id = profile.id or parse_id(row.cells.get("id", "")) or str(row.number)
        if not (self.groups_by_name and profile.name):
            return f"{place} {row.number}{NUMBERED}"
        mark = profile.description and f"bio {zlib.crc32(profile.description.encode()):08x}"
        if profile.created_at is not None:
            mark = f"{datetime.fromtimestamp(profile.created_at, UTC):%Y-%m-%d %H:%M:%S}"
        name = f"{profile.name} ({mark})" if mark else profile.name
        if compact_name(self.layout.own["name"][0]) in OF_UNSURE["author"]:
            profile.id = name
        return name + NUMBERED


def profile_of(values: Values) -> Profile:
    get: Callable[..., Any] = values.get
    is_default = bool(get("has_default_avatar") or get("avatar_url") or get("avatar") is True)
    profile = Profile(
        get("id", ""),
        get("screen_name", ""),
        get("name", ""),
        get("description", ""),
        get("followers"),
        get("following"),
        get("post_count"),
        get("like_count"),
        get("listed_count"),
        get("created_at"),
        b"" if is_default else get("avatar", b""),
        get("declared_bot", get("bot")),
        is_default,
    )
    if profile.id == profile.screen_name == profile.name and len(profile.id) >= HASH_LENGTH:
        profile.screen_name = profile.name = ""  # Twitter's releases hide all three this way.
    return profile


def exact_id(found: str) -> str:
    return "" if is_rounded(found) else bare_id(found)


def is_unique(found: str) -> bool:
    """Not a row's number, and not rounded: a spreadsheet shows long numbers with 15 true digits."""
    if found.isdecimal():
        return len(found) >= NETWORK_ID_LENGTH and not len(found) > 15 >= len(found.rstrip("0"))
    return len(found) > 15
