"""Classify on Ray: a whole dump, or the batches of a Ray Data pipeline."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldmark.api.classification import ResultCounts
from fieldmark.api.inputs import FilePath, Source, as_tuple, logger, open_input, optional_path
from fieldmark.api.models import describe_models, engine_for
from fieldmark.common.errors import InvalidOption, check_choice
from fieldmark.output.destination import Destination
from fieldmark.output.formats import format_of
from fieldmark.output.results import columns_of, distinct_columns, row_of
from fieldmark.readers.accounts.avatars import Avatars
from fieldmark.readers.frames import read_lone_rows
from fieldmark.readers.log import ReadLog
from fieldmark.readers.reading import with_options

if TYPE_CHECKING:
    from fieldmark.engine.devices.accelerator import Device


def classify_on_ray(
    files: Source,
    output: FilePath,
    models: Sequence[str] | str | None = (),
    own_models: FilePath | None = None,
    *,
    address: str | None = None,
    format: str | None = None,
    device: "Device" = "auto",
    **options: Any,
) -> ResultCounts:
    """Write the Parquet file that `classify_to_file` would, with the work spread over a cluster.

    With no `address`, this uses the cluster that the program has joined, or starts a local one.
    """
    reading = open_input(files, **options)
    if (format or format_of(Path(output))) not in (None, "parquet"):
        raise InvalidOption("--ray writes only Parquet, as in -o results.parquet")
    if (destination := Destination(Path(output), reading)).is_stream:
        raise InvalidOption("--ray needs a file to write, as in -o results.parquet")
    check_choice("--device", device, ("auto", "cpu", "cuda"))
    import_module("ray")  # Before pyarrow, so that the extra that is asked for has both.
    from fieldmark.distributed.classifying import ModelChoice
    from fieldmark.distributed.job import classify_dump

    chosen = describe_models(as_tuple(models), own_models)
    choice = ModelChoice(chosen, optional_path(own_models), device)
    unlabelled = classify_dump(reading, destination, choice, address)
    reading.finish()
    return ResultCounts(reading.log.accounts, 0, dict(unlabelled))


class BatchClassifier:
    """For Ray Data's `map_batches`: adds the models' columns to each row.

    A row is one account, or one post with its author's profile, and is classified alone.
    `options` are those of `open_input`.
    """

    def __init__(
        self,
        models: Sequence[str] | str | None = (),
        own_models: FilePath | None = None,
        *,
        device: "Device" = "auto",
        **options: Any,
    ) -> None:
        self._options = open_input((), **options).options
        engine = engine_for(names := as_tuple(models), own_models, device)
        self._classifier = engine.on_one_thread(engine.select(names))
        self._models = self._classifier.models
        folder = self._options.avatars
        self._log = ReadLog(options.get("warn", logger.warning))
        self._avatars = Avatars(folder, self._log) if folder else None

    def __call__(self, batch: Any) -> Any:
        """Classify a batch in any of Ray's formats, and give it back in the same one."""
        import pyarrow

        from fieldmark.output.parquet import table_of_rows

        is_arrow = isinstance(batch, pyarrow.Table)
        names = batch.column_names if is_arrow else list(batch)
        columns = [batch[name].to_pylist() if is_arrow else list(batch[name]) for name in names]
        rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        records = with_options(
            read_lone_rows(rows, self._options, self._log), self._options, self._avatars
        )
        results = self._classifier.with_records(records)
        # Without the result's id and screen name, since the row has its own.
        cells = [row_of(result, "", self._models)[2:] for result, _ in results]
        wanted = list(columns_of(self._models).items())[2:]
        named = distinct_columns([*((name, object) for name in names), *wanted])
        added = table_of_rows(dict(list(named.items())[len(names) :]), cells)
        if is_arrow:
            return pyarrow.table([*batch.columns, *added.columns], names=list(named))
        arrays = {name: added[name].to_numpy() for name in added.column_names}
        return {**batch, **arrays} if isinstance(batch, Mapping) else batch.assign(**arrays)
