"""A table's rows, as accounts, posts or lone texts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from fieldmark.errors import FieldmarkError
from fieldmark.readers.formats.profile_flags import flag_of, is_default_picture
from fieldmark.readers.formats.twitter_v1 import TWITTER
from fieldmark.readers.gathering.observations import UNLINKED, Observation, Posting, Profile
from fieldmark.readers.records import DateOrder, ReadLog, ReadOptions, Record, text_record
from fieldmark.readers.sources import Location, read_picture
from fieldmark.readers.tables.cells import (
    AmbiguousDate,
    is_rounded,
    parse_count,
    parse_flag,
    parse_id,
    parse_time,
)
from fieldmark.readers.tables.columns import IDENTIFYING_FIELDS, find_columns
from fieldmark.readers.tables.table import Table

Value = TypeVar("Value")

COUNTS = ("followers", "following", "post_count", "like_count", "listed_count")
DATES = ("created_at", "observed_at", "posted_at")
PROFILE = ("description", "followers", "avatar")
TEXT_IDS = ("id", "id_str", "tweet_id", "post_id")
NETWORK_ID_DIGITS = 7  # A shorter id may be a row number, which other files reuse.


class NotAccounts(FieldmarkError):
    """A table with none of the columns that accounts or posts have."""


@dataclass
class RowReader:
    columns: dict[str, str]
    name: str
    scope: str  # Short ids are unique only within one scope.
    folder: Location | None  # Where pictures are looked for.
    options: ReadOptions
    log: ReadLog
    date_order: DateOrder | None = None

    @property
    def gives_texts(self) -> bool:
        has_authors = not self.columns.keys().isdisjoint(("id", "screen_name", *PROFILE))
        return "text" in self.columns and (self.options.per == "row" or not has_authors)

    def text(self, place: str, number: int, cells: Mapping[str, str]) -> Record:
        """A text without an id gets its row's number."""
        text_id = next((cells[key].strip() for key in TEXT_IDS if cells.get(key)), str(number))
        record = text_record(place, cells[self.columns["text"]], text_id, dict(cells))
        try:
            return record._replace(postings=[self._posting(cells)])
        except ValueError as error:  # The text is all that a classifier needs.
            return record._replace(postings_error=str(error))

    def observation(self, place: str, number: int, cells: Mapping[str, str]) -> Observation:
        picture = self._cell(cells, "avatar", parse_text)
        is_default = self._cell(cells, "has_default_avatar", flag_of) or is_default_picture(picture)
        flag = self._cell(cells, "declared_bot", parse_flag)
        profile = Profile(
            self._cell(cells, "id", parse_id),
            self._cell(cells, "screen_name", parse_screen_name),
            self._cell(cells, "name", parse_text),
            self._cell(cells, "description", parse_text),
            created_at=self._time(cells, "created_at"),
            avatar=b"" if is_default else self.avatar(place, picture),
            declared_bot=flag
            if "declared_bot" in self.columns
            else self._cell(cells, "mastodon_bot", flag_of),
            has_default_avatar=is_default,
        )
        for field in COUNTS:
            setattr(profile, field, self._cell(cells, field, parse_account_count))
        key = self._key(profile)
        posting = self._posting(cells) if "text" in self.columns else None
        seen_at = self._time(cells, "observed_at") or (posting.created_at if posting else None)
        if posting and not (posting.text or posting.reshare_of):
            posting = None
        if not key:
            has_words = profile.name or profile.description or posting or profile.avatar
            if not (profile.id or has_words or profile.followers is not None):
                raise ValueError("it has no id, name, bio or text")
            row_id = parse_id(cells.get("id", ""))
            key, profile.id = place, profile.id or row_id or str(number)
        post_key = (
            f"{posting.created_at} {posting.text}" if posting and may_be_rounded(posting.id) else ""
        )
        return Observation(TWITTER, profile, posting, seen_at, dict(cells), key, post_key)

    def _key(self, profile: Profile) -> str:
        """The key that groups this author's rows, or "" if the row names no author."""
        handle = profile.screen_name and f"@{profile.screen_name.casefold()}"
        if is_rounded(profile.id):
            outcome = "handles stand in for them" if handle else "each row is an account of its own"
            self.log.note(f"{self.name}: a spreadsheet rounded ids, so {outcome}")
            profile.id = "" if handle else profile.id
            return handle
        if profile.id.isdigit() and len(profile.id) >= NETWORK_ID_DIGITS:
            return profile.id + handle if may_be_rounded(profile.id) else profile.id
        return f"{self.scope} {profile.id}" if profile.id else handle

    def _posting(self, cells: Mapping[str, str]) -> Posting:
        post_id, original = (
            self._cell(cells, field, parse_id) for field in ("post_id", "reshare_of")
        )
        is_reshare = original or self._cell(cells, "is_reshare", flag_of)
        return Posting(
            "" if is_rounded(post_id) else post_id,
            cells[self.columns["text"]],
            self._time(cells, "posted_at"),
            original if original and not is_rounded(original) else UNLINKED if is_reshare else "",
            self._cell(cells, "reshares", parse_count),
            self._cell(cells, "followers", parse_count),
            needs_original=bool(original),
        )

    def _time(self, cells: Mapping[str, str], field: str) -> float | None:
        return self._cell(cells, field, lambda text: parse_time(text, self.date_order))

    def _cell(self, cells: Mapping[str, str], field: str, read: Callable[[str], Value]) -> Value:
        column = self.columns.get(field)
        try:
            return read(cells[column] if column else "")
        except ValueError as error:
            raise type(error)(f'in "{column}", {error}') from None

    def avatar(self, place: str, path: str) -> bytes:
        """A picture beside the table, or in the folder of avatars. A URL is never fetched."""
        if not path or "://" in path or not self.options.local_pictures:
            return b""
        try:
            for folder in filter(None, (self.folder, self.options.avatars)):
                if (file := folder / path.replace("\\", "/")).is_file():
                    return read_picture(file)
            reason = "no such file"
        except (OSError, ValueError) as error:
            reason = str(error)
        self.log.note(f"{place}: the avatar {path[:100]!r} is left out: {reason}")
        return b""


