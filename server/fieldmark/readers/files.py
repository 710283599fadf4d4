"""Detect the format of a file or folder, and pass it to that format's reader."""

import re
import zipfile
from codecs import BOM_UTF8
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Protocol

from fieldmark.common.errors import FieldmarkError
from fieldmark.readers.items import (
    ByRecord,
    Lines,
    ReadItems,
    is_decoded,
    text_record,
    without_failures,
)
from fieldmark.readers.log import UNDECODABLE, ReadLog, SkippedLines, Summary
from fieldmark.readers.observations.archives import (
    is_mastodon_archive,
    read_mastodon_owner,
    read_x_archive,
)
from fieldmark.readers.observations.networks import activitypub, pan, x_archive
from fieldmark.readers.observations.networks.detection import Convert
from fieldmark.readers.observations.reader import RecordReader
from fieldmark.readers.observations.rows import names
from fieldmark.readers.observations.rows.field_values import Origin
from fieldmark.readers.observations.rows.reader import NotAccounts, rows_of
from fieldmark.readers.options import ReadOptions, check_named_columns
from fieldmark.readers.records import stores
from fieldmark.readers.records.delimited import text_table
from fieldmark.readers.records.detection import FormatDetector, is_json_line
from fieldmark.readers.records.header import HEADER_SEARCH_LINES
from fieldmark.readers.records.json import Objects, file_objects, json_objects
from fieldmark.readers.records.lines import whole_lines
from fieldmark.readers.records.python_objects import table_of_objects
from fieldmark.readers.records.side_tables import are_results, main_tables
from fieldmark.readers.records.table import Table
from fieldmark.readers.records.workbooks import workbook_tables
from fieldmark.readers.sources.folders import FolderWalk, may_be_note
from fieldmark.readers.sources.foreign import foreign_kind, is_zip
from fieldmark.readers.sources.locations import (
    STANDARD_INPUT,
    Location,
    endings_of,
    folder_of,
    name_of,
)
from fieldmark.readers.sources.source import READ_ERRORS, Source, opened

XML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|author)")
MAX_DEPTH = 16  # Of nested folders and zips.
EXPECTED = (
    'JSON or a table with a field such as "username" or "text"; a .txt of texts, one per line; '
    "or PAN XML. Name other fields as in --column text=NAME, or by position if there is no "
    "header, as in --column screen_name=1 --column text=2"
)


class TableReader(Protocol):
    """A command's reader for tables that hold something other than accounts."""

    expected: str

    def is_known(self, column: str) -> bool: ...

    def read_table(self, table: Table, log: ReadLog, options: ReadOptions) -> bool:
        """Read the table. Returns False, having read nothing, if it is of another kind."""


class NothingToRead(NotAccounts):
    """A table that has no rows, or only Fieldmark's results. Leaving it out loses nothing."""


