"""Read the tables in Parquet, Arrow and SQLite files."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from fieldmark.common.errors import FieldmarkError, missing_extra
from fieldmark.readers.items import Row
from fieldmark.readers.options import column_key
from fieldmark.readers.records.python_objects import as_cell
from fieldmark.readers.records.table import Table
from fieldmark.readers.records.workbooks import damage_as_os_error

ARROW_FORMATS = {b"PAR1": "Parquet", b"ARROW1": "Arrow", b"\xff\xff\xff\xff": "Arrow stream"}
SQLITE_MAGIC = b"SQLite format 3\0"
LIST_TABLES = (
    "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage AND name NOT GLOB 'sqlite_*'"
)
BATCH_ROWS = 1024
EXACT_IN_A_FLOAT = 2**24
PARTITION = re.compile(r"(?:^|/)(\w+)=([^/]*)(?=/)")


def arrow_format(start: bytes) -> str:
    return next((kind for magic, kind in ARROW_FORMATS.items() if start.startswith(magic)), "")


def arrow_rows(
    file: IO[bytes], kind: str, path: str
) -> tuple[bool, list[str], Iterator[dict[str, Any]]]:
    """Whether any column is nested, the columns' names, and the rows.

    A partitioned table keeps some columns only in its folders' names, such as `user=ann`.
    """
    try:
        from pyarrow import ipc, parquet, types
    except ModuleNotFoundError as error:
        raise FieldmarkError(missing_extra(error)) from None

    with damage_as_os_error(f"the {kind} file"):
        if kind == "Parquet":
            source = parquet.ParquetFile(file)
            schema, batches = source.schema_arrow, source.iter_batches(BATCH_ROWS)
        elif kind == "Arrow":
            source = ipc.open_file(file)
            schema, batches = source.schema, map(source.get_batch, range(source.num_record_batches))
        else:
            batches = ipc.open_stream(file)
            schema = batches.schema

    folders = {
        key: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for key, value in PARTITION.findall(path)
        if key not in schema.names
    }

    def rows() -> Iterator[dict[str, Any]]:
        with damage_as_os_error(f"the {kind} file"):
            for batch in batches:
                batch.validate(full=True)  # Or a damaged offset would crash the process.
                for start in range(0, len(batch), BATCH_ROWS):
                    for row in zip(
                        *map(values_of, batch.slice(start, BATCH_ROWS).columns), strict=True
                    ):
                        yield dict(zip(schema.names, row, strict=True)) | folders

    return any(map(types.is_nested, schema.types)), [*schema.names, *folders], rows()


def values_of(column: Any) -> list[Any]:
    """An Arrow column's values. A date that Python cannot hold becomes a bad cell."""
    try:
        values: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
    except (OverflowError, ValueError):
        if len(column) == 1:
            return ["out of range"]
        return values_of(column[: len(column) // 2]) + values_of(column[len(column) // 2 :])
    if str(column.type) == "float":  # Written as a spreadsheet writes an id that it rounded.
        return [
            f"{each:.8E}" if each and abs(each) >= EXACT_IN_A_FLOAT else each for each in values
        ]
    return values


@contextmanager
def sqlite_tables(path: Path, file_name: str) -> Iterator[list[Table]]:
    path = path.resolve()
    with ExitStack() as stack:
        # Unless a log of changes lies beside it, SQLite need not make one in the user's folder.
        has_log = any(Path(f"{path}-{log}").exists() for log in ("wal", "journal"))
        uri = f"{path.as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
        tables = []
        with damage_as_os_error("the database"):
            database = sqlite3.connect(uri, uri=True, check_same_thread=False)
            stack.callback(database.close)
            database.text_factory = lambda text: text.decode(errors="replace")
            for (table,) in database.execute(LIST_TABLES).fetchall():
                cursor = database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
                name, columns = f"{file_name}[{table}]", [c[0] for c in cursor.description]
                tables.append(table_of_values(name, "SQLite", columns, fetched(cursor)))
        yield tables


def fetched(cursor: sqlite3.Cursor) -> Iterator[Sequence[Any]]:
    with damage_as_os_error("the database"):
        yield from iter(cursor.fetchone, None)  # Or closing this would close a closed cursor.


def table_of_values(
    name: str, kind: str, names: Sequence[str], rows: Iterable[Iterable[Any]]
) -> Table:
    columns = list(map(column_key, names))
    cells = (dict(zip(columns, map(as_cell, row), strict=False)) for row in rows)
    return Table(name, columns, (Row(line, each) for line, each in enumerate(cells, start=1)), kind)


def without_nulls(value: Any) -> Any:
    """Drop null fields. Arrow gives every row every key, but a record's keys tell its format."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value
