"""Show how files are read, so that a user can correct it: formats, columns and first values."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fieldmark.api.inputs import Source, items_of, read_options
from fieldmark.common.errors import FieldmarkError
from fieldmark.readers.files import EXPECTED
from fieldmark.readers.items import Row
from fieldmark.readers.log import ReadLog, Summary
from fieldmark.readers.observations.diffusion_tables import CascadeTables, HashtagTables
from fieldmark.readers.observations.native import RESULTS
from fieldmark.readers.observations.rows.flatten import flattened
from fieldmark.readers.observations.rows.sample import SAMPLE_ROWS
from fieldmark.readers.observations.rows.summary import NAMES_BESIDE_POST
from fieldmark.readers.options import ReadOptions
from fieldmark.readers.reading import Reading
from fieldmark.readers.records.header import numbered
from fieldmark.readers.records.literals import parse_literal
from fieldmark.readers.records.table import Table
from fieldmark_client import Account

Summaries = dict[tuple[str, str], Summary]  # By file and format.

MAX_FILES, MAX_LAYOUTS, MAX_IGNORED = 1000, 20, 300
MAX_FILES_APART = 10
UNREAD = "not read"  # In place of a format.
MAX_RECORDS = 200  # Read for their values. A table counts as one.
ROWS_SHOWN, CHARACTERS_SHOWN = 4, 200


class Inspection(NamedTuple):
    files: list[Summary]  # One for each format in each file.
    accounts: list[Account]  # The first few, with the posts that the first records hold.
    notes: list[str]
    errors: list[str]  # Why a file gives no accounts.


def inspect(source: Source, count: int = 5, **options: Any) -> Inspection:
    """Tell how the first 5,000 records of each file are read. `options` are `open_input`'s."""
    found: Summaries = {}
    notes: list[str] = []
    reading = Reading(items_of(source), read_options(**options), notes.append, limit=SAMPLE_ROWS)
    reading.log.on_summary = partial(add_summary, found)
    try:
        accounts = [record.account for record in reading.records(DiffusionHeaders())][:count]
    except FieldmarkError as error:
        if found and all(kind == RESULTS for _, kind in found):
            return Inspection(list(found.values()), [], [], [])
        return Inspection(list(found.values()), [], notes, [str(error)])
    return Inspection(list(found.values()), accounts, notes, reading.failures)


def add_summary(found: Summaries, summary: Summary) -> None:
    """Merge a summary with those of the file's other shapes of record."""
    known = found.setdefault((summary.name, summary.format), summary)
    fields = {**known.fields, **summary.fields}
    ignored = {**known.ignored, **summary.ignored}
    found[summary.name, summary.format] = known._replace(
        fields=fields,
        ignored={column: look for column, look in ignored.items() if column not in fields},
        remarks=list(dict.fromkeys([*known.remarks, *summary.remarks])),
    )


class DiffusionHeaders:
    """Recognises tables of cascades and of hashtags, and reads none of their rows."""

    expected = EXPECTED

    def __init__(self) -> None:
        self._readers = CascadeTables(), HashtagTables(None)

    def is_known(self, column: str) -> bool:
        return any(reader.is_known(column) for reader in self._readers)

    def read_table(self, table: Table, log: ReadLog, options: ReadOptions) -> bool:
        if is_found := any(reader.find_columns(table, log, options) for reader in self._readers):
            log.count_read()
        return is_found


class Column(NamedTuple):
    name: str
    field: str | None  # None if it is not read.
    looks_like: str | None  # What one that is not read may be: "an author" and so on.
    values: list[str]


class Layout(NamedTuple):
    files: list[str]  # All that are read in this way, or their sheets.
    format: str
    has_header: bool  # If not, the columns are numbered, and the first values may be their names.
    columns: list[Column]  # Empty for a network's own format.
    remarks: list[str]


class FirstRows(NamedTuple):
    format: str
    columns: dict[str, list[str]]


