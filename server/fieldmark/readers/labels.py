"""Where a record's label comes from: the record itself, or a table of ids and labels."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fieldmark.errors import FieldmarkError
from fieldmark.readers.files import opened
from fieldmark.readers.records import READ_ERRORS, Record, Skip, column_key
from fieldmark.readers.tables import Row, read_rows

ID_COLUMNS = ("id", "user_id", "id_str", "account_id")
HANDLE_COLUMNS = ("screen_name", "username", "handle")
ROUNDED_ID = re.compile(r"\d[.,]?\d*E\+\d+", re.IGNORECASE)


def cell_text(value: Any) -> str:
    """A label or a group as text, or "" if there is none."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).strip() if isinstance(value, str | int | float) else ""


def with_labels(
    records: Iterable[Record], path: Path, column: str, encoding: str, skip: Skip
) -> Iterator[Record]:
    """The records that the table labels, each with its row's cells.

    Rows match by id, or else by screen name, since spreadsheets round long ids.
    """
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    unmatched: dict[int, str] = {}
    lines: dict[tuple[str, str], list[int]] = {}
    for line, cells in labelled_rows(path, column_key(column), encoding, skip):
        given_id, handle = (first_of(cells, columns) for columns in (ID_COLUMNS, HANDLE_COLUMNS))
        unmatched[line] = "no such account in the data"
        if ROUNDED_ID.fullmatch(given_id):
            unmatched[line] = f"a spreadsheet rounded the id to {given_id}; keep screen_name too"
            given_id = ""
        for key in keys_of(given_id, handle):
            earlier = rows.setdefault(key, cells)[column_key(column)]
            if cell_text(earlier).casefold() != cell_text(cells[column_key(column)]).casefold():
                raise FieldmarkError(
                    f"{path}:{line}: {key[1]} has another label on line {lines[key][0]}"
                )
            lines.setdefault(key, []).append(line)
    for record in records:
        keys = [
            key for key in keys_of(record.account.id, record.account.screen_name) if key in rows
        ]
        if keys:
            for line in lines[keys[0]]:
                unmatched.pop(line, None)
            yield record._replace(fields=record.fields | rows[keys[0]])
    for line, reason in unmatched.items():
        skip(f"{path}:{line}: {reason}")


def labelled_rows(path: Path, column: str, encoding: str, skip: Skip) -> list[Row]:
    try:
        with opened(path, encoding) as lines:
            rows = list(read_rows(lines, str(path), [column], skip))
    except READ_ERRORS as error:
        raise FieldmarkError(f"cannot read {path}: {error}") from error
    rows = [row for row in rows if cell_text(row.cells[column])]
    if not rows:
        raise FieldmarkError(f'the "{column}" column of {path} is blank')
    if not rows[0].cells.keys() & {*ID_COLUMNS, *HANDLE_COLUMNS}:
        raise FieldmarkError(f'{path} has no "id" or "screen_name" column')
    return rows


def first_of(cells: dict[str, Any], columns: Iterable[str]) -> str:
    # A leading apostrophe is how a cell is kept as text.
    return next((text for key in columns if (text := cell_text(cells.get(key)).lstrip("'"))), "")


def keys_of(account_id: str, handle: str) -> list[tuple[str, str]]:
    keys = [("id", account_id), ("handle", handle.lstrip("@").casefold())]
    return [key for key in keys if key[1]]
