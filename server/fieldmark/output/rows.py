"""Write rows as a table, JSON Lines or CSV, as they come."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import IO, Any

import click

from fieldmark.errors import FieldmarkError

Cell = str | int | float | None
Columns = dict[str, type]  # Each column's name, and the type of its cells.

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
ROWS_MEASURED = 100  # A table's column widths come from its first rows, so that it can stream.


def check_not_input(output: Path, inputs: Iterable[Path]) -> None:
    if output.is_file() and any(path.is_file() and path.samefile(output) for path in inputs):
        raise FieldmarkError(f"{output} is also an input; write to another file")


def check_writable(output: Path) -> None:
    if not output.parent.is_dir():
        raise FieldmarkError(f"cannot write {output}: there is no folder {output.parent}")
    if output.is_dir() and str(output) != "-":
        raise FieldmarkError(f"cannot write {output}: it is a folder")


@contextmanager
def open_output(output: Path, inputs: Iterable[Path], append: bool = False) -> Iterator[IO[str]]:
    """A file that is not touched until the first write, so an early error leaves it as it was."""
    check_not_input(output, inputs)
    check_writable(output)
    try:
        with click.open_file(output, "a" if append else "w", encoding="utf-8", lazy=True) as file:
            yield file
    except click.FileError as error:
        raise FieldmarkError(f"cannot write {output}: {error.message}") from error


def write_rows(
    output: Path,
    output_format: str,
    columns: Columns,
    rows: Iterable[Sequence[Cell]],
    max_table_columns: int | None = None,
) -> int:
    """Returns the number of rows."""
    counter = count()
    rows = (row for row, _ in zip(rows, counter, strict=False))
    if output_format == "parquet":
        from fieldmark.output.parquet import write_parquet

        check_writable(output)
        write_parquet(output, columns, rows)
        return next(counter)
    with open_output(output, ()) as file:
        if output_format == "jsonl":
            write_jsonl(file, (dict(zip(columns, row, strict=True)) for row in rows))
        elif output_format == "csv":
            write_csv(file, list(columns), rows)
        else:
            write_table(
                file, list(columns)[:max_table_columns], (row[:max_table_columns] for row in rows)
            )
    return next(counter)


def write_jsonl(file: IO[str], records: Iterable[dict[str, Any]]) -> None:
    for record in records:
        file.write(json.dumps(record, ensure_ascii=False) + "\n")


def write_csv(file: IO[str], header: Sequence[str] | None, rows: Iterable[Sequence[Cell]]) -> None:
    rows = iter(rows)
    first = list(islice(rows, 1))
    # Windows' line ending, since only then does the writer quote a lone carriage return.
    writer = csv.writer(file)
    writer.writerows(
        map(escape_formula, row) for row in chain([header] if header else [], first, rows)
    )


def escape_formula(cell: Cell) -> Cell:
    """Keep a spreadsheet from running users' text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def write_table(file: IO[str], header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    rows = iter(rows)
    first = list(islice(rows, ROWS_MEASURED))
    columns = list(zip(header, *first, strict=True))
    widths = [max(len(format_cell(cell)) for cell in column) for column in columns]
    numeric = [any(isinstance(cell, int | float) for cell in column) for column in columns]
    for row in chain([header, ["-" * width for width in widths]], first, rows):
        cells = (
            format_cell(cell).rjust(width) if right else format_cell(cell).ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        file.write("  ".join(cells).rstrip() + "\n")


def format_cell(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return printable("" if cell is None else str(cell))


def printable(text: str) -> str:
    """Keep a terminal from obeying escape codes in users' text."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
