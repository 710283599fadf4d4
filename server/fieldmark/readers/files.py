"""Detect the format of a file or folder, and pass it to that format's reader."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Protocol

from fieldmark.errors import FieldmarkError
from fieldmark.readers.formats import activitypub, pan, x_archive
from fieldmark.readers.formats.twitter_v1 import TWITTER
from fieldmark.readers.formats.values import Json
from fieldmark.readers.gathering.observations import Observation
from fieldmark.readers.json.reader import JsonReader, ReadItems
from fieldmark.readers.records import ReadLog, ReadOptions, column_key, text_record
from fieldmark.readers.sources import (
    PICTURE_ENDINGS,
    READ_ERRORS,
    STANDARD_INPUT,
    ZIP_MAGIC,
    Location,
    endings_of,
    entries_of,
    folder_of,
    name_of,
    opened,
    seekable,
    starts_with,
    text_chunks,
)
from fieldmark.readers.tables import columns
from fieldmark.readers.tables.row_reader import NotAccounts, read_table
from fieldmark.readers.tables.table import (
    HEADER_SEARCH_LINES,
    Table,
    checked_lines,
    find_header,
    is_likely_header,
    text_table,
)
from fieldmark.readers.tables.workbooks import workbook_tables

JSON_START = re.compile(r"""[\s\[\x1e]*\{\s*(["'“}]|u'|$)""")
XML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|author)")
UNSUPPORTED_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file; save it as xlsx or CSV",
    b"PAR1": "Parquet; read it with pandas, and pass the DataFrame to fieldmark.classify_frame",
}
NOT_DATA = {*PICTURE_ENDINGS, ".md", ".pdf", ".html", ".py", ".r", ".ipynb", ".mp4", ".log"}
MAX_DEPTH = 16  # Of nested folders and zips. Symbolic links can form a loop.
EXPECTED = (
    'one JSON account per line, such as {"screen_name": "oakstreetbakes"}; JSON from X, Bluesky, '
    "Mastodon, Zeeschuimer or snscrape; an X archive; a table with a column such as "
    '"username", "text" or the --text-column; a .txt of texts, one per line; or PAN XML'
)


class TableReader(Protocol):
    """A command's reader for tables that hold something other than accounts."""

    expected: str

    def is_known(self, column: str) -> bool: ...

    def read_table(self, table: Table, log: ReadLog, options: ReadOptions) -> bool:
        """Returns False, having read nothing, if the table is of another kind."""


@dataclass
class FileReader:
    """Reads one input path: a file, a folder or an archive."""

    scope: str  # Short ids are unique only within one scope.
    options: ReadOptions
    log: ReadLog
    table_reader: TableReader | None = None
    unread: list[str] = field(default_factory=list)  # Gains each file that is cut off or damaged.

    def read(self, location: Location, depth: int = 0, texts: bool = True) -> ReadItems:
        """Raises FieldmarkError if it holds no record. `texts` allows a file of plain texts."""
        name, before = name_of(location), self.log.read
        if depth > MAX_DEPTH:
            raise FieldmarkError(f"{name} is nested too deeply")
        try:
            if location != STANDARD_INPUT and location.is_dir():
                yield from self._folder(location, depth)
            else:
                with opened(location) as file:
                    yield from self._file(file, location, depth, texts)
        except READ_ERRORS as error:
            self.unread.append(name)
            if self.log.read == before:
                raise FieldmarkError(f"cannot read {name}: {error}") from error
            self.log.skip(f"the rest of {name}: {error}")
        if self.log.read == before:
            raise self.no_data_error(name)

    def no_data_error(self, name: str, detail: str = "") -> FieldmarkError:
        if self.table_reader:
            return FieldmarkError(
                f"nothing to read in {name}{detail}: expected {self.table_reader.expected}"
            )
        return FieldmarkError(f"no accounts in {name}{detail}: expected {EXPECTED}")

    def _folder(self, folder: Location, depth: int) -> ReadItems:
        entries = list(filter(self._is_data, entries_of(folder)))
        if data := x_archive.data_folder(folder):
            yield from self._archive(data)
            return
        if (actor := folder / "actor.json").is_file() and (folder / "outbox.json").is_file():
            entries = [each for each in entries if each.name not in activitypub.NOT_POSTS]
            with opened(actor) as file:
                convert = partial(activitypub.actor_observations, archive=folder)
                yield from self._json(actor).read(text_chunks(file, "utf-8"), convert)
        if authors := [entry for entry in entries if entry.name.endswith(".xml")]:
            for author, labels in pan.in_truth_order(folder, authors, self.log):
                with opened(author) as file:
                    yield from self._author(file, author, labels)
            entries = [each for each in entries if endings_of(each).isdisjoint((".xml", ".txt"))]
        # Beside other files, a .txt that is not JSON or a table is a note.
        texts = all(".txt" in endings_of(entry) for entry in entries)
        for entry in entries:
            try:
                yield from self.read(entry, depth + 1, texts)
            except FieldmarkError as error:
                if len(entries) == 1 and not authors:
                    raise
                self.log.skip(str(error).partition(": expected")[0])

    def _is_data(self, entry: Location) -> bool:
        is_output = isinstance(entry, Path) and entry.resolve() == self.options.output
        is_hidden = entry.name.startswith((".", "__MACOSX", "~$"))
        is_note = entry.name.casefold().startswith(("readme", "license"))
        if is_output or is_hidden or is_note or Path(entry.name).suffix.lower() in NOT_DATA:
            return False
        if entry.is_dir():  # Skip a folder of nothing but pictures and the like.
            return not all(endings_of(each) & NOT_DATA for each in entry.iterdir())
        return entry.is_file()

    def _file(
        self, file: io.BufferedReader, location: Location, depth: int, texts: bool
    ) -> ReadItems:
        name, start = name_of(location), file.peek(512)
        for magic, kind in UNSUPPORTED_FORMATS.items():
            if starts_with(file, magic):
                raise FieldmarkError(f"{name} is {kind}")
        if start[257:262] == b"ustar":
            raise FieldmarkError(f"{name} is a tar archive; unpack it, and give the folder")
        if starts_with(file, ZIP_MAGIC):
            with seekable(file) as whole:
                yield from self._zip(whole, location, depth)
        elif XML_START.match(start):
            yield from self._author(file, location, {})
        elif start.lstrip(b"\xef\xbb\xbf").startswith(b"window.YTD."):
            data = x_archive.data_folder(folder_of(location))
            yield from self._archive(data, only=(location, file))
        else:
            yield from self._text(text_chunks(file, self.options.encoding), location, texts)

    def _zip(self, file: IO[bytes], location: Location, depth: int) -> ReadItems:
        try:
            archive = zipfile.ZipFile(file)
        except (ValueError, NotImplementedError) as error:
            raise zipfile.BadZipFile(error) from None
        archive.filename = name_of(location)
        if "xl/workbook.xml" in archive.namelist():
            for table in workbook_tables(file, archive.filename, self._is_known, self.log):
                try:
                    yield from self._table(table, location)
                except NotAccounts as error:  # Such as a sheet of notes.
                    self.log.note(str(error))
        else:
            yield from self._folder(zipfile.Path(archive), depth)

    def _text(self, pieces: Iterator[str], location: Location, texts: bool) -> ReadItems:
        name, endings = name_of(location), endings_of(location)
        head: list[str] = []
        for piece in islice(pieces, HEADER_SEARCH_LINES):
            head.append(piece)
            if JSON_START.match(piece) and (len(head) == 1 or not {".csv", ".tsv"} & endings):
                yield from self._json(location).read(chain(head, pieces))
                return
        everything = chain(head, pieces)
        # Only the first line can make a .txt a table: a later text may hold the word "text".
        header = find_header(head[:1], self._is_known)
        is_table = header is not None and is_likely_header(
            header, self._is_known, self.options.text_column
        )
        if not is_table and (location == STANDARD_INPUT or ".txt" in endings):
            for number, line in enumerate(checked_lines(everything, name) if texts else (), 1):
                if text := line.strip():
                    self.log.count_read()
                    yield name, text_record(f"{name}:{number}", text, str(number), {})
        elif table := text_table(everything, name, self._is_known, self.log):
            yield from self._table(table, location)
        elif first := "".join(head).strip().partition("\n")[0][:100]:
            lacks = "" if self.table_reader else f'has no "{self.options.text_column}" column and '
            raise self.no_data_error(name, f", which {lacks}starts {first!r}")

    def _table(self, table: Table, location: Location) -> ReadItems:
        if self.table_reader and self.table_reader.read_table(table, self.log, self.options):
            return
        try:
            for found in read_table(table, self.scope, folder_of(location), self.options, self.log):
                self.log.count_read()
                yield found
        except NotAccounts as error:
            if not self.table_reader:
                raise
            detail = f", which has {', '.join(filter(None, table.columns))[:200]}"
            raise NotAccounts(str(self.no_data_error(table.name, detail))) from error

    def _author(self, file: IO[bytes], location: Location, labels: dict[str, str]) -> ReadItems:
        try:
            record = pan.read_author(file, location, labels)
        except ValueError as error:
            self.log.skip(f"{name_of(location)}: {error}")
        else:
            self.log.count_read()
            yield record.place, record

    def _archive(
        self, data: Location | None, only: tuple[Location, IO[bytes]] | None = None
    ) -> ReadItems:
        def read_part(part: Location) -> Iterator[Json]:
            with opened(part) as file:
                yield from (
                    each for _, each in self._json(part).objects(text_chunks(file, "utf-8"))
                )

        try:
            owner = x_archive.owner_of(data, read_part)
        except ValueError as error:
            raise FieldmarkError(f"the profile in {data} is damaged: {error}") from None
        convert = partial(x_archive.post_observations, owner, x_archive.notes_of(data, read_part))
        if only:
            yield from self._json(only[0]).read(text_chunks(only[1], "utf-8"), convert)
        elif data:
            self.log.count_read()
            yield name_of(data), Observation(TWITTER, owner)
            for part in entries_of(data):
                if x_archive.POSTS_FILE.fullmatch(part.name):
                    with opened(part) as file:
                        yield from self._json(part).read(text_chunks(file, "utf-8"), convert)

    def _json(self, location: Location) -> JsonReader:
        return JsonReader(location, self.scope, self.options, self.log)

    def _is_known(self, column: str) -> bool:
        is_own = self.table_reader is not None and self.table_reader.is_known(column)
        return is_own or columns.is_known(column) or column == column_key(self.options.text_column)
