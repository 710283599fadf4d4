"""Where a record's label comes from: the record itself, or a table of ids and labels."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fieldmark.errors import FieldmarkError
from fieldmark.readers.cells import cell_text, id_in, is_rounded
from fieldmark.readers.records import Record, Tally, column_key
from fieldmark.readers.sources import READ_ERRORS, ZIP_MAGIC, opened, pieces_of, starts_with
from fieldmark.readers.tables import Row, text_table
from fieldmark.readers.workbooks import workbook_tables

ID_COLUMNS = ("id", "user_id", "id_str", "account_id")
HANDLE_COLUMNS = ("screen_name", "username", "handle")


def with_labels(
    records: Iterable[Record], path: Path, column: str, encoding: str, tally: Tally
) -> Iterator[Record]:
    """The records that the table labels, each with its row's cells.

    Rows match by id, or else by screen name, since spreadsheets round long ids.
    """
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    unmatched: dict[int, str] = {}
    lines: dict[tuple[str, str], list[int]] = {}
    for line, cells in labelled_rows(path, column_key(column), encoding, tally):
        given_id, handle = (first_of(cells, columns) for columns in (ID_COLUMNS, HANDLE_COLUMNS))
        unmatched[line] = "no such account in the data"
        if is_rounded(given_id):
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
        tally.skip(f"{path}:{line}: {reason}")


def labelled_rows(path: Path, column: str, encoding: str, tally: Tally) -> list[Row]:
    try:
        with opened(path) as file:
            if starts_with(file, ZIP_MAGIC):
                table = next(workbook_tables(file, str(path), column.__eq__, tally), None)
            else:
                table = text_table(pieces_of(file, encoding), str(path), column.__eq__, tally)
            if table is None:
                raise FieldmarkError(f'{path} has no "{column}" column')
            rows = list(table.rows)
    except READ_ERRORS as error:
        raise FieldmarkError(f"cannot read {path}: {error}") from error
    rows = [row for row in rows if cell_text(row.cells[column])]
    if not rows:
        raise FieldmarkError(f'the "{column}" column of {path} is blank')
    if not rows[0].cells.keys() & {*ID_COLUMNS, *HANDLE_COLUMNS}:
        raise FieldmarkError(f'{path} has no "id" or "screen_name" column')
    return rows


def first_of(cells: dict[str, Any], columns: Iterable[str]) -> str:
    return next((text for key in columns if (text := id_in(cell_text(cells.get(key))))), "")


def keys_of(account_id: str, handle: str) -> list[tuple[str, str]]:
    keys = [("id", account_id), ("handle", handle.lstrip("@").casefold())]
    return [key for key in keys if key[1]]
