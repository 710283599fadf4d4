"""The tables in an xlsx workbook."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from itertools import chain, islice
from typing import IO, Any

from fieldmark.readers.records import ReadLog, column_key
from fieldmark.readers.tables.table import (
    HEADER_SEARCH_LINES,
    Header,
    IsKnown,
    Table,
    best_header,
    table_under,
)

DIGITS_KEPT = 15  # By a spreadsheet's numbers.


def workbook_tables(file: IO[bytes], name: str, is_known: IsKnown, log: ReadLog) -> Iterator[Table]:
    """Each visible sheet that has a known column."""
    import openpyxl  # Slow to import, and seldom needed.

    with damage_as_os_error():
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            continue
        rows = enumerate(rows_of(sheet), start=1)
        head = list(islice(rows, HEADER_SEARCH_LINES))
        candidates = (Header(line, "", list(map(column_key, cells))) for line, cells in head)
        if header := best_header(candidates, is_known):
            # Cells beside the table are notes, not a sign of a stray delimiter.
            width = len(header.columns)
            below = ((line, cells[:width]) for line, cells in chain(head[header.line :], rows))
            yield table_under(header, below, f"{name}[{sheet.title}]", log)


def rows_of(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record them wrongly.
    rows = sheet.iter_rows(values_only=True)
    while True:
        with damage_as_os_error():
            row = next(rows, None)
        if row is None:
            return
        yield list(map(as_cell, row))


def as_cell(value: Any) -> str:
    if isinstance(value, int | float) and abs(value) >= 10**DIGITS_KEPT:
        return f"{float(value):.{DIGITS_KEPT - 1}E}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else value.isoformat() if isinstance(value, date) else str(value)


@contextmanager
def damage_as_os_error() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles, which do not matter here.
            yield
    except Exception as error:  # openpyxl lets whatever its parsers raise escape.
        raise OSError(f"the workbook is damaged ({error})") from error
