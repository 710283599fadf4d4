"""Read a command's files, and tell standard error how that goes."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from fieldmark.output.rows import printable
from fieldmark.readers.files import TableReader
from fieldmark.readers.reading import Reading
from fieldmark.readers.records import ReadOptions, Record

FIRST_PROGRESS, SLOWEST_PROGRESS = 5, 60  # Seconds between lines, which grow from one to the other.


def say(message: str) -> None:
    click.echo(printable(message), err=True)


def known_encoding(_context: click.Context, _option: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding") from None
    return name


OPTIONS = {
    "encoding": click.option(
        "--encoding", default="utf-8", callback=known_encoding, help="The encoding of the input."
    ),
    "date_order": click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"]),
        help="Whether a table's 01/02/2024 has the day or the month first.",
    ),
    "text_column": click.option(
        "--text-column", default="text", metavar="NAME", help="The column or field with texts."
    ),
    "per": click.option(
        "--per",
        type=click.Choice(["author", "row"]),
        help="What one account is, in a table of posts. By default an author; but a row, when the "
        "rows carry the labels.",
    ),
    "avatars": click.option(
        "--avatars",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        metavar="DIR",
        help="A folder of pictures, each named for an account's id or screen name.",
    ),
}
FOR_POSTS = ("encoding", "date_order", "text_column")


def input_options(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds these options, or all, and passes them to the command as `read_options`."""
    names = names or tuple(OPTIONS)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_options(**given: Any) -> None:
            chosen = {name: value for name in names if (value := given.pop(name))}
            if "label_file" in given and not given["label_file"]:
                chosen.setdefault("per", "row")
            if output := given.get("output"):
                chosen["output"] = output.resolve()
            command(read_options=ReadOptions(**chosen), **given)

        for name in reversed(names):
            OPTIONS[name](with_options)
        return with_options

    return decorate


class ShownReading(Reading):
    def __init__(
        self, files: Iterable[Path], options: ReadOptions, table_reader: TableReader | None = None
    ) -> None:
        super().__init__(files, options, say, table_reader)
        self.accounts = 0

    def records(self) -> Iterator[Record]:
        def describe() -> str:
            done = f", {self.accounts:,} accounts done" if self.accounts else ""
            return f"so far {self.log.read:,} read{done}"

        with progress(describe):
            for record in super().records():
                self.accounts += 1
                yield record

    def finish(self, outcome: str) -> None:
        say(f"{self.log.read:,} read, {self.log.skipped:,} skipped, {outcome}")
        self.check()


@contextmanager
def progress(describe: Callable[[], str]) -> Iterator[None]:
    """Whole lines, which read as well in a log, or between results, as in a terminal."""
    done = threading.Event()

    def report() -> None:
        wait: float = FIRST_PROGRESS
        while not done.wait(wait):
            say(describe())
            wait = min(1.2 * wait, SLOWEST_PROGRESS)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()
