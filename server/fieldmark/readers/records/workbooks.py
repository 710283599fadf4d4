"""Read the tables in an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from itertools import chain, islice
from typing import IO, Any

from fieldmark.readers.log import ReadLog
from fieldmark.readers.options import column_key
from fieldmark.readers.records.header import (
    HEADER_SEARCH_LINES,
    Header,
    IsKnown,
    choose_header,
    numbered,
)
from fieldmark.readers.records.table import Cells, Table, table_under

DIGITS_KEPT = 15  # By a spreadsheet's numbers.
MIN_LIST_ROWS = 10  # A sheet of one column with fewer is a note.
SMALL_PART_BYTES, MAX_EXPANSION = 2**24, 100


def workbook_tables(file: IO[bytes], name: str, is_known: IsKnown, log: ReadLog) -> Iterator[Table]:
    """Each visible sheet that holds a table. If no column is known, they are numbered."""
    import openpyxl  # Slow to import, and seldom needed.

    check_size(file)
    with reading_workbook():
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            continue
        rows = enumerate(rows_of(sheet), start=1)
        head = list(islice(rows, HEADER_SEARCH_LINES))
        candidates = (Header(line, "", list(map(column_key, cells))) for line, cells in head)
        by_position = Header(0, "", numbered(max((len(cells) for _, cells in head), default=0)))
        least = 2 if by_position.columns[1:] else MIN_LIST_ROWS
        unnamed = by_position if by_position.columns and len(head) >= least else None
        if header := choose_header(candidates, is_known, by_position) or unnamed:
            # Cells beside the table are notes, not a sign of a stray delimiter.
            cut = cut_to(len(header.columns), chain(head, rows))
            yield table_under(header, cut, f"{name}[{sheet.title}]", "xlsx", log)


def cut_to(width: int, rows: Cells) -> Cells:
    return ((line, cells[:width]) for line, cells in rows)


def check_size(file: IO[bytes]) -> None:
    """Refuse a zip bomb, which openpyxl would hold in memory. Real parts shrink to a tenth."""
    for part in zipfile.ZipFile(file).infolist():
        if part.file_size > max(SMALL_PART_BYTES, MAX_EXPANSION * part.compress_size):
            raise OSError(f"a part of the workbook unpacks to over {MAX_EXPANSION} times its size")


def rows_of(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record them wrongly.
    rows = sheet.iter_rows(values_only=True)
    while True:
        with reading_workbook():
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
def damage_as_os_error(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # These libraries let whatever their parsers raise escape.
        raise OSError(f"{what} is damaged ({error})") from error


@contextmanager
def reading_workbook() -> Iterator[None]:
    """Report damage as an OSError, and silence openpyxl's warnings about styles."""
    with damage_as_os_error("the workbook"), warnings.catch_warnings(action="ignore"):
        yield
