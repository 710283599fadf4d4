"""Read a command's files, and tell standard error what became of them."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import click

from fieldmark.cli.output import printable
from fieldmark.errors import FieldmarkError
from fieldmark.readers.files import read_file
from fieldmark.readers.labels import cell_text, with_labels
from fieldmark.readers.records import ReadOptions, Record, column_key

SKIPS_SHOWN = 20


class Reading:
    """Reads files in turn. One that cannot be read fails the command, but only at the end."""

    def __init__(self, files: Iterable[Path], options: ReadOptions) -> None:
        self._files = files
        self._options = options
        self._failures: list[str] = []
        self.read = 0
        self.skipped = 0

    def records(self, given: Iterable[Record] = ()) -> Iterator[Record]:
        for record in chain(given, self._from_files()):
            self.read += 1
            yield record
        if not self.read:
            self.check()

    def labelled(self, column: str, label_file: Path | None) -> Iterator[tuple[Record, str]]:
        """The records that have a label. It is an error if none has."""
        records = self.records()
        if label_file:
            records = with_labels(records, label_file, column, self._options.encoding, self.skip)
        key, found = column_key(column), False
        columns: dict[str, None] = {}
        for record in records:
            if label := cell_text(record.fields.get(key)):
                found = True
                yield record, label
            else:
                self.skip(f'{record.place}: no "{column}"')
                columns = columns or dict.fromkeys(record.fields)
        self.check()
        if not found:
            beside = f" (found: {', '.join(columns)[:200]})" if columns else ""
            raise FieldmarkError(
                f'no row has a value in "{column}"{beside}. '
                "Name the column with --label-column, or give ids and labels with --labels"
            )

    def skip(self, reason: str) -> None:
        self.skipped += 1
        if self.skipped <= SKIPS_SHOWN:
            click.echo(f"skipped {printable(reason)}", err=True)
        elif self.skipped == SKIPS_SHOWN + 1:
            click.echo("further skipped lines are only counted", err=True)

    def finish(self, outcome: str) -> None:
        click.echo(f"{self.read:,} read, {self.skipped:,} skipped, {outcome}", err=True)
        self.check()

    def check(self) -> None:
        if self._failures:
            raise FieldmarkError("\n".join(self._failures))

    def _from_files(self) -> Iterator[Record]:
        for path in self._files:
            try:
                yield from read_file(path, self._options, self.skip)
            except FieldmarkError as error:
                self._failures.append(str(error))
