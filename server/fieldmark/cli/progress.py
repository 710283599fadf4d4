"""What a command tells standard error about its input."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from fieldmark.cli.output import printable
from fieldmark.errors import FieldmarkError
from fieldmark.readers.account_lines import Record, read_accounts

SKIPS_SHOWN = 20


class Reading:
    """Reads files in turn. One that gives nothing fails the command, but only at the end."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._files = files
        self._failures: list[str] = []
        self.read = 0
        self.skipped = 0

    def records(self) -> Iterator[Record]:
        for path in self._files:
            try:
                for record in read_accounts(path, self.skip):
                    self.read += 1
                    yield record
            except FieldmarkError as error:
                self._failures.append(str(error))
        if not self.read:
            self._fail()

    def skip(self, reason: str) -> None:
        self.skipped += 1
        if self.skipped <= SKIPS_SHOWN:
            click.echo(f"skipped {printable(reason)}", err=True)
        elif self.skipped == SKIPS_SHOWN + 1:
            click.echo("further skipped lines are only counted", err=True)

    def finish(self, outcome: str) -> None:
        click.echo(f"{self.read:,} accounts read, {self.skipped:,} skipped, {outcome}", err=True)
        if self._failures:
            self._fail()

    def _fail(self) -> None:
        raise FieldmarkError("\n".join(self._failures))
