"""The first stage: read shards, and send each observation to its author's partition."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from fieldmark.common.errors import FieldmarkError
from fieldmark.common.unicode import repair_surrogates
from fieldmark.distributed.shards import Shard, ShardOutcome
from fieldmark.distributed.workspace import Workspace, check_shared
from fieldmark.readers.accounts.authors import Tally, encode
from fieldmark.readers.accounts.merging import author_of
from fieldmark.readers.accounts.spool import Row
from fieldmark.readers.files import FileReader
from fieldmark.readers.items import ReadItems, Record
from fieldmark.readers.observations.observation import Observation
from fieldmark.readers.reading import as_observation

POSITIONS_PER_TASK = 2**36  # A position orders all the input's items, as one process meets them.
ACCOUNTS_PER_RUN = 256  # Neighbours that go to one partition.
MAX_TASK_BYTES = 64 * 2**20  # Small shards share a task.


class ReadTask(NamedTuple):
    number: int
    sizes: Mapping[Shard, int | None]
    # These depend on other shards. They are guessed, and the task is run again if that mattered.
    anonymous_before: int = 0
    joins_profiles: bool = False


@dataclass
class ReadOutcome:
    shards: dict[Shard, ShardOutcome] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    has_numbered_ids: bool = False  # Some observations have no author and no id, so are numbered.
    has_lone_profiles: bool = False  # Accounts with no posts, which posts elsewhere may join.


def size_of(path: Path) -> int | None:
    """A file's size; None if it is missing, and 0 for a folder, whose size varies by mount."""
    with suppress(OSError):
        return 0 if path.is_dir() else path.stat().st_size
    return None


def plan_tasks(shards: Sequence[Shard], cores: int) -> list[ReadTask]:
    sizes = {shard: size_of(shard.path) for shard in shards}
    most = min(MAX_TASK_BYTES, sum(filter(None, sizes.values())) // (4 * cores))
    groups: list[dict[Shard, int | None]] = []
    total = 0
    for shard, size in sizes.items():
        weight = size or (most if shard.path.is_dir() else 0)
        if not groups or total + weight > most:
            groups.append({})
            total = 0
        groups[-1][shard] = size
        total += weight
    return [ReadTask(number, group) for number, group in enumerate(groups)]


def corrected(
    tasks: Sequence[ReadTask], outcomes: Sequence[ReadOutcome], joins_profiles: bool
) -> Iterator[ReadTask]:
    """The tasks that must be run again."""
    before = 0
    for task, outcome in zip(tasks, outcomes, strict=True):
        if (before and outcome.has_numbered_ids) or (joins_profiles and outcome.has_lone_profiles):
            yield task._replace(anonymous_before=before, joins_profiles=joins_profiles)
        before += outcome.tally.anonymous


def read_shards(space: Workspace, task: ReadTask) -> ReadOutcome:
    outcome = ReadOutcome(tally=Tally(anonymous=task.anonymous_before))
    positions = count(task.number * POSITIONS_PER_TASK)

    with (
        space.accounts.writer(task.number) as send_account,
        space.observations.writer(task.number) as send_observation,
    ):
        for shard, size in task.sizes.items():
            if size is not None:  # Or a node without it would skip it as unreadable.
                check_shared(shard.path)
            own = outcome.shards[shard] = ShardOutcome()
            for place, item in items_of(shard, space, own):
                position = next(positions)
                if isinstance(item, Record) and not item.account.posts:
                    outcome.has_lone_profiles = True
                    item = as_observation(item, position) if task.joins_profiles else item
                if isinstance(item, Record):
                    whole = item.account.SerializeToString(), item.is_text, item.has_default_avatar
                    run = task.number + position // ACCOUNTS_PER_RUN
                    send_account(run % space.partitions, ("", position, encode(whole)))
                else:
                    if not (item.author_key or (item.posting and item.posting.id)):
                        outcome.has_numbered_ids = True
                    row = row_of(outcome.tally.count(item), place, item, position)
                    send_observation(space.partition_of(row[0]), row)
    return outcome


def row_of(key: str, place: str, observation: Observation, position: int) -> Row:
    observation.fields = None  # Such as labels, which no result depends on.
    if not (key + place).isascii():  # They may hold a file's name, which need not be UTF-8.
        key, place = repair_surrogates(key), repair_surrogates(place)
    return key, position, encode(author_of(place, observation, position))


def items_of(shard: Shard, space: Workspace, outcome: ShardOutcome) -> ReadItems:
    reader = FileReader(
        shard.scope, space.options, outcome.log, unread=outcome.unread, failures=outcome.failures
    )
    try:
        yield from reader.read(shard.path, shard.depth, shard.texts)
    except FieldmarkError as error:
        outcome.error = error
