"""The events in standard input, a named pipe or a file."""

import io
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from zlib import crc32

from fieldmark.errors import FieldmarkError
from fieldmark.readers.files import JSON_START, XML_START, FileReader
from fieldmark.readers.foreign import foreign_kind
from fieldmark.readers.live.events import Event, EventReader
from fieldmark.readers.live.framing import Lines, Skip, json_texts, table_cells, whole_lines
from fieldmark.readers.records import check_text, text_record
from fieldmark.readers.rows.reader import rows_of
from fieldmark.readers.sources import READ_ERRORS, ZIP_MAGIC, name_of, opened, text_chunks
from fieldmark.readers.tables import stores
from fieldmark.readers.tables.header import HEADER_SEARCH_LINES, Header, find_header
from fieldmark.readers.tables.table import table_under


class PipeReader(FileReader):
    def events(self, path: Path) -> Iterator[Event]:
        try:
            with opened(path) as file:
                if holds_lines(file):
                    pieces = text_chunks(file, self.options.encoding)
                    yield from self._events(whole_lines(pieces, self._skipper(path)), path)
                else:
                    for number, (place, item) in enumerate(self._file(file, path, 0, True), 1):
                        yield Event(position_of(number, repr(item)), place, [item])
        except READ_ERRORS as error:
            raise FieldmarkError(f"cannot read {name_of(path)}: {error}") from error

    def _events(self, lines: Lines, path: Path) -> Iterator[Event]:
        """Lines are texts until one starts JSON or, near the top, is a table's header."""
        for number, line in lines:
            if JSON_START.match(line) or line.strip() in ("[", "[]"):
                reader = EventReader(self._origin(path, "JSON"))
                for first, text in json_texts(chain([(number, line)], lines)):
                    yield reader.of_value(position_of(first, text), first, text)
            elif number <= HEADER_SEARCH_LINES and (header := self._header(number, line)):
                below = lines if header.line else chain([(number, line)], lines)
                yield from self._rows(header._replace(line=0), below, path)
            elif line.strip():
                yield self._lone_text(number, line.strip(), f"{name_of(path)}:{number}")

    def _header(self, number: int, line: str) -> Header | None:
        """Below the first line, one known column may be a word in a text."""
        header = find_header([line], self._is_known) if self._starts_table([line]) else None
        is_sure = header and (number == 1 or sum(map(self._is_known, header.columns)) > 1)
        return header if is_sure or (header and not header.line) else None

    def _rows(self, header: Header, lines: Lines, path: Path) -> Iterator[Event]:
        kind, named = "TSV" if header.delimiter == "\t" else "CSV", self.options.named
        cells = table_cells(lines, header.delimiter, len(header.columns), self._skipper(path))
        table = table_under(header, cells, name_of(path), kind, self.log).with_positions(named)
        for name, column in self.options.given.items():
            if column and not {column, column.partition(".")[0]} & set(table.columns):
                found = ", ".join(table.columns)[:300]
                raise FieldmarkError(f'there is no "{column}" column for {name}; found: {found}')
        reader = EventReader(self._origin(path, kind))
        for row in rows_of(table, named):
            yield reader.of_row(position_of(row.line, "".join(row.cells.values())), row)

    def _lone_text(self, number: int, text: str, place: str) -> Event:
        position = position_of(number, text)
        try:
            check_text(text)
        except ValueError as error:
            return Event(position, place, [], [str(error)])
        self.log.count_read()
        return Event(position, place, [text_record(place, text, str(number), {})])

    def _skipper(self, path: Path) -> Skip:
        return lambda line, cause: self.log.skip(f"{name_of(path)}:{line}: {cause}")


def holds_lines(file: io.BufferedReader) -> bool:
    """If not, its format can only be read whole."""
    start = file.peek(512)
    return not (
        start.startswith((*ZIP_MAGIC, stores.SQLITE_MAGIC))
        or stores.arrow_format(file)
        or foreign_kind(start)
        or XML_START.match(start)
        or start.lstrip(b"\xef\xbb\xbf").startswith(b"window.YTD.")
    )


def position_of(number: int, content: str) -> str:
    """With a checksum, since each run numbers its lines from 1."""
    return f"{number}-{crc32(content.encode(errors='backslashreplace')):08x}"
