"""Read rows of one layout as accounts, posts or lone texts, with the keys that gather them."""

import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from fieldmark.readers.items import Record, Row
from fieldmark.readers.observations.networks.values import with_pronouns
from fieldmark.readers.observations.observation import (
    COPY,
    NETWORK_ID_LENGTH,
    NUMBERED,
    UNLINKED,
    Observation,
    Posting,
    Profile,
    bare_id,
    content_key,
)
from fieldmark.readers.observations.rows.cells import NO_AUTHORS, is_rounded, parse_id
from fieldmark.readers.observations.rows.field_values import DATES, FieldReader, Origin
from fieldmark.readers.observations.rows.layout import Layout
from fieldmark.readers.observations.rows.names import OF_UNSURE, Columns, compact_name
from fieldmark.readers.observations.rows.sample import Sample
from fieldmark.readers.observations.rows.times import AmbiguousDate
from fieldmark_client import Account

PROFILE = ("description", "followers", "avatar")
TEXT_IDS = ("id", "id_str", "tweet_id", "post_id", "status_id")
RESHARE_FIELDS = {"kind", "is_reshare", "reshare_of"}
ORIGINAL_FIELDS = ("post_id", "id", "screen_name", "text")
HASH_LENGTH = 32

Cells = Mapping[str, str]
Values = dict[str, Any]


