"""Accounts and lone texts in Fieldmark's own form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from fieldmark.readers.formats.profile_flags import is_default_picture
from fieldmark.readers.formats.values import Json, dig
from fieldmark.readers.records import Record, column_key, text_record
from fieldmark.readers.tables.cells import (
    cell_text,
    is_rounded,
    parse_datetime,
    parse_flag,
    parse_id,
)
from fieldmark.readers.tables.columns import (
    POST_TABLE_NAMES,
    VAGUE_NAMES,
    compact_name,
    find_columns,
)
from fieldmark.readers.tables.row_reader import (
    COUNTS,
    RowReader,
    parse_account_count,
    parse_screen_name,
    parse_text,
)
from fieldmark_client import Account, Post, to_account

# Each field, by both of its names in JSON.
ACCOUNT_FIELDS, POST_FIELDS = (
    {name: field.name for field in kind.DESCRIPTOR.fields for name in (field.name, field.json_name)}
    for kind in (Account, Post)
)
POST_COLUMNS = {
    "text": "text",
    "id": "post_id",
    "created_at": "posted_at",
    "reshare_of": "reshare_of",
}
DATES = ("created_at", "observed_at")
NOT_TEXT = (*DATES, *COUNTS, "declared_bot")


def parse_exact_id(text: str) -> str:
    if is_rounded(found := parse_id(text)):
        raise ValueError("a spreadsheet rounded it")
    return found


PARSERS: dict[str, Callable[[str], Any]] = {
    "id": parse_exact_id,
    "reshare_of": parse_exact_id,
    "screen_name": parse_screen_name,
    "name": parse_text,
    "description": parse_text,
    "text": str,
    "declared_bot": parse_flag,
    **dict.fromkeys(COUNTS, parse_account_count),
}


@dataclass
class NativeReader:
    rows: RowReader  # For its options, its log and its pictures.

    def record(self, fields: dict[str, Any], place: str, number: int) -> Record:
        """An account, or a lone text."""
        keyed = {column_key(key): value for key, value in fields.items()}
        text = keyed.get(column_key(self.rows.options.text_column))
        own = fields.keys() & ACCOUNT_FIELDS.keys()
        if isinstance(text, str) and fields.get("posts") is None:
            if own <= {"id", "created_at"}:
                text_id = fields.get("id")
                return text_record(place, text, str(number if text_id is None else text_id), keyed)
            fields = fields | {"posts": [{"text": text}]}
        if "predictions" in fields and own == {"id"}:
            raise ValueError("this is a result, not an account")
        if not own:
            raise ValueError(api_error(fields) or "none of its fields is an account's or a post's")
        return Record(place, self.account(fields, place), keyed)

    def account(self, fields: dict[str, Any], place: str) -> Account:
        """Its fields may have a table's column names, and values as a table's cells have them."""
        fields = self._with_aliases(fields, account_aliases, place)
        if isinstance(posts := fields.get("posts"), list):
            posts = [self._with_aliases(post, post_aliases, place) for post in posts]
            fields = fields | {"posts": posts}
        try:
            return to_account(fields)  # Most have standard values, and parsing each twice is slow.
        except ValueError:
            fields = self._with_standard_values(fields, place)
        if isinstance(posts, list):
            fields["posts"] = [self._with_standard_values(post, place) for post in posts]
        return to_account(fields)

    def _with_aliases(
        self, fields: Any, find: Callable[[tuple[str, ...]], dict[str, str]], place: str
    ) -> Any:
        """An alias may be a user's own field with another meaning, so a bad one is no error."""
        if not isinstance(fields, dict):
            return fields
        keys = tuple(fields)
        if None in fields.values():
            keys = tuple(key for key in keys if fields[key] is not None)
        for field, key in find(keys).items():
            try:
                if text := cell_text(fields[key]):
                    fields = fields | {field: self._parse(field, text, place)}
            except ValueError as error:
                self.rows.log.note(f'{place}: "{key[:80]}" is left out: {error}')
        return fields

    def _with_standard_values(self, fields: Any, place: str) -> Any:
        if not isinstance(fields, dict):
            return fields
        standard = dict(fields)
        for key, value in fields.items():
            field = ACCOUNT_FIELDS.get(key, "")
            if field in NOT_TEXT and isinstance(
                value, str | int | float if field in DATES else str
            ):
                try:
                    standard[key] = self._parse(field, cell_text(value), place)
                except ValueError as error:
                    raise ValueError(f'in "{key}", {error}') from None
        return standard

    def _parse(self, field: str, text: str, place: str) -> Any:
        if field in DATES:
            moment = parse_datetime(text, self.rows.date_order)
            return moment and moment.isoformat()
        if field == "avatar":
            return b"" if is_default_picture(text) else self.rows.avatar(place, parse_text(text))
        return PARSERS[field](text)


@lru_cache(maxsize=1024)
def account_aliases(keys: tuple[str, ...]) -> dict[str, str]:
    """For each of an account's fields that is not among `keys`, the key that stands for it."""
    absent = set(ACCOUNT_FIELDS.values()).difference(map(ACCOUNT_FIELDS.get, keys))
    others = [
        key for key in keys if key not in ACCOUNT_FIELDS and compact_name(key) not in VAGUE_NAMES
    ]
    return {field: key for field, key in find_columns(others, None).items() if field in absent}


@lru_cache(maxsize=1024)
def post_aliases(keys: tuple[str, ...]) -> dict[str, str]:
    """As `account_aliases`, for a post."""
    given = set(map(POST_FIELDS.get, keys))
    present = {compact_name(key): key for key in keys}
    return {
        field: present[name]
        for field, column in POST_COLUMNS.items()
        for name in reversed(POST_TABLE_NAMES[column])
        if name in present and field not in given
    }


def api_error(record: Json) -> str | None:
    errors = record.get("errors")
    first = errors[0] if isinstance(errors, list) and errors else record
    message = next(filter(None, (dig(first, key) for key in ("detail", "message", "error"))), None)
    return message and f"the network's error message, not a record: {str(message)[:100]}"
