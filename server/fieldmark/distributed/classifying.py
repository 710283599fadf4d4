"""The last stage: each actor keeps an engine, and classifies the partitions that it is given."""

import pickle
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow
from msgspec import msgpack

from fieldmark.common.errors import FieldmarkError
from fieldmark.distributed.gathering import author_records
from fieldmark.distributed.task_log import TaskLog
from fieldmark.distributed.workspace import Workspace, check_shared
from fieldmark.engine.devices.accelerator import Device
from fieldmark.engine.engine import Engine, load_engine
from fieldmark.output.parquet import table_of_rows
from fieldmark.output.results import columns_of, row_of
from fieldmark.output.rows import Cell
from fieldmark.readers.accounts.authors import Tally
from fieldmark.readers.accounts.avatars import Avatars
from fieldmark.readers.items import Record
from fieldmark.readers.reading import with_options
from fieldmark_client import Account, ModelInfo

POSITION = "input position"  # The column that results are sorted by. No model's name has a space.
AUTHORS_START = 2**62  # Whole accounts come before all authors.
NOTES = "notes"  # An exchange, of each partition's log and whether it matched any avatar.
ROWS_PER_TABLE = 20_000


class ModelChoice(NamedTuple):
    models: Sequence[ModelInfo]  # As the driver found them.
    own_models: Path | None
    device: Device


class PartitionClassifier:
    def __init__(self, space: Workspace, tally: Tally, choice: ModelChoice) -> None:
        self._space, self._tally, self._choice = space, tally, choice
        self._log = TaskLog()

    def __call__(self, batch: pyarrow.Table) -> Iterator[pyarrow.Table]:
        columns = columns_of(self._choice.models) | {POSITION: int}
        for partition in batch["item"].to_pylist():
            with self._space.entered():
                rows = self._rows(partition)
                while some := list(islice(rows, ROWS_PER_TABLE)):
                    yield table_of_rows(columns, some)
                notes = self._log, bool(self._avatars and self._avatars.has_matched)
                with self._space.exchange(NOTES).writer(partition) as send:
                    send(0, ("", 0, pickle.dumps(notes)))

    @cached_property
    def _engine(self) -> Engine:
        """The engine, loaded late, since Ray reports a constructor's error as an actor's death."""
        models, own_models, device = self._choice
        check_shared(own_models)
        engine = load_engine(own_models, device, [model.name for model in models])
        for model in models:
            if (version := engine.models[model.name].manifest.version) != model.version:
                raise FieldmarkError(
                    f"a node has {model.name} {version}, but this machine has {model.version}"
                )
        return engine

    @cached_property
    def _avatars(self) -> Avatars | None:
        check_shared(folder := self._space.options.avatars)
        return Avatars(folder, self._log) if folder else None

    def _rows(self, partition: int) -> Iterator[list[Cell]]:
        engine, positions = self._engine, deque[int]()

        def records() -> Iterator[Record]:
            for position, record in self._records(partition):
                positions.append(position)
                yield record

        chosen = with_options(records(), self._space.options, self._avatars)
        classifier = engine.on_one_thread(tuple(engine.models.values()))
        for result, record in classifier.with_records(chosen):
            row = row_of(result, record.account.screen_name, self._choice.models)
            yield [*row, positions.popleft()]
        if self._choice.device == "auto" and engine.device == "cpu":
            self._log.note("CUDA does not work on a node with a GPU, so its models run on the CPU")

    def _records(self, partition: int) -> Iterator[tuple[int, Record]]:
        for _, position, value in self._space.accounts.rows(partition):
            message, is_text, is_default = msgpack.decode(value)
            account = Account.FromString(message)
            yield position, Record("", account, {}, is_text, has_default_avatar=is_default)
        for position, record in author_records(self._space, self._tally, partition, self._log):
            yield AUTHORS_START + position, record
