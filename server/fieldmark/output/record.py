"""The record beside each output, `.NAME.fieldmark`: it says what Fieldmark wrote there.

It is also the lock on that output, and on the other hidden files beside it.
"""

import fcntl
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fieldmark.common.errors import FieldmarkError
from fieldmark.output.hidden_files import (
    hidden_beside,
    is_at,
    move_onto,
    naming_a_full_disk,
    open_like,
)

BLOCK_BYTES = 2**20
LARGE_FILE_BYTES = 2**26


class Mark(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a run wrote to one file, and what a later run needs to go on from it."""

    size: int = 0
    checksum: int = 0
    changed_at: int = 0  # See `change_time`.
    is_growing: bool = False  # Its run is still going, or was killed, so more rows may follow.
    settings: dict[str, str] = {}  # Those that a run must share to add to the file.
    accounts: int = 0  # For `--resume`: how many have a result, and a checksum of them.
    accounts_checksum: int = 0

    def matches(self, path: Path) -> bool:
        """Whether the file still holds what was written."""
        try:
            status = path.stat()
            if status.st_size != self.size and not (self.is_growing and self.size):
                return False
            if self.changed_at and self.changed_at == change_time(status):
                return True
            return checksum_of(path, self.size) == self.checksum
        except OSError:
            return False

    def covering(self, path: Path) -> "Mark":
        """This mark, with a whole file's size and checksum."""
        size = path.stat().st_size
        return replace(self, size=size, checksum=checksum_of(path, size), is_growing=False)


class Marks(msgspec.Struct, frozen=True, omit_defaults=True):
    output: Mark = Mark()
    partial: Mark | None = None  # Of `.NAME.partial`, while a run can be resumed.


class Record:
    """An output's record, in the hands of the one run that holds its lock."""

    def __init__(self, target: Path, descriptor: int) -> None:
        self.target, self._descriptor = target, descriptor
        self.marks = parse_marks(os.read(descriptor, BLOCK_BYTES))

    @property
    def is_in_place(self) -> bool:
        return is_at(self._descriptor, hidden_beside(self.target, "fieldmark"))

    def save(self, **changed: Mark | None) -> None:
        """Write the record again with these marks. It is written in place, to keep its lock."""
        self.marks = replace(self.marks, **changed)
        line = msgspec.json.encode(self.marks) + b"\n"
        os.ftruncate(self._descriptor, os.pwrite(self._descriptor, line, 0))

    def publish(self, finished: Path, mark: Mark) -> None:
        """Move a finished file into the output's place, and record it as Fieldmark's."""
        mark = mark.covering(finished)
        move_onto(self.target, finished)
        self.save(output=replace(mark, changed_at=change_time(self.target.stat())))


@contextmanager
def locked_record(target: Path) -> Iterator[Record]:
    """Hold an output's lock. It ends with the process, however that ends."""
    path = hidden_beside(target, "fieldmark")
    with os.fdopen(open_like(target, path, os.O_RDWR), "rb", buffering=0) as file:
        if not take_lock(file.fileno(), path):
            raise FieldmarkError(f"another run is writing {target}; stop it, or write elsewhere")
        record = Record(target, file.fileno())
        try:
            with naming_a_full_disk(target):
                record.save()  # So that it has its room on the disk before the results fill that.
                yield record
        finally:
            if record.marks == Marks():
                path.unlink(missing_ok=True)


def take_lock(descriptor: int, path: Path) -> bool:
    """Lock an open file. Returns False if another run holds it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return is_at(descriptor, path)  # Its holder may delete it.
    except BlockingIOError:
        return False
    except OSError:  # Some network file systems have no locks.
        return True


def is_own_output(path: Path) -> bool:
    """Whether Fieldmark wrote this file, and nobody has changed it since."""
    target, marks = Path(os.path.realpath(path)), Marks()
    with suppress(OSError), hidden_beside(target, "fieldmark").open("rb") as file:
        marks = parse_marks(file.read(BLOCK_BYTES))
    return marks.output.matches(target)


def remove_own_output(path: Path) -> None:
    """Delete what an earlier run wrote here, unless it has been changed since."""
    if path.is_file() and not path.is_symlink():
        with locked_record(path) as record:
            if record.marks.output.matches(path):
                path.unlink()
                record.save(output=Mark())


def parse_marks(content: bytes) -> Marks:
    """Read a record. One that is new or damaged vouches for nothing."""
    try:
        return msgspec.json.decode(content.partition(b"\n")[0], type=Marks)
    except (msgspec.DecodeError, UnicodeError):
        return Marks()


def change_time(status: os.stat_result) -> int:
    """A large file's ctime. No program can set it back, so while it stays, the file is not read."""
    return status.st_ctime_ns if status.st_size > LARGE_FILE_BYTES else 0


def checksum_of(path: Path, size: int) -> int:
    """The CRC of a file's first `size` bytes."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(min(BLOCK_BYTES, size - file.tell())):
            checksum = zlib.crc32(block, checksum)
    return checksum
