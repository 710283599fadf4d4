"""Write rows as Parquet, and read them back."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import pyarrow
from pyarrow.parquet import ParquetFile, ParquetWriter

from fieldmark.output.rows import Cell, Columns

ROWS_PER_GROUP = 50_000
TYPES = {
    str: pyarrow.string(),
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    bool: pyarrow.bool_(),
}


def write_parquet(file: BinaryIO, columns: Columns, rows: Iterable[Sequence[Cell]]) -> None:
    schema = pyarrow.schema([(name, TYPES[kind]) for name, kind in columns.items()])
    rows = iter(rows)
    group = list(islice(rows, ROWS_PER_GROUP))
    with ParquetWriter(file, schema) as writer:
        while group:
            writer.write_table(pyarrow.table(list(zip(*group, strict=True)), schema=schema))
            group = list(islice(rows, ROWS_PER_GROUP))


def parquet_records(path: Path) -> Iterator[dict[str, Cell]]:
    if path.stat().st_size:
        with ParquetFile(path) as file:
            for batch in file.iter_batches():
                yield from batch.to_pylist()
