"""Pass rows between stages in files, and group them on disk.

Ray's own `groupby` holds a whole group in memory, and one author can fill much of a dump.
"""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from uuid import uuid4

from msgspec import msgpack

MAX_BUFFERED_BYTES = 32 * 2**20
ROW_BYTES = 200  # What Python adds to a row's own bytes.

Row = tuple[str, int, bytes]  # A key, a position in the input, and a value.
Send = Callable[[int, Row], None]  # Takes the partition that the row is for.

decode_rows = msgpack.Decoder(list[Row]).decode


@dataclass(frozen=True)
class Exchange:
    """Each writer makes one file, from which each partition reads its own rows."""

    folder: Path
    name: str
    writers: int

    @contextmanager
    def writer(self, number: int) -> Iterator[Send]:
        """The file is in place only once whole, so a task that is run again repeats no row."""
        staged = self.folder / f"{uuid4().hex}.tmp"
        buffers: dict[int, list[Row]] = defaultdict(list)
        size = 0

        def flush() -> None:
            nonlocal size
            chunks = ((partition, msgpack.encode(rows)) for partition, rows in buffers.items())
            database.executemany("INSERT INTO chunks VALUES (?, ?)", chunks)
            buffers.clear()
            size = 0

        def send(partition: int, row: Row) -> None:
            nonlocal size
            buffers[partition].append(row)
            size += ROW_BYTES + len(row[0]) + len(row[2])
            if size > MAX_BUFFERED_BYTES:
                flush()

        # Some network file systems have no locks, and these files need none.
        with closing(sqlite3.connect(f"{staged.as_uri()}?nolock=1", uri=True)) as database:
            database.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                "CREATE TABLE chunks (part INTEGER, content BLOB);"
                "CREATE INDEX by_part ON chunks (part);"
            )
            yield send
            flush()
            database.commit()
        staged.replace(self._file(number))

    def rows(self, partition: int, writers: Iterable[int] | None = None) -> Iterator[Row]:
        for number in range(self.writers) if writers is None else writers:
            uri = f"{self._file(number).as_uri()}?mode=ro&immutable=1"
            with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
                query = "SELECT content FROM chunks WHERE part = ? ORDER BY rowid"
                for (content,) in database.execute(query, [partition]):
                    yield from decode_rows(content)

    def delete(self) -> None:
        for number in range(self.writers):
            self._file(number).unlink(missing_ok=True)

    def _file(self, number: int) -> Path:
        return self.folder / f"{self.name}-{number}"


def partition_of(key: str, partitions: int) -> int:
    """Python's own `hash` differs between processes."""
    return zlib.crc32(key.encode()) % partitions


@contextmanager
def temporary_table(rows: Iterable[Row]) -> Iterator[sqlite3.Connection]:
    """On the node's own disk. It is deleted even if the process is killed."""
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536;"
            "CREATE TABLE rows (key TEXT, position INTEGER, value BLOB);"
        )
        database.executemany("INSERT INTO rows VALUES (?, ?, ?)", rows)
        yield database


def grouped(rows: Iterable[Row]) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each key's rows by position, and then in the order in which they came."""
    with temporary_table(rows) as table:
        ordered = table.execute("SELECT * FROM rows ORDER BY key, position, rowid")
        yield from groupby(ordered, itemgetter(0))


@contextmanager
def lookup(rows: Iterable[Row]) -> Iterator[Callable[[str], bytes | None]]:
    """A function that gives a key's value."""
    with temporary_table(rows) as table:
        table.execute("CREATE INDEX by_key ON rows (key)")
        query = "SELECT value FROM rows WHERE key = ?"
        yield lambda key: next(table.execute(query, [key]), [None])[0]