@dataclass
class RowReader:
    layout: Layout
    sample: Sample
    origin: Origin

    def __post_init__(self) -> None:
        own, options = self.layout.own, self.origin.options
        self.parts = {
            part: FieldReader(columns, self.layout, self.sample, self.origin)
            for part, columns in {"own": own, **self.layout.parts}.items()
        }
        self.keys = AuthorKeys(own, self.sample, self.origin)
        has_authors = self.keys.by_name or bool(own.keys() & {"id", "screen_name", *PROFILE})
        self.gives_texts = "text" in own and (options.per == "row" or not has_authors)
        self._may_reshare = bool(self.layout.parts or own.keys() & RESHARE_FIELDS)
        given = [c for name, c in options.given.items() if compact_name(name) in ("id", "postid")]
        self._id_columns = (*given, *TEXT_IDS, *own.get("post_id", ()))

    def text(self, place: str, row: Row) -> Record:
        """Read a row as a lone text. One without an id gets its row's number."""
        cells, postings, error = row.cells, None, ""
        try:
            values = self._values("own", place, cells)
            postings = [self._posting(values, *self._original(place, cells, values))]
        except AmbiguousDate as ambiguous:  # The text is all that a classifier needs.
            undated = {column: "" for field in DATES for column in self.layout.own.get(field, ())}
            values, error = self._values("own", place, cells | undated), str(ambiguous)
        text_id = next(filter(None, map(cells.get, self._id_columns)), "").strip()
        account = Account(id=text_id or str(row.number))
        account.posts.add(text=values.get("text", ""))
        return Record(place, account, cells, True, postings, error)

    def observations(self, place: str, row: Row, owner: Observation | None) -> list[Observation]:
        """Read a row's author and post, and any original. `owner` is whose list it came from."""
        values = self.parts["own"].read(place, row.cells)
        original, is_reshare = self._original(place, row.cells, values)
        if "resharer" in self.parts and (reshare := self._reshare(place, row.cells, values)):
            values, original, is_reshare = reshare, values, True
        profile, has_post = profile_of(values), is_reshare or "text" in values
        posting = self._posting(values, original, is_reshare) if has_post else None
        if not (key := self.keys.key(profile)):
            if owner:
                profile, key = owner.profile, owner.key
            elif profile.id or profile.fullness or profile.avatar or posting or row.lists:
                key = self.keys.key_without_id(profile, place, row)
            else:
                raise ValueError("it has no id, name, bio or text")
        seen_at = values.get("observed_at") or (owner and owner.seen_at) or values.get("posted_at")
        fields = None if owner else row.cells
        found = [Observation(profile, posting, seen_at, fields, key, self.keys.post_key(posting))]
        if "text" in original and (key := self.keys.key(author := profile_of(original))):
            first = self._posting(original, {}, False)
            first.counted_at, first.is_embedded = values.get("observed_at"), True
            repeated = self.keys.post_key(first) if first.id else COPY + content_key(first)
            found.append(Observation(author, first, seen_at, None, key, repeated))
        return found

    def _values(self, part: str, place: str, cells: Cells) -> Values:
        return self.parts[part].read(place, cells) if part in self.parts else {}

    def _reshare(self, place: str, cells: Cells, original: Values) -> Values:
        """Read the reshare from an original's row that names a resharer, as in `repost_by`."""
        resharer = self._values("resharer", place, cells)
        if "screen_name" not in resharer or " " in resharer["screen_name"]:
            return {}
        reshare = self._values("original", place, cells) | resharer
        if "post_id" in original:
            reshare.setdefault("post_id", f"{resharer['screen_name']} {original['post_id']}")
        return reshare

    def _original(self, place: str, cells: Cells, values: Values) -> tuple[Values, bool]:
        """What the row tells of the post that it reshares, and whether it reshares one."""
        if not self._may_reshare:
            return {}, False
        original = self._values("original", place, cells)
        referenced = self._values("referenced", place, cells)
        is_reshare = values.get("kind", values.get("is_reshare", referenced.get("kind")))
        if referenced and (is_reshare or values.get("text", "").startswith("RT @")):
            original = original or referenced
        if "reshare_of" in values and not (values["reshare_of"] == UNLINKED and original):
            original["post_id"] = values["reshare_of"]
        for field in ("post_id", "id") if original else ():
            if original.get(field) in ("0", "-1"):
                del original[field]
        if is_reshare is None:
            post_id = original.get("post_id")
            is_own = post_id and post_id == values.get("post_id") and not is_rounded(post_id)
            is_reshare = not (is_own or original.keys().isdisjoint(ORIGINAL_FIELDS))
        return original if is_reshare else {}, is_reshare

    def _posting(self, values: Values, original: Values, is_reshare: bool) -> Posting:
        original_id = self._post_id(original) if original else ""
        return Posting(
            self._post_id(values),
            original.get("text") or values.get("text", ""),
            values.get("posted_at"),
            original_id or UNLINKED if is_reshare else "",
            values.get("reshares"),
            values.get("followers"),
            needs_original=bool(original_id) and "text" not in original,
            original_reshares=original.get("reshares"),
            original_author=author_names(original) if original else (),
            counted_at=values.get("observed_at"),
        )

    def _post_id(self, values: Values) -> str:
        found: str = values.get("post_id", "")
        if found.isdecimal():
            return found
        if is_rounded(found):
            self.origin.log.note(f"{self.origin.name}: posts' ids were rounded, and are left out")
            return ""
        return bare_id(found)


def author_names(values: Values) -> tuple[str, ...]:
    named = Profile(values.get("id", ""), values.get("screen_name", ""))
    return tuple(filter(None, (named.id, named.handle_key)))


def whole_name(values: Values) -> str:
    first, last = values.get("first_name"), values.get("last_name")
    return f"{first} {last}" if first and last else first or last or ""


