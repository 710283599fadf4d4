"""Accounts that `classify` looks up by their handles."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click

from fieldmark.cli import options
from fieldmark.cli.connection import SECRET_FILE, read_tokens
from fieldmark.cli.reading import ShownReading, say
from fieldmark.errors import FieldmarkError
from fieldmark.lookup.errors import BadHandle, LookupFailed, NoSuchAccount, RateLimited
from fieldmark.lookup.handles import parse_handle
from fieldmark.readers.records import Record
from fieldmark.readers.sources import opened, text_chunks
from fieldmark.readers.tables.table import checked_lines

X_TOKEN_VARIABLE = "FIELDMARK_X_TOKEN"
MAX_WAIT_SECONDS = 16 * 60  # Seconds. X's limits reset every quarter of an hour.
HEADINGS = ("handle", "handles", "username", "screen_name")

x_token_option = click.option(
    "--x-token-file",
    type=SECRET_FILE,
    help=f"Your bearer token for X's API, which charges for lookups. Or set {X_TOKEN_VARIABLE}.",
)


def handle_options(command: Callable[..., None]) -> Callable[..., None]:
    list_option = click.option(
        "--handles",
        "handle_file",
        type=options.INPUT_FILE,
        help="Look up each handle in this list.",
    )
    return list_option(x_token_option(command))


def x_token(path: Path | None) -> str | None:
    return next(iter(read_tokens(path, X_TOKEN_VARIABLE)), None)


def split_sources(
    sources: Sequence[str], handle_file: Path | None, encoding: str
) -> tuple[list[Path], list[str]]:
    """A mistyped `data.csv` looks like a Bluesky handle, so a handle needs more to show it."""
    files, handles = [], []
    for source in sources:
        if ("@" in source or source.endswith(".bsky.social")) and is_handle(source):
            handles.append(source)
        else:
            files.append(Path(str(options.INPUT_FILE.convert(source, None, None))))
    if handle_file:
        with opened(handle_file) as file:
            lines = checked_lines(text_chunks(file, encoding), str(handle_file))
            listed = [text for line in lines if (text := line.strip(' \t\r\n,;"'))]
        handles += listed[1:] if listed and listed[0].casefold() in HEADINGS else listed
        if not handles:
            raise FieldmarkError(f"no handles in {handle_file}: expected one per line")
    return files, list(dict.fromkeys(handles))


def is_handle(source: str) -> bool:
    try:
        return parse_handle(source) is not None and not Path(source).exists()
    except BadHandle:
        return False


def look_up(
    handles: Sequence[str], token_file: Path | None, reading: ShownReading
) -> Iterator[Record]:
    """A handle that names no account is skipped. Other failures fail the command, at its end."""
    if not handles:
        return
    from fieldmark.lookup.networks import Lookups

    lookups = Lookups(x_token=x_token(token_file))
    for handle in handles:
        try:
            try:
                account, notes = asyncio.run(lookups.find(handle))
            except RateLimited as limit:
                if limit.seconds > MAX_WAIT_SECONDS:
                    raise
                say(f"{limit}; waiting")
                time.sleep(limit.seconds + 1)
                account, notes = asyncio.run(lookups.find(handle))
        except LookupFailed as error:
            reading.log.skip(f"{handle}: {error}")
            if not isinstance(error, NoSuchAccount | BadHandle):
                reading.failures[:] = ["some handles could not be looked up"]
            continue
        for note in notes:
            reading.log.note(f"{handle}: {note}")
        reading.log.read += 1
        reading.accounts += 1
        yield Record(handle, account, {})
    if not reading.accounts:
        reading.failures[:] = ["no handle could be looked up"]
