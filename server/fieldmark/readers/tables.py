"""CSV and TSV files, as people and spreadsheets save them."""

import csv
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from fieldmark.errors import FieldmarkError
from fieldmark.readers.records import ReadOptions, Record, Skip, checked, column_key, text_record

DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # Lines. A title or a note may stand above it.
ID_COLUMNS = ("id", "id_str", "tweet_id", "post_id")


class Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]


def headers_in(head: Sequence[str]) -> Iterator[Header]:
    """Every way to read each line as a header."""
    for number, line in enumerate(head):
        for delimiter in DELIMITERS:
            cells = next(
                csv.reader([line[:50_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            yield Header(number, delimiter, [column_key(cell) for cell in cells])


def find_header(head: Sequence[str], wanted: Collection[str]) -> Header | None:
    """The line that names a wanted column. A one-word title yields to a line with more."""
    found = [header for header in headers_in(head) if set(wanted) & set(header.columns)]
    return min(found, key=lambda h: (sum(map(bool, h.columns)) == 1, h.line), default=None)


def read_rows(lines: Iterator[str], name: str, wanted: Sequence[str], skip: Skip) -> Iterator[Row]:
    """The rows of a table that has one of the wanted columns."""
    lines = checked(lines, name)
    head = list(islice(lines, HEADER_WITHIN))
    header = find_header(head, wanted)
    if header is None:
        first = next((line.strip() for line in head if line.strip()), "")
        raise FieldmarkError(f'{name} has no "{wanted[0]}" column; it starts {first[:100]!r}')
    if twice := {
        column for column in header.columns if column and header.columns.count(column) > 1
    }:
        raise FieldmarkError(f'{name} has two columns named "{min(twice)}"')
    reader = csv.reader(
        chain(head[header.line + 1 :], lines),
        delimiter=header.delimiter,
        skipinitialspace=True,
        strict=True,
    )
    while True:
        first_line = header.line + reader.line_num + 2
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            last_line = header.line + reader.line_num + 1
            lost = f"-{last_line}" if last_line > first_line else ""
            skip(f"{name}:{first_line}{lost}: {error}; is a quotation mark out of place?")
            continue
        if any(cell.strip() for cell in cells[len(header.columns) :]):
            skip(f"{name}:{first_line}: more cells than columns; put text in quotation marks")
        elif any(map(str.strip, cells)) and list(map(column_key, cells)) != header.columns:
            yield Row(first_line, dict(zip(header.columns, chain(cells, repeat("")), strict=False)))


def read_text_table(
    lines: Iterator[str], name: str, options: ReadOptions, skip: Skip
) -> Iterator[Record]:
    """A text without an id gets its row's number."""
    column = column_key(options.text_column)
    for number, (line, cells) in enumerate(read_rows(lines, name, [column], skip), start=1):
        text_id = next((cells[key].strip() for key in ID_COLUMNS if cells.get(key)), str(number))
        yield text_record(f"{name}:{line}", cells[column], text_id, cells)
