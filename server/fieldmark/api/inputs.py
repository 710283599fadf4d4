"""What the API's functions read: files, dicts and `Account` messages."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from fieldmark.errors import InvalidInput, InvalidOption, check_choice
from fieldmark.readers.reading import Reading
from fieldmark.readers.records import ReadOptions
from fieldmark_client import Account
from fieldmark_client.messages import AccountLike

FilePath = str | PathLike[str]
Source = FilePath | Iterable[FilePath] | AccountLike | Iterable[AccountLike] | Reading

logger = logging.getLogger("fieldmark")


def read(*paths: FilePath, **options: Any) -> Iterator[Account]:
    """The accounts in these files or folders. `options` are those of `open_input`."""
    reading = open_input(paths, **options)
    yield from (record.account for record in reading.records())
    reading.finish()


def open_input(
    source: Source,
    warn: Callable[[str], None] = logger.warning,
    keep_going: bool = False,
    **options: Any,
) -> Reading:
    """A source with its reading options, which any of the API's functions takes as its source.

    `options` are `encoding`, `date_order`, `text_column`, `per`, `avatars` and `local_pictures`.
    `warn` is given each warning, such as for a skipped record. With `keep_going`, a file that
    cannot be read raises only from the reading's `check`.
    """
    if isinstance(source, Reading):
        if options:
            raise InvalidOption(f"give {min(options)} to open_input, which made this source")
        return source
    return Reading(items_of(source), read_options(**options), warn, keep_going)


def items_of(source: Any) -> Iterable[Any]:
    """A string among dicts is bad data, and must not open a file."""
    if hasattr(source, "itertuples"):
        raise InvalidInput('give a DataFrame to classify_frame, or pass its to_dict("records")')
    items: Iterable[Any] = (
        [source] if isinstance(source, str | PathLike | Mapping | Account) else source
    )
    if isinstance(items, list | tuple) and all(isinstance(item, str | PathLike) for item in items):
        return list(map(Path, items))
    return items


def read_options(avatars: FilePath | None = None, **given: Any) -> ReadOptions:
    options = ReadOptions(avatars=optional_path(avatars), **given)
    check_choice("--per", options.per, (None, "author", "row"))
    check_choice("--date-order", options.date_order, (None, "dmy", "mdy"))
    try:
        "".encode(options.encoding)
    except LookupError:
        raise InvalidOption(f"{options.encoding!r} is not an encoding") from None
    return options


def optional_path(path: FilePath | None) -> Path | None:
    return Path(path) if path else None


def as_tuple(names: Iterable[str] | str) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
