"""Open a file, and hand it to the reader for what it holds."""

import codecs
import gzip
import io
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path

from fieldmark.errors import FieldmarkError
from fieldmark.readers.json_lines import read_json_lines
from fieldmark.readers.pan import read_pan
from fieldmark.readers.records import (
    READ_ERRORS,
    ReadOptions,
    Record,
    Skip,
    checked,
    column_key,
    lines_of,
    text_record,
)
from fieldmark.readers.tables import HEADER_WITHIN, find_header, read_text_table

STANDARD_INPUT = Path("-")
GZIP_MAGIC = b"\x1f\x8b"
JSON_START = re.compile(r"""\s*(\[\s*)?\{\s*(["'}]|$)""")
EXPECTED = (
    'one JSON account per line, such as {"screen_name": "oakstreetbakes"}; v1.1 tweets, one per '
    "line; a CSV of texts; a .txt of texts, one per line; or a PAN folder"
)


def read_file(path: Path, options: ReadOptions, skip: Skip) -> Iterator[Record]:
    """Each good record. `skip` is told of each bad one, and of a file that breaks off."""
    name = "standard input" if path == STANDARD_INPUT else str(path)
    last = None
    try:
        for last in records_in(path, name, options, skip):
            yield last
    except READ_ERRORS as error:
        if last is None:
            raise FieldmarkError(f"cannot read {name}: {error}") from error
        skip(f"the rest of {name}: {error}")
    if last is None:
        raise FieldmarkError(f"no accounts in {name}: expected {EXPECTED}")


def records_in(path: Path, name: str, options: ReadOptions, skip: Skip) -> Iterator[Record]:
    if path.is_dir():
        yield from read_pan(path, skip)
        return
    with opened(path, options.encoding) as lines:
        head: list[str] = []
        for line in islice(lines, HEADER_WITHIN):
            head.append(line)
            if JSON_START.match(line) and not {".csv", ".tsv"} & endings_of(path):
                yield from read_json_lines(chain(head, lines), name, options, skip)
                return
        everything = chain(head, lines)
        # Only the first line can make a .txt a table: a later text may hold the word "text".
        header = find_header(head[:1], [column_key(options.text_column)])
        is_table = header is not None and len(header.columns) > 1
        if not is_table and (path == STANDARD_INPUT or ".txt" in endings_of(path)):
            for number, line in enumerate(checked(everything, name), start=1):
                if text := line.strip():
                    yield text_record(f"{name}:{number}", text, str(number), {})
        elif "".join(head).strip():
            yield from read_text_table(everything, name, options, skip)


def endings_of(path: Path) -> set[str]:
    return {suffix.lower() for suffix in path.suffixes}


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[Iterator[str]]:
    """The lines of a file, plain or gzip."""
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
        assert isinstance(file, io.BufferedReader)
        plain = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
        yield lines_of(io.TextIOWrapper(plain, encoding, errors="surrogateescape"))
