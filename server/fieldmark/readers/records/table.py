"""Turn the cells under a header into a table's rows, whatever format they came from."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, dropwhile, islice, repeat
from typing import NamedTuple

from fieldmark.common.errors import FieldmarkError
from fieldmark.readers.items import PAUSE, Row
from fieldmark.readers.log import ReadLog
from fieldmark.readers.observations.rows.names import named_fields
from fieldmark.readers.options import column_key
from fieldmark.readers.records.header import Header, numbered

Cells = Iterator[tuple[int, Sequence[str]]]  # Each row's line, and its cells.

MIN_TITLED_WIDTH = 3
TOTALS = ("total", "totals", "sum", "grand total")
RULE = re.compile(r"[-:+|= ]*---[-:+|= ]*|```|")  # Under a header, around a table, or blank.


class Table(NamedTuple):
    name: str
    columns: list[str]  # As `column_key`s.
    rows: Iterator[Row]
    format: str
    delimiter: str = ""

    def with_positions(self, named: Collection[str]) -> "Table":
        """Rename each column that the user gave by position to its number."""
        wanted = {name for name in named if name.isdecimal() and name not in self.columns}
        places = enumerate(self.columns, 1)
        return self._renamed([str(n) if str(n) in wanted else name for n, name in places])

    def _renamed(self, columns: list[str]) -> "Table":
        if columns == self.columns:
            return self
        pairs = list(zip(columns, self.columns, strict=True))
        rows = (
            row if row is PAUSE else Row(row.line, {new: row.cells[old] for new, old in pairs})
            for row in self.rows
        )
        return self._replace(columns=columns, rows=rows)

    def without_titles(self) -> "Table":
        """Drop the first rows of a wide table, while they have only one cell."""
        if len(self.columns) < MIN_TITLED_WIDTH:
            return self
        rows = dropwhile(lambda row: sum(map(bool, row.cells.values())) < 2, self.rows)
        return self._replace(rows=rows)

    def with_header(self, is_stated: bool) -> "Table":
        """Name numbered columns by the first row, if that is a header that had no known name."""
        if self.columns != numbered(len(self.columns)):
            return self
        rows = self.without_titles().rows if is_stated else self.rows
        top = list(islice(rows, 1))
        if top and top[0] is not PAUSE and not top[0].cells["1"]:
            top += islice(rows, 1)
        starts = [row.cells["1"] for row in top if row is not PAUSE]
        if not starts or not (is_stated or starts == ["", "0"]):  # As pandas writes its index.
            return self._replace(rows=chain(top, rows))
        names = list(map(column_key, top[0].cells.values()))
        is_clear = [name and not name.isdecimal() and names.count(name) == 1 for name in names]
        columns = [
            name if ok else n for name, ok, n in zip(names, is_clear, self.columns, strict=True)
        ]
        return self._replace(rows=chain(top[1:], rows))._renamed(columns)


def table_under(header: Header, rows: Cells, name: str, kind: str, log: ReadLog) -> Table:
    """The table without its titles, rules and totals. `rows` start at the top of the file."""
    columns = header.columns
    last = {column: index for index, column in enumerate(columns)}
    twice = [(index, last[c]) for index, c in enumerate(columns) if c and index < last[c]]
    # If the first column holds ids, handles or times, a sentence alone is a message or a footer.
    first_fields = {field for field, found in named_fields((columns[0],)).items() if found}
    holds_words = bool(first_fields & {"name", "description", "texts"}) or not first_fields

    def filled() -> Iterator[Row]:
        total = None  # Held back until it is known whether it is the last.
        for line, cells in with_rows_above(header, rows, name, log):
            if not line:
                yield PAUSE
            elif len(cells) > len(columns) and "".join(cells[len(columns) :]).strip():
                log.skip(f"{name}:{line}: more cells than columns; put text in quotation marks")
            elif len(cells) == 1 < len(columns) and not holds_words and " " in cells[0].strip():
                log.skip(f"{name}:{line}: it is a line of text, and not a row")
            elif cells and not is_filler(cells, columns):
                for first, second in twice:
                    if second < len(cells) and cells[first] != cells[second]:
                        raise FieldmarkError(f'{name} has two columns named "{columns[first]}"')
                padded = cells if len(cells) >= len(columns) else chain(cells, repeat(""))
                row = Row(line, dict(zip(columns, padded, strict=False)))
                if total:
                    yield total
                if not (total := row if is_total(cells) else None):
                    yield row
        if total:
            log.skip(f"{name}:{total.line}: it looks like a row of totals")

    return Table(name, columns, filled(), kind, header.delimiter)


def with_rows_above(header: Header, rows: Cells, name: str, log: ReadLog) -> Cells:
    """Drop the header and titles. A row above is data if it has numbers where the first has."""

    def numbers(cells: Sequence[str]) -> list[bool]:
        return [cell.strip()[:1].isdigit() for cell in cells]

    above, below = [], []
    for row in rows:
        if row[0] > header.line:
            below.append(row)
            break
        above.append(row)
    for line, cells in above:
        is_full = len(cells) == len(header.columns) > 1 and sum(map(bool, cells)) > len(cells) / 2
        if line < header.line and is_full:
            if below and any(numbers(cells)) and numbers(cells) == numbers(below[0][1]):
                yield line, cells
            else:
                log.skip(f"{name}:{line}: it is above the header, on line {header.line}")
    yield from chain(below, rows)


def is_total(cells: Sequence[str]) -> bool:
    if cells[0].strip(": ").casefold() not in TOTALS:
        return False
    rest = "".join(cells[1:])
    return any(map(str.isdigit, rest)) and not any(map(str.isalpha, rest))


def is_filler(cells: Sequence[str], columns: list[str]) -> bool:
    """Whether this row is blank, a rule, or the header again, as in files that were joined."""
    if cells[0].isdecimal():  # Most rows start with an id, and need no closer look.
        return False
    if RULE.fullmatch("".join(cells).strip()):
        return True
    is_first_same = column_key(cells[0].strip('\ufeff"')) == columns[0]
    return is_first_same and list(map(column_key, cells[1:])) == columns[1:]
