"""Read a command's files into accounts."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from fieldmark.errors import FieldmarkError
from fieldmark.readers.files import FileReader, TableReader
from fieldmark.readers.gathering.authors import Authors
from fieldmark.readers.gathering.avatars import Avatars
from fieldmark.readers.labels.lookup import with_labels
from fieldmark.readers.records import ReadLog, ReadOptions, Record, column_key
from fieldmark.readers.sources import name_of
from fieldmark.readers.tables.cells import cell_text
from fieldmark.readers.tables.columns import may_hold_flag


class Reading:
    """Reads files in turn. One that cannot be read fails `check`, once the others are done."""

    def __init__(
        self,
        files: Iterable[Path],
        options: ReadOptions,
        warn: Callable[[str], None],
        table_reader: TableReader | None = None,
    ) -> None:
        self.log = ReadLog(warn)
        self._files = files
        self._options = options
        self._table_reader = table_reader
        self.failures: list[str] = []

    def records(self) -> Iterator[Record]:
        """Whole accounts come as they are read. Authors come last, once their posts are all in."""
        avatars = self._options.avatars and Avatars(self._options.avatars, self.log)
        found, given = False, self.log.read  # Such as texts from the command line.
        for record in self._records():
            found = True
            if avatars and not record.is_text:
                avatars.attach(record)
            yield record
        if not (found or given or (self._table_reader and self.log.read)):
            self.check()
        if avatars:
            avatars.finish()

    def labelled(
        self, column: str, label_file: Path | None, model: str | None = None
    ) -> Iterator[tuple[Record, str]]:
        """The records that have a label. It is an error if none has.

        `model` is the one that the labels are for, since a sample has a column for each.
        """
        records = self.records()
        if label_file:
            records = with_labels(records, label_file, column, model, self.log)
        key, found = column_key(column), False
        columns: dict[str, None] = {}
        for record in records:
            if label := cell_text(record.fields.get(key)):
                found = True
                if not label_file and may_hold_flag(key, record.fields):
                    record.account.ClearField("declared_bot")  # Or the label would predict itself.
                yield record, label
            else:
                self.log.skip(f'{record.place}: no "{column}"')
                columns = columns or dict.fromkeys(record.fields)
        self.check()
        if not found:
            beside = f" (found: {', '.join(columns)[:200]})" if columns else ""
            raise FieldmarkError(
                f'no row has a value in "{column}"{beside}. '
                "Name the column with --label-column, or give ids and labels with --labels"
            )

    def check(self) -> None:
        if self.failures:
            raise FieldmarkError("\n".join(self.failures))

    def _records(self) -> Iterator[Record]:
        try:
            with closing(Authors()) as authors:
                for number, path in enumerate(self._files):
                    try:
                        yield from self._from_file(path, f"file {number}", authors)
                    except FieldmarkError as error:
                        self.failures.append(str(error))
                yield from authors.records()
        except sqlite3.OperationalError as error:
            raise FieldmarkError(
                f"cannot keep the posts in a temporary file ({error}); set TMPDIR to a larger disk"
            ) from error

    def _from_file(self, path: Path, scope: str, authors: Authors) -> Iterator[Record]:
        reader = FileReader(scope, self._options, self.log, self._table_reader)
        is_empty = True
        for place, found in reader.read(path):
            is_empty = False
            if isinstance(found, Record):
                yield found
            else:
                authors.add(place, found)
        if is_empty and not self._table_reader:  # Such as a stream of nothing but likes.
            raise reader.no_data_error(name_of(path))
