"""Split the input into shards, and give their outcomes the meaning that one process would."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fieldmark.common.errors import FieldmarkError, InvalidOption
from fieldmark.distributed.task_log import TaskLog
from fieldmark.readers.copies import is_one_export
from fieldmark.readers.files import FileReader
from fieldmark.readers.items import ByRecord
from fieldmark.readers.log import ReadLog
from fieldmark.readers.reading import Reading
from fieldmark.readers.sources.locations import STANDARD_INPUT, Location, name_of


class Shard(NamedTuple):
    """A file, or a folder whose files are read together, with what `FileReader` needs for it."""

    scope: str
    path: Path
    depth: int
    texts: bool


@dataclass
class ShardOutcome:
    log: TaskLog = field(default_factory=TaskLog)
    unread: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # Of files inside it.
    error: FieldmarkError | None = None


@dataclass
class ShardWalk(FileReader):
    """Walks folders as one process does, but leaves each shard to `read_shard`."""

    read_shard: Callable[[Shard], None] = field(kw_only=True)

    def by_record(self, location: Location, depth: int = 0, texts: bool = True) -> ByRecord:
        assert isinstance(location, Path)
        if is_shard(location):
            self.read_shard(Shard(self.scope, location, depth, texts))
        else:
            yield from super().by_record(location, depth, texts)


def is_shard(path: Path) -> bool:
    try:
        return not path.is_dir() or is_one_export(path)
    except OSError:  # Its reader says why.
        return True


def find_shards(reading: Reading) -> list[Shard]:
    if not reading.files:
        raise InvalidOption("--ray reads files and folders; give at least one")
    for path in reading.files:
        if path == STANDARD_INPUT or (path.exists() and not (path.is_file() or path.is_dir())):
            raise InvalidOption(f"Ray's nodes cannot read {name_of(path)}; save it to a file")
    shards, log = [], ReadLog(lambda _: None)

    def collect(shard: Shard) -> None:
        shards.append(shard)
        log.count_read()

    list(walk(reading, log, [], collect))
    return shards


def report_outcomes(reading: Reading, outcomes: Mapping[Shard, ShardOutcome]) -> None:
    """Give the reading the warnings, counts and failures that it would have met itself."""

    def repeat(shard: Shard) -> None:
        if not (outcome := outcomes.get(shard)):
            raise FieldmarkError(f"{shard.path}, which appeared after the run began")
        outcome.log.add_to(reading.log)
        reading.unread += outcome.unread
        reading.failures += outcome.failures
        if outcome.error:
            raise outcome.error

    reading.failures += walk(reading, reading.log, reading.unread, repeat)


def walk(
    reading: Reading, log: ReadLog, unread: list[str], read_shard: Callable[[Shard], None]
) -> Iterator[str]:
    """Walk the inputs as one process does, and yield their failures."""
    for number, path in enumerate(reading.distinct_files):
        reader = ShardWalk(
            f"file {number}", reading.options, log, unread=unread, read_shard=read_shard
        )
        try:
            list(reader.read(path))
        except FieldmarkError as error:
            reader.failures.append(str(error))
        yield from reader.failures
