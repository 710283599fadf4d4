"""What every reader is given, and what it gives back."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from fieldmark.errors import FieldmarkError
from fieldmark_client import Account, Post

MAX_LINE = 48 * 2**20  # Characters: the largest message, with its avatar in base64.
ENCODING_ADVICE = "save it as UTF-8, or name its encoding, as in --encoding cp1252 or utf-16"

READ_ERRORS = (OSError, EOFError, UnicodeError, zlib.error)

Skip = Callable[[str], None]


class Record(NamedTuple):
    place: str  # File and line, for messages.
    account: Account
    fields: dict[str, Any]  # All that came with it, such as a label. Keys are `column_key`s.
    is_text: bool = False  # A lone text, carried as an account with one post.


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    text_column: str = "text"


def column_key(name: str) -> str:
    """`Screen Name` and `screen_name` are one column."""
    return "_".join(name.casefold().replace("-", " ").split())


def text_record(place: str, text: str, text_id: str, fields: dict[str, Any]) -> Record:
    return Record(place, Account(id=text_id, posts=[Post(text=text)]), fields, is_text=True)


def lines_of(file: IO[str]) -> Iterator[str]:
    """Lines, of which only the start is kept once they pass the limit."""
    while line := file.readline(MAX_LINE + 1):
        rest = line
        while len(rest) > MAX_LINE and not rest.endswith("\n"):
            rest = file.readline(MAX_LINE + 1)
        yield line


def check_line(line: str) -> None:
    if len(line) > MAX_LINE:
        raise ValueError(f"the line is longer than {MAX_LINE:,} characters")
    try:
        line.encode()  # Files are opened so that an undecodable byte fails here, on its own line.
    except UnicodeEncodeError:
        raise ValueError(f"undecodable text; {ENCODING_ADVICE}") from None


def checked(lines: Iterator[str], name: str) -> Iterator[str]:
    """Stop at the first bad line: skipping every row with an accent would bias what is left."""
    for number, line in enumerate(lines, start=1):
        try:
            check_line(line)
        except ValueError as error:
            raise FieldmarkError(f"{name}:{number}: {error}") from None
        yield line