def read_table(
    table: Table, scope: str, folder: Location | None, options: ReadOptions, log: ReadLog
) -> Iterator[tuple[str, Record | Observation]]:
    """Each row's place, and what it holds."""
    columns = find_columns(table.columns, options.text_column)
    if options.text_column != "text" and "text" not in columns:
        raise NotAccounts(f'{table.name} has no "{options.text_column}" column')
    if columns.keys().isdisjoint(IDENTIFYING_FIELDS):
        raise NotAccounts(
            f'{table.name} has no "text" column, and none such as "username" or "bio"; '
            f"it has {', '.join(filter(None, table.columns))[:200]}"
        )
    rows, shown_order = table.with_date_order([columns[key] for key in DATES if key in columns])
    order = options.date_order or shown_order
    reader = RowReader(columns, table.name, scope, folder, options, log, order)
    if reader.gives_texts and not columns.keys().isdisjoint(PROFILE):
        log.note(f"{table.name}: only its texts are used; with --per author, its profiles are too")
    read = reader.text if reader.gives_texts else reader.observation
    for number, (line, cells) in enumerate(rows, start=1):
        place = f"{table.name}:{line}"
        try:
            yield place, read(place, number, cells)
        except AmbiguousDate as error:  # Skipping the first twelve days of each month would bias.
            raise FieldmarkError(f"{place}: {error}") from None
        except ValueError as error:
            log.skip(f"{place}: {error}")


def may_be_rounded(given_id: str) -> bool:
    """A spreadsheet that shows a long number in full has still kept only 15 digits of it."""
    return len(given_id) > 15 >= len(given_id.rstrip("0"))


def parse_screen_name(text: str) -> str:
    return text.strip().removeprefix("'").lstrip("@")


def parse_text(text: str) -> str:
    """R writes NA, and pandas nan, where there is nothing. Nan is also a name."""
    return "" if text.strip() in ("NA", "nan", "NaN", "NULL", "#N/A") else text.strip()


def parse_account_count(text: str) -> int | None:
    # In an export of API v1.1 users, `following` says whether the collector follows them.
    return None if text.strip().casefold() in ("true", "false") else parse_count(text)
