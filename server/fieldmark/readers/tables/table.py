"""Find a table's header, and read the rows under it."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import NamedTuple

from fieldmark.errors import FieldmarkError
from fieldmark.readers.records import MAX_RECORD, DateOrder, ReadLog, check_text, column_key
from fieldmark.readers.tables.cells import detect_date_order

DELIMITERS = ",;\t|"
HEADER_SEARCH_LINES = 20  # Lines. A title or a note may stand above it.
DATE_ORDER_SEARCH_ROWS = 5000  # Rows, among which one date may show whether the day comes first.

TOTALS = ("total", "totals", "sum", "grand total")

IsKnown = Callable[[str], bool]


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


class Table(NamedTuple):
    name: str
    columns: list[str]  # As `column_key`s.
    rows: Iterator[Row]
    delimiter: str = ""

    def with_date_order(self, columns: Sequence[str]) -> tuple[Iterator[Row], DateOrder | None]:
        """The rows, and whether the dates in these columns put the day or the month first."""
        head = list(islice(self.rows, DATE_ORDER_SEARCH_ROWS if columns else 0))
        dates = (row.cells[column] for row in head for column in columns)
        return chain(head, self.rows), detect_date_order(dates)


class Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]


def is_likely_header(header: Header, is_known: IsKnown, text_column: str = "text") -> bool:
    """A sentence can hold one column's name between commas, but seldom two."""
    known = set(filter(is_known, header.columns))
    return len(header.columns) > 1 and (len(known) > 1 or column_key(text_column) in known)


def best_header(candidates: Iterable[Header], is_known: IsKnown) -> Header | None:
    """The first line that names known columns. A real header beats a title with one such word."""
    found = [(sum(map(is_known, set(each.columns))), each) for each in candidates]

    def rank(candidate: tuple[int, Header]) -> tuple[bool, bool, int, int]:
        known, header = candidate
        return (
            not is_likely_header(header, is_known),
            sum(map(bool, header.columns)) == 1,
            header.line,
            -known,
        )

    found = [candidate for candidate in found if candidate[0]]
    return min(found, key=rank)[1] if found else None


def find_header(head: Sequence[str], is_known: IsKnown) -> Header | None:
    def reading(line: str, delimiter: str) -> list[str]:
        cells = csv.reader([line[:50_000]], delimiter=delimiter, skipinitialspace=True)
        return [column_key(cell) for cell in next(cells, [])]

    candidates = (
        Header(number, delimiter, reading(line, delimiter))
        for number, line in enumerate(head)
        for delimiter in DELIMITERS
    )
    return best_header(candidates, is_known)


def table_under(
    header: Header, rows: Iterable[tuple[int, Sequence[str]]], name: str, log: ReadLog
) -> Table:
    columns = header.columns
    if twice := [column for column, count in Counter(columns).items() if column and count > 1]:
        raise FieldmarkError(f'{name} has two columns named "{twice[0]}"')

    def filled() -> Iterator[Row]:
        total = None  # Held back until it is known whether it is the last.
        for line, cells in rows:
            if len(cells) > len(columns) and "".join(cells[len(columns) :]).strip():
                log.skip(f"{name}:{line}: more cells than columns; put text in quotation marks")
            elif "".join(cells).strip() not in ("", "```") and not repeats(cells, columns):
                row = Row(line, dict(zip(columns, chain(cells, repeat("")), strict=False)))
                if total:
                    yield total
                if not (total := row if is_total(cells) else None):
                    yield row
        if total:
            log.skip(f"{name}:{total.line}: it looks like a row of totals")

    return Table(name, columns, filled(), header.delimiter)


def is_total(cells: Sequence[str]) -> bool:
    if cells[0].strip(": ").casefold() not in TOTALS:
        return False
    rest = "".join(cells[1:])
    return any(map(str.isdigit, rest)) and not any(map(str.isalpha, rest))


def repeats(cells: Sequence[str], columns: list[str]) -> bool:
    """Files that were joined keep their headers, and their byte-order marks."""
    if column_key(cells[0].lstrip("\ufeff")) != columns[0]:
        return False
    return list(map(column_key, cells[1:])) == columns[1:]


def text_table(pieces: Iterator[str], name: str, is_known: IsKnown, log: ReadLog) -> Table | None:
    """A CSV or TSV, if it has a known column."""
    lines = checked_lines(pieces, name)
    head = list(islice(lines, HEADER_SEARCH_LINES))
    if (header := find_header(head, is_known)) is None:
        return None
    reader = csv.reader(
        chain(head[header.line + 1 :], lines),
        delimiter=header.delimiter,
        skipinitialspace=True,
        strict=True,
    )

    def rows() -> Iterator[tuple[int, list[str]]]:
        while True:
            first_line = header.line + reader.line_num + 2
            try:
                yield first_line, next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                last_line = header.line + reader.line_num + 1
                lost = f"-{last_line}" if last_line > first_line else ""
                log.skip(f"{name}:{first_line}{lost}: {error}; is a quotation mark out of place?")

    return table_under(header, rows(), name, log)


def checked_lines(pieces: Iterator[str], name: str) -> Iterator[str]:
    """Stop at the first bad line: skipping every row with an accent would bias what is left."""
    for number, line in enumerate(pieces, start=1):
        while not line.endswith("\n") and len(line) <= MAX_RECORD and (rest := next(pieces, "")):
            line += rest
        try:
            check_text(line)
        except ValueError as error:
            raise FieldmarkError(f"{name}:{number}: {error}") from None
        yield line