class LayoutWatcher:
    """Collects how each file of a reading is read.

    Make it before `reading` is read, and call `layouts` once that has ended or failed.
    """

    def __init__(self, reading: Reading) -> None:
        self._files, self._options, self._log = reading.files, reading.options, reading.log
        self._summaries: Summaries = {}
        self._earlier, reading.log.on_summary = reading.log.on_summary, self._add

    def _add(self, summary: Summary) -> None:
        if len(self._summaries) < MAX_FILES:
            add_summary(self._summaries, summary)
        self._earlier(summary)

    def layouts(self) -> list[Layout]:
        by_position = FirstRowsReader(self._files, self._options, by_position=True).found
        tables = {name: rows for name, rows in by_position.items() if len(rows.columns) > 1}
        tables |= FirstRowsReader(self._files, self._options, by_position=False).found
        read = {name for name, _ in self._summaries}
        unread = [Summary(name, rows.format) for name, rows in tables.items() if name not in read]
        passed_over = set(self._log.passed_over)
        failed = set(self._log.failed_files) - passed_over
        listed = {*read, *tables}
        holders = {n[: end.start()] for n in failed | listed for end in re.finditer("[/[]", n)}
        bare = failed - holders - listed
        unread += [Summary(name, UNREAD) for name in sorted(bare) if not Path(name).is_dir()]
        # These may each need another encoding or order of dates, however alike they look.
        doubtful = (
            (failed - holders) | {each.name for each in unread} | self._options.by_file.keys()
        )
        found: dict[object, Layout] = {}
        summaries = (*unread, *self._summaries.values())
        for summary in sorted(summaries, key=lambda each: each.name in passed_over):
            rows = tables.get(name := summary.name)
            is_networks = rows and rows.format == "JSON" and not summary.fields
            layout = layout_of(summary, None if is_networks and name in read else rows)
            apart = name in doubtful and (len(doubtful) > MAX_FILES_APART or name)
            columns = frozenset(column[:2] for column in layout.columns)
            key = layout.format, columns, apart, repr(self._options.by_file.get(name))
            found.setdefault(key, layout).files.append(name)
        return list(found.values())[:MAX_LAYOUTS]


def layout_of(summary: Summary, rows: FirstRows | None) -> Layout:
    values = rows.columns if rows else {}
    names = [name for name in dict.fromkeys((*values, *summary.fields, *summary.ignored)) if name]
    shown = {*summary.fields, *[name for name in names if name not in summary.fields][:MAX_IGNORED]}
    # A profile's fields get one name each, whether or not the table has posts.
    fields = {name: NAMES_BESIDE_POST.get(each, each) for name, each in summary.fields.items()}
    columns = [
        Column(name, fields.get(name), summary.ignored.get(name) or None, values.get(name, []))
        for name in names
        if name in shown
    ]
    has_header = not values or list(values) != numbered(len(values))
    return Layout([], summary.format, has_header, columns, list(summary.remarks))


class EnoughRead(Exception):
    pass


class FirstRowsReader:
    """Reads each table's first rows into `found`. `by_position` also finds one with no header."""

    expected = EXPECTED

    def __init__(self, files: Sequence[Path], options: ReadOptions, by_position: bool) -> None:
        self.found: dict[str, FirstRows] = {}
        self._by_position, self._reading = by_position, Reading(files, options, lambda _: None)
        self._reading.log.on_progress = self._stop_early
        with suppress(FieldmarkError, EnoughRead):  # The real reading reports the errors.
            list(self._reading.records(self))

    def _stop_early(self) -> None:
        if self._reading.log.read + self._reading.log.skipped > MAX_RECORDS:
            raise EnoughRead

    def is_known(self, column: str) -> bool:
        return self._by_position and column == "#1"

    def read_table(self, table: Table, log: ReadLog, options: ReadOptions) -> bool:
        table = table.without_titles() if table.columns == numbered(len(table.columns)) else table
        rows = [cells_of(row, table, options) for row in islice(table.rows, ROWS_SHOWN)]
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: [row.get(name, "")[:CHARACTERS_SHOWN] for row in rows] for name in names}
        self.found[table.name] = FirstRows(table.format, columns)
        log.count_read()
        return True


def cells_of(row: Row, table: Table, options: ReadOptions) -> dict[str, str]:
    """Flatten a row. A table of JSON records has their nested objects as text."""
    objects = {
        name: parse_literal(cell) or cell
        for name, cell in row.cells.items()
        if table.format == "JSON" and cell.startswith("{")
    }
    return flattened(row.cells | objects, row.line, row.number, options.named).cells
