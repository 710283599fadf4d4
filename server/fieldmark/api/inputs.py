"""What the API's functions read: files, DataFrames, dicts and `Account` messages."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from math import inf
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from fieldmark.common.errors import InvalidInput, InvalidOption, check_choice
from fieldmark.feeds.profiles import is_feed_state
from fieldmark.output.record import is_own_output
from fieldmark.readers.frames import Frame
from fieldmark.readers.observations.diffusion_tables import CascadeTables, HashtagTables
from fieldmark.readers.observations.rows.names import is_field
from fieldmark.readers.options import ReadOptions
from fieldmark.readers.reading import Reading
from fieldmark_client import Account
from fieldmark_client.messages import AccountLike

FilePath = str | PathLike[str]
Names = Sequence[str] | str | None
Source = FilePath | Iterable[FilePath] | AccountLike | Iterable[AccountLike] | Reading

FIELDS = (
    "user_id, screen_name, name, description, followers, following, post_count, joined, avatar, "
    "text, post_id, posted_at, reshare_of or is_reshare"
)

logger = logging.getLogger("fieldmark")


def read(*paths: Any, **options: Any) -> Iterator[Account]:
    """The accounts in these paths, or in one source. `options` are those of `open_input`."""
    reading = open_input(paths[0] if len(paths) == 1 else paths, **options)
    yield from (record.account for record in reading.records())
    reading.finish()


def open_input(
    source: Source,
    warn: Callable[[str], None] = logger.warning,
    keep_going: bool = False,
    **options: Any,
) -> Reading:
    """A source with its reading options, which any of the API's functions takes as its source.

    `options` are `encoding`, `date_order`, `columns`, `text_column`, `per`, `avatars` and
    `local_pictures`.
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
        return Frame(source)
    items: Iterable[Any] = (
        [source] if isinstance(source, str | PathLike | Mapping | Account) else source
    )
    if isinstance(items, list | tuple) and all(isinstance(item, str | PathLike) for item in items):
        if "" in items:  # As a `Path`, it would be the working directory.
            raise InvalidInput("a path is empty")
        return list(map(Path, items))
    if not isinstance(items, Iterable) or isinstance(items, bytes):
        raise InvalidInput(f"expected paths, dicts or Account messages, not {type(items).__name__}")
    return items


def read_options(avatars: FilePath | None = None, columns: Any = None, **given: Any) -> ReadOptions:
    if unknown := given.keys() - {field.name for field in fields(ReadOptions)}:
        raise InvalidOption(f"there is no option {min(unknown)!r}")
    options = ReadOptions(
        avatars=optional_path(avatars),
        columns=checked_columns(columns),
        is_earlier_output=is_own_file,
        **given,
    )
    check_choice("--per", options.per, (None, "author", "row"))
    check_choice("--date-order", options.date_order, (None, "dmy", "mdy", "ymd"))
    try:
        "".encode(options.encoding)
    except LookupError:
        raise InvalidOption(f"{options.encoding!r} is not an encoding") from None
    for own in options.by_file.values():
        read_options(**own)
    return options


def is_own_file(path: Path) -> bool:
    return is_own_output(path) or is_feed_state(path)


def checked_columns(columns: Any) -> dict[str, str]:
    if not isinstance(columns := columns or {}, Mapping):
        raise InvalidOption('columns is a dict of each field\'s column, such as {"text": "body"}')
    diffusion_columns = CascadeTables().is_known, HashtagTables(None).is_known
    for name, column in columns.items():
        if not any(is_known(str(name)) for is_known in (is_field, *diffusion_columns)):
            raise InvalidOption(
                f"{name!r} is not a field; --column takes FIELD=NAME, with a field such as {FIELDS}"
            )
        if str(column) == "0":
            raise InvalidOption(f"--column {name}=0: positions start at 1")
    return {str(name): "" if column is None else str(column) for name, column in columns.items()}


def check_number(
    option: str, value: Any, least: float, most: float = inf, whole: bool = True
) -> None:
    """None passes, since it asks for the default."""
    is_number = isinstance(value, Integral if whole else Real)
    if value is not None and not (is_number and least <= value <= most):
        kind = "a whole number" if whole else "a number"
        span = f"of {least:,} or more" if most == inf else f"from {least:,} to {most:,}"
        raise InvalidOption(f"{option} is {value!r}; expected {kind} {span}")


def optional_path(path: FilePath | None) -> Path | None:
    return Path(path) if path else None


def as_tuple(names: Iterable[str] | str | None) -> tuple[str, ...]:
    if names is None:
        return ()
    return (names,) if isinstance(names, str) else tuple(names)
