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
)
from fieldmark.readers.records import Record, Row
from fieldmark.readers.rows.field_values import DATES, FieldReader, Origin
from fieldmark.readers.rows.layout import Layout, Sample
from fieldmark.readers.rows.names import OF_UNSURE, compact_name
from fieldmark.readers.tables.cells import AmbiguousDate, is_rounded, parse_id
from fieldmark_client import Account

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
        own = self.layout.own
        self._has_text = "text" in own
        self._may_reshare = bool(self.parts or own.keys() & {"kind", "is_reshare", "reshare_of"})
        self._date_columns = [column for field in DATES for column in own.get(field, ())]
        given = (
            c
            for name, c in self.origin.options.given.items()
            if compact_name(name) in ("id", "postid")
        )
        self._id_columns = (*given, *TEXT_IDS, *own.get("post_id", ()))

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
            undated = dict.fromkeys(self._date_columns, "")
            values, error = self.own.read(place, cells | undated), str(ambiguous)
        text_id = next(filter(None, map(cells.get, self._id_columns)), "").strip() or str(
            row.number
        )
        account = Account(id=text_id)
        account.posts.add(text=values.get("text", ""))
        return Record(place, account, cells, True, postings, error)

    def observations(
        self, place: str, row: Row, owner: Observation | None = None
    ) -> list[Observation]:
        """`owner` is whose list of posts this row is in."""
        cells = row.cells
        values = self.own.read(place, cells)
        original, is_reshare = self._original(place, cells, values)
        if "resharer" in self.parts and " " not in (
            resharer := self._part("resharer", place, cells)
        ).get("screen_name", " "):
            # The row is then the original's, and a prefix such as `repost_` marks the reshare's.
            reshare = {"post_id": f"{resharer['screen_name']} {values.get('post_id')}"}
            reshare |= self._part("original", place, cells) | resharer
            values, original, is_reshare = reshare, values, True
        profile = profile_of(values)
        posting = (
            self._posting(values, original, is_reshare) if is_reshare or "text" in values else None
        )
        if not (key := self._key(profile)):
            if owner:
                profile, key = owner.profile, owner.key
            else:
                key = self._key_without_identity(profile, place, row, bool(posting))
        seen_at = values.get("observed_at") or (owner and owner.seen_at) or values.get("posted_at")
        fields = None if owner else cells
        found = [Observation(TWITTER, profile, posting, seen_at, fields, key, post_key(posting))]
        if "text" in original and (key := self._key(author := profile_of(original))):
            first = self._posting(original, {}, False)
            repeated = post_key(first) if first.id else content_key(first)  # By every reshare.
            found.append(Observation(TWITTER, author, first, seen_at, None, key, repeated))
        return found

    def _part(self, part: str, place: str, cells: Mapping[str, str]) -> Values:
        return self.parts[part].read(place, cells) if part in self.parts else {}

    def _original(
        self, place: str, cells: Mapping[str, str], values: Values
    ) -> tuple[Values, bool]:
        """What the row tells of the post that it reshares, and whether it reshares one."""
        if not self._may_reshare:
            return {}, False
        original, referenced = (
            self._part("original", place, cells),
            self._part("referenced", place, cells),
        )
        is_reshare = values.get("kind", values.get("is_reshare", referenced.get("kind")))
        if referenced and (is_reshare or values.get("text", "").startswith("RT @")):
            original = original or referenced
        if "reshare_of" in values:
            original["post_id"] = values["reshare_of"]
        if not original:
            return original, bool(is_reshare)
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
        original_id = exact_id(original["post_id"]) if "post_id" in original else ""
        return Posting(
            exact_id(values.get("post_id", "")),
            original.get("text") or values.get("text", ""),
            values.get("posted_at"),
            original_id or UNLINKED if is_reshare else "",
            values.get("reshares"),
            values.get("followers"),
            needs_original=bool(original_id) and "text" not in original,
        )

    def _key(self, profile: Profile) -> str:
        """The key that groups this author's rows, or "" if the row names no author."""
        if is_unique(found := bare_id(profile.id)) and not is_rounded(found):
            return found
        handle = profile.handle_key
        if is_rounded(found):
            outcome = "handles stand in for them" if handle else "each row is an account of its own"
            self.origin.log.note(f"{self.origin.name}: a spreadsheet rounded ids, so {outcome}")
            profile.id = "" if handle else profile.id
            return handle
        if handle or not found or len(found) >= NETWORK_ID_LENGTH:
            return found + handle
        # Files of posts are parts of one table. Files of accounts each number their own rows.
        return f"{self.origin.scope if self._has_text else self.origin.name} {found}"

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


def post_key(posting: Posting | None) -> str:
    return content_key(posting) if posting and posting.id and not is_unique(posting.id) else ""


def exact_id(found: str) -> str:
    return found if found.isdecimal() else "" if is_rounded(found) else bare_id(found)


def is_unique(found: str) -> bool:
    """Not a row's number, and not rounded: a spreadsheet shows long numbers with 15 true digits."""
    if found.isdecimal():
        return len(found) >= NETWORK_ID_LENGTH and not len(found) > 15 >= len(found.rstrip("0"))
    return len(found) > 15
