"""JSON Lines of accounts, of texts, or of tweets."""

import json
from collections.abc import Iterator
from typing import Any

from fieldmark.readers import twitter_v1
from fieldmark.readers.authors import Authors
from fieldmark.readers.records import (
    READ_ERRORS,
    ReadOptions,
    Record,
    Skip,
    check_line,
    column_key,
    text_record,
)
from fieldmark_client import Account, to_account

ACCOUNT_FIELDS = {
    name for field in Account.DESCRIPTOR.fields for name in (field.name, field.json_name)
}


def read_json_lines(
    lines: Iterator[str], name: str, options: ReadOptions, skip: Skip
) -> Iterator[Record]:
    """Accounts and texts come as they are read. Tweets' authors come last, once they are whole."""
    authors = Authors()
    try:
        for number, line in enumerate(lines, start=1):
            if line.isspace():
                continue
            try:
                fields = parse(line)
                if twitter_v1.is_tweet(fields):
                    authors.add(f"{name}:{number}", twitter_v1.sightings_in(fields))
                else:
                    yield record_of(fields, name, number, options)
            except ValueError as error:
                skip(f"{name}:{number}: {error}")
    except READ_ERRORS:
        yield from authors.records()
        raise
    yield from authors.records()


def parse(line: str) -> dict[str, Any]:
    check_line(line)
    try:
        fields = json.loads(line.removeprefix("\ufeff"))  # Joined files keep their marks.
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg} at column {error.colno})") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(fields, dict):
        raise ValueError(f"expected one object per line, not a {type(fields).__name__}")
    return fields


def record_of(fields: dict[str, Any], name: str, number: int, options: ReadOptions) -> Record:
    keyed = {column_key(key): value for key, value in fields.items()}
    text = keyed.get(column_key(options.text_column))
    if isinstance(text, str) and "posts" not in fields:
        if not fields.keys() & (ACCOUNT_FIELDS - {"id", "created_at"}):
            return text_record(f"{name}:{number}", text, str(fields.get("id", number)), keyed)
        fields = fields | {"posts": [{"text": text}]}
    if not fields.keys() & ACCOUNT_FIELDS:
        raise ValueError("none of its fields is an account's")
    return Record(f"{name}:{number}", to_account(fields), keyed)
