"""Write rows as Parquet."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import pyarrow
from pyarrow.parquet import ParquetWriter

from fieldmark.output.rows import Cell, Columns

ROWS_PER_GROUP = 50_000
TYPES = {
    str: pyarrow.string(),
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    bool: pyarrow.bool_(),
}


def write_parquet(path: Path, columns: Columns, rows: Iterable[Sequence[Cell]]) -> None:
    schema = pyarrow.schema([(name, TYPES[kind]) for name, kind in columns.items()])
    rows = iter(rows)
    group = list(islice(rows, ROWS_PER_GROUP))
    with ParquetWriter(path, schema) as writer:
        while group:
            writer.write_table(pyarrow.table(list(zip(*group, strict=True)), schema=schema))
            group = list(islice(rows, ROWS_PER_GROUP))