def profile_of(values: Values) -> Profile:
    get: Callable[..., Any] = values.get
    is_default = bool(get("has_default_avatar") or get("avatar_url") or get("avatar") is True)
    profile = Profile(
        get("id", ""),
        get("screen_name", ""),
        get("name") or whole_name(values),
        with_pronouns(get("description", ""), get("pronouns") or get("profile_fields")),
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
    if "instance" in values and profile.screen_name and "@" not in profile.screen_name:
        profile.screen_name += f"@{values['instance'].rstrip('/').rpartition('/')[2]}"
    if profile.id == profile.screen_name == profile.name and len(profile.id) >= HASH_LENGTH:
        profile.screen_name = profile.name = ""  # Twitter's releases hide all three this way.
    return profile


@dataclass
class AuthorKeys:
    """Gives each row the key that its author's rows share."""

    columns: Columns
    sample: Sample
    origin: Origin

    @cached_property
    def by_name(self) -> bool:
        """Whether a display name is all that tells whose each row is."""
        fields = self.columns.keys()
        if "name" not in fields or fields & {"id", "screen_name"}:
            return False
        if "text" not in fields:
            return self._name_is_author and "created_at" in fields
        is_sure = self._name_is_author or self.origin.options.per == "author"
        return is_sure or not fields.isdisjoint(("created_at", "description"))

    @cached_property
    def _shared_handles(self) -> set[str]:
        """The handles with two join dates, as two people on different Mastodon servers have."""
        fields = self.columns.keys()
        if not fields >= {"screen_name", "created_at"} or fields & {"id", "instance"}:
            return set()
        handle, joined = self.columns["screen_name"][0], self.columns["created_at"][0]
        if self.sample.varies(handle, joined):  # Then they are not join dates.
            return set()
        counts = Counter(each for each, _ in set(self.sample.pairs(handle, joined)))
        return {each.lstrip("@") for each, count in counts.items() if count > 1}

    @cached_property
    def _name_is_author(self) -> bool:
        return compact_name(self.columns["name"][0]) in OF_UNSURE["author"]

    @cached_property
    def _shares_post_ids(self) -> bool:
        """Whether different posts have one id, as the comments under a post may."""
        ids, texts = (self.columns.get(field) for field in ("post_id", "text"))
        return bool(ids and texts and self.sample.has_other_texts(ids[0], texts[0]))

    def post_key(self, posting: Posting | None) -> str:
        """What copies of a post share if its id is not unique, or else nothing."""
        if posting and posting.id and (self._shares_post_ids or not is_unique(posting.id)):
            return content_key(posting)
        return ""

    def key(self, profile: Profile) -> str:
        """The key that groups this author's rows, or "" if the row has no id or handle."""
        if not (profile.id or self._shared_handles):
            return profile.handle_key
        if is_rounded(found := bare_id(profile.id)):
            handle = profile.handle_key
            outcome = "handles stand in for them" if handle else "each row is an account of its own"
            self.origin.log.note(f"{self.origin.name}: its ids were rounded, so {outcome}")
            profile.id = "" if handle else profile.id
            return handle
        if is_unique(found):
            return found
        if profile.screen_name in self._shared_handles and profile.created_at is not None:
            profile.id = f"{profile.screen_name} ({written_time(profile.created_at)})"
            return profile.id + NUMBERED
        if profile.screen_name or not found or len(found) >= NETWORK_ID_LENGTH:
            return found + profile.handle_key
        # Files of posts are parts of one table. Files of accounts each number their own rows.
        return f"{self.origin.scope if 'text' in self.columns else self.origin.name} {found}"

    def key_without_id(self, profile: Profile, place: str, row: Row) -> str:
        """Give the profile an id, and return its key. A name counts with its join date or bio."""
        fields = self.columns.keys()
        if not profile.id and "text" in fields and fields & {"id", "screen_name"}:
            self.origin.log.note(f"{self.origin.name}: each post with no author is an account")
        profile.id = profile.id or parse_id(row.cells.get("id", "")) or str(row.number)
        if not (self.by_name and profile.name) or profile.name in NO_AUTHORS:
            return f"{place} {row.number}{NUMBERED}"
        mark = profile.description and f"bio {zlib.crc32(profile.description.encode()):08x}"
        if profile.created_at is not None:
            mark = written_time(profile.created_at)
        name = f"{profile.name} ({mark})" if mark else profile.name
        profile.id = name if self._name_is_author else profile.id
        return name + NUMBERED


def written_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"


def is_unique(found: str) -> bool:
    """Whether an id is neither a row's number nor rounded to a spreadsheet's 15 true digits."""
    if found.isdecimal():
        return len(found) >= NETWORK_ID_LENGTH and not len(found) > 15 >= len(found.rstrip("0"))
    return len(found) > 15
