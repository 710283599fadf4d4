"""Read and classify from Python, with no server."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldmark.inference.engine import Engine, load_engine
from fieldmark.output.result_columns import columns_of, row_of
from fieldmark.readers.frames import read_frame
from fieldmark.readers.reading import Reading
from fieldmark.readers.records import ReadLog, ReadOptions
from fieldmark_client import Account, Result, to_account
from fieldmark_client.messages import AccountLike

if TYPE_CHECKING:
    from pandas import DataFrame

FilePath = str | PathLike[str]

logger = logging.getLogger("fieldmark")


def read(*paths: FilePath, **options: Any) -> Iterator[Account]:
    """The accounts in these files or folders. Each skipped record is logged as a warning.

    `options` are the command line's: `encoding`, `date_order`, `text_column`, `per` and `avatars`.
    """
    reading = Reading(map(Path, paths), read_options(options), logger.warning)
    yield from (record.account for record in reading.records())
    reading.check()


def classify(
    accounts: FilePath | Iterable[AccountLike],
    models: Sequence[str] | str = (),
    own_models: FilePath | None = None,
) -> Iterator[Result]:
    """A result for each account, in order, from a file or from `Account` messages or dicts."""
    source = read(accounts) if isinstance(accounts, str | PathLike) else map(to_account, accounts)
    return engine_for(models, own_models).classify_all(source)


def classify_frame(
    frame: "DataFrame",
    models: Sequence[str] | str = (),
    own_models: FilePath | None = None,
    **options: Any,
) -> "DataFrame":
    """Results with the frame's own index, ready to join. A post's row gets its author's result."""
    import pandas

    engine = engine_for(models, own_models)
    described = [model.describe() for model in engine.select(())]
    records, places = read_frame(frame, read_options(options), ReadLog(logger.warning))
    results = engine.classify_all(record.account for record in records)
    rows = [
        row_of(result, record.account.screen_name, described)
        for result, record in zip(results, records, strict=True)
    ]
    table = pandas.DataFrame(rows, columns=list(columns_of(described)))
    return table.reindex(places).set_axis(frame.index)


def read_options(options: dict[str, Any]) -> ReadOptions:
    avatars = options.pop("avatars", None)
    return ReadOptions(avatars=Path(avatars) if avatars else None, **options)


def engine_for(models: Sequence[str] | str, own_models: FilePath | None) -> Engine:
    names = (models,) if isinstance(models, str) else tuple(models)
    # The user's models are read each time, since they may have been trained again.
    return load_engine(Path(own_models), "auto", names) if own_models else shipped_engine(names)


@lru_cache(maxsize=1)
def shipped_engine(names: tuple[str, ...]) -> Engine:
    return load_engine(None, "auto", names)