@dataclass
class FileReader:
    """Reads one input path: a file, a folder or an archive."""

    scope: str  # Short ids are unique only within one scope.
    options: ReadOptions
    log: ReadLog
    table_reader: TableReader | None = None
    unread: list[str] = field(default_factory=list)  # Gains each file that is cut off or damaged.
    limit: int | None = None  # Of the records read from each file.
    failures: list[str] = field(default_factory=list)  # Gains the errors of files in folders.

    def __post_init__(self) -> None:
        self._walk = FolderWalk(self.options, self.log)
        self._is_in_folder = False

    def read(self, location: Location, depth: int = 0, texts: bool = True) -> ReadItems:
        """Each item in the location, with its place."""
        found = self.by_record(location, depth, texts)
        return ((place, item) for place, items in found for item in items)

    def by_record(self, location: Location, depth: int = 0, texts: bool = True) -> ByRecord:
        """Each record's items. It is an error if there is none. `texts` allows plain texts."""
        name, before, skipped = name_of(location), self.log.read, self.log.skipped
        self._is_in_folder = depth > 0
        if depth > MAX_DEPTH:
            raise FieldmarkError(f"{name} is nested too deeply")
        try:
            if location != STANDARD_INPUT and location.is_dir():
                yield from self._folder(location, depth)
            else:
                with opened(location) as source:
                    yield from self._for_file(name).read_source(source, depth, texts)
        except READ_ERRORS as error:
            self.unread.append(name)
            if self.log.read == before:
                raise FieldmarkError(f"cannot read {name}: {error}") from error
            self.log.skip(f"the rest of {name}: {error}")
        if self.log.read == before and self.log.skipped > skipped:
            raise NotAccounts(f"no accounts in {name}: all that it holds was skipped")
        # An inner folder may well hold no data, as when it has only an earlier report.
        if self.log.read == before and not (depth and location.is_dir()):
            raise self.no_data_error(name)

    def _for_file(self, name: str) -> "FileReader":
        if (options := self.options.for_file(name)) is self.options:
            return self
        reader = copy(self)
        reader.options = options
        return reader

    def no_data_error(self, name: str, detail: str = "") -> FieldmarkError:
        if self.table_reader:
            return NotAccounts(
                f"nothing to read in {name}{detail}: expected {self.table_reader.expected}"
            )
        return NotAccounts(f"no accounts in {name}{detail}: expected {EXPECTED}")

    def read_source(self, source: Source, depth: int = 0, texts: bool = True) -> ByRecord:
        """Each record's items, in whatever format the source's first bytes show."""
        start = source.start
        if is_zip(start):
            with source.on_disk() as file:
                yield from self._zip(file, source, depth)
        elif kind := stores.arrow_format(start):
            with source.on_disk() as file:
                yield from self._arrow(file, source, kind)
        elif start.startswith(stores.SQLITE_MAGIC):
            with (
                source.on_disk() as file,
                stores.sqlite_tables(Path(file.name), source.name) as tables,
            ):
                yield from self._tables(tables, source)
        elif kind := foreign_kind(start):
            raise NotAccounts(f"{source.name} is {kind}")
        elif XML_START.match(start):
            yield from self._author(source, {})
        elif start.lstrip(BOM_UTF8).startswith(b"window.YTD."):
            data = x_archive.data_folder(folder_of(source.location))
            yield from read_x_archive(data, self._json, self.log, only=source)
        else:
            yield from self._text(source, texts)

    def _folder(self, folder: Location, depth: int) -> ByRecord:
        entries = self._walk.data_in(folder)
        if data := x_archive.data_folder(folder):
            yield from read_x_archive(data, self._json, self.log)
            return
        if is_mastodon_archive(folder):
            entries = [each for each in entries if each.name not in activitypub.NOT_POSTS]
            yield from read_mastodon_owner(folder, self._json, self.log)
        if authors := [entry for entry in entries if entry.name.endswith(".xml")]:
            for author, labels in pan.in_truth_order(folder, authors, self.log):
                with opened(author) as source:
                    yield from self._author(source, labels)
            entries = [each for each in entries if endings_of(each).isdisjoint((".xml", ".txt"))]
        # Beside other files, a .txt that is not JSON or a table is a note.
        texts = all(".txt" in endings_of(entry) for entry in entries)
        for entry in entries:
            try:
                yield from self.by_record(entry, depth + 1, texts)
            except FieldmarkError as error:
                self.log.failed_files.append(name_of(entry))
                if len(entries) == 1 and not authors:
                    raise
                is_empty = isinstance(error, NothingToRead)
                if is_empty or (isinstance(error, NotAccounts) and may_be_note(entry)):
                    self.log.pass_over(name_of(entry), str(error).partition(": expected")[0])
                else:
                    self.failures.append(str(error))

    def _zip(self, file: IO[bytes], source: Source, depth: int) -> ByRecord:
        try:
            archive = zipfile.ZipFile(file)
        except (ValueError, NotImplementedError) as error:
            raise zipfile.BadZipFile(error) from None
        archive.filename = source.name
        if "xl/workbook.xml" in archive.namelist():
            is_known = partial(self._is_known, named=self.options.named_in(source.name))
            tables = list(workbook_tables(file, source.name, is_known, self.log))
            return self._tables(tables, source)
        return self._folder(zipfile.Path(archive), depth)

    def _arrow(self, file: IO[bytes], source: Source, kind: str) -> ByRecord:
        is_nested, columns, rows = stores.arrow_rows(file, kind, source.name)
        if is_nested:
            reader = self._reader(source, f"nested {kind}")
            return self._good(reader.read_objects(map(stores.without_nulls, rows)))
        table = stores.table_of_values(source.name, kind, columns, map(dict.values, rows))
        return self._table(table, source)

    def _text(self, source: Source, may_be_texts: bool) -> ByRecord:
        name, skip = source.name, SkippedLines(source.name, self.log)
        text_column = self.options.given.get("text", "text")
        detector = FormatDetector(source, self._is_known, text_column, skip, self.options.encoding)
        texts = self._plain_texts(source, detector.plain_texts(may_be_texts), skip)
        yield from islice(texts, self.limit)
        if detector.format == "JSON":
            yield from self._json(source, file_objects(detector.lines, name, self.log))
        elif detector.format == "table":
            if not (table := text_table(detector.lines, self._is_known, skip)):
                raise self._no_table_error(name, "".join(line for _, line in detector.top))
            if source.is_live:  # A feed may never end, so it is checked now.
                check_named_columns(self.options, table.with_positions(self.options.named).columns)
            yield from self._table(table, source)
        if skip.first_undecodable and not source.is_live:
            # Most likely the encoding is another, and then the rows without accents are biased.
            raise FieldmarkError(f"{name}:{skip.first_undecodable}: {UNDECODABLE}")

    def _plain_texts(self, source: Source, lines: Lines, skip: SkippedLines) -> ByRecord:
        """A text for each line, with the line's number as its id. A line of JSON is a record."""
        reader = self._reader(source, "JSON")
        for number, line in whole_lines(lines, skip):
            if is_json_line(text := line.strip()):
                yield from self._good(reader.read(json_objects([(number, line)], skip)))
            elif not is_decoded(text):
                skip(number, UNDECODABLE)
            elif text:
                self.log.count_read()
                place = f"{source.name}:{number}"
                yield place, [text_record(place, text, str(number), {})]

    def _no_table_error(self, name: str, top: str) -> FieldmarkError:
        lacks = "" if self.table_reader else f'has no "{self.options.text_column}" column and '
        first = top.strip().partition("\n")[0][:100]
        return self.no_data_error(name, f", which {lacks}starts {first!r}" * bool(first))

    def _json(self, source: Source, objects: Objects, convert: Convert | None = None) -> ByRecord:
        if self.table_reader and not convert:
            head = list(islice(objects, HEADER_SEARCH_LINES))
            objects = chain(head, objects)
            table = table_of_objects(source.name, head, objects)
            if self.table_reader.read_table(table, self.log, self.options):
                return iter(())
        return self._good(self._reader(source, "JSON", convert=convert).read(objects))

    def _tables(self, tables: list[Table], source: Source) -> ByRecord:
        reads_all = self.table_reader is not None and self.table_reader.is_known("#1")
        is_named = self.options.named_in(source.name).__contains__
        for table in (
            tables if reads_all else main_tables(tables, self._is_known, is_named, self.log)
        ):
            try:
                yield from self._for_file(table.name)._table(table, source)
            except NotAccounts as error:  # Such as a sheet of notes.
                self.log.note(str(error))

    def _table(self, table: Table, source: Source) -> ByRecord:
        if self._is_in_folder and are_results(table.columns):  # They may have been renamed.
            raise NothingToRead(f"{table.name}: it holds Fieldmark's results")
        skipped, table = self.log.skipped, table.with_header(self.options.has_header)
        first = list(islice(table.rows, 1))
        if not first and self.log.skipped == skipped:
            raise NothingToRead(f"nothing to read in {table.name}: it has a header but no rows")
        table = table._replace(rows=chain(first, table.rows)).with_positions(self.options.named)
        if self.table_reader and self.table_reader.read_table(table, self.log, self.options):
            return
        reader = self._reader(source, table.format, table.name)
        try:
            yield from self._good(reader.read(rows_of(table, self.options.named)))
        except NotAccounts as error:
            if not self.table_reader:
                raise
            detail = f", which has {', '.join(filter(None, table.columns))[:200]}"
            raise NotAccounts(str(self.no_data_error(table.name, detail))) from error

    def _author(self, source: Source, labels: dict[str, str]) -> ByRecord:
        try:
            record = pan.read_author(source, labels)
        except ValueError as error:
            self.log.skip(f"{source.name}: {error}")
        else:
            self.log.count_read()
            self.log.show(Summary(name_of(folder_of(source.location)), "PAN XML"))
            yield record.place, [record]

    def _reader(
        self, source: Source, kind: str, name: str = "", convert: Convert | None = None
    ) -> RecordReader:
        folder = Path() if source.is_pipe else folder_of(source.location)
        origin = Origin(name or source.name, kind, self.scope, folder, self.options, self.log)
        return RecordReader(origin, not source.is_live, convert)

    def _good(self, found: ByRecord) -> ByRecord:
        return islice(without_failures(found, self.log), self.limit)

    def _is_known(self, column: str, named: Collection[str] = ()) -> bool:
        is_own = self.table_reader is not None and self.table_reader.is_known(column)
        is_named = not column.isdecimal() and column.removeprefix("#") in (
            named or self.options.named
        )
        return is_own or is_named or names.is_known(column)
