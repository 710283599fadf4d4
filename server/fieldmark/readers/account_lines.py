"""Accounts as JSON Lines, plain or gzip."""

import codecs
import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from fieldmark.errors import FieldmarkError
from fieldmark_client import Account, to_account

STANDARD_INPUT = Path("-")
GZIP_MAGIC = b"\x1f\x8b"
MAX_LINE_BYTES = 48 * 2**20  # The largest message, with its avatar in base64.
EXPECTED = 'one JSON account per line, such as {"screen_name": "oakstreetbakes"}'
ACCOUNT_FIELDS = {
    name for field in Account.DESCRIPTOR.fields for name in (field.name, field.json_name)
}

Skip = Callable[[str], None]


class Record(NamedTuple):
    place: str  # File and line, for messages.
    account: Account
    fields: dict[str, Any]


def read_accounts(path: Path, skip: Skip) -> Iterator[Record]:
    """Each good line's account. `skip` is told of each bad line, and of a file that breaks off."""
    name = "standard input" if path == STANDARD_INPUT else str(path)
    found = number = 0
    try:
        with opened(path) as file:
            for number, line in enumerate(lines_of(file), start=1):
                if number == 1 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                    raise FieldmarkError(f"{name} is UTF-16; save it as UTF-8")
                if not line.removeprefix(codecs.BOM_UTF8).strip():
                    continue
                try:
                    record = parse(line, f"{name}:{number}")
                except ValueError as error:
                    skip(f"{name}:{number}: {error}")
                else:
                    found += 1
                    yield record
    except (OSError, EOFError, zlib.error) as error:
        if not found:
            raise FieldmarkError(f"cannot read {name}: {error}") from error
        skip(f"{name}: everything after line {number}: {error}")
    if not found:
        raise FieldmarkError(f"no accounts in {name}: expected {EXPECTED}")


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
        assert isinstance(file, io.BufferedReader)
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file


def lines_of(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    """Lines, of which only the start is kept once they pass the limit."""
    while line := file.readline(MAX_LINE_BYTES + 1):
        rest = line
        while len(rest) > MAX_LINE_BYTES and not rest.endswith(b"\n"):
            rest = file.readline(MAX_LINE_BYTES + 1)
        yield line


def parse(line: bytes, place: str) -> Record:
    if len(line) > MAX_LINE_BYTES:
        raise ValueError(f"the line is longer than {MAX_LINE_BYTES:,} bytes")
    try:
        fields = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("not UTF-8; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg} at column {error.colno})") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    account = to_account(fields)
    if not fields.keys() & ACCOUNT_FIELDS:
        raise ValueError("none of its fields is an account's")
    return Record(place, account, fields)
