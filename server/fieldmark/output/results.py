"""Write classification results in each format."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import TextIO

from fieldmark.output.result_columns import columns_of, row_of
from fieldmark.output.rows import Cell, escape_formula, write_jsonl, write_rows, write_table
from fieldmark_client import ModelInfo, Result, to_dict


def write_results(
    file: TextIO,
    output_format: str,
    results: Iterable[tuple[Result, str]],
    models: Sequence[ModelInfo],
) -> None:
    """Each result comes with its screen name."""
    if output_format == "jsonl":
        write_jsonl(file, (to_dict(result) for result, _ in results))
    elif output_format == "table":
        titles = ([model.name, *(f"p({label})" for label in model.labels)] for model in models)
        header = ["id", "screen_name", *chain(*titles), "notes"]
        write_table(file, header, (table_row(*pair, models) for pair in results))
    else:
        rows = (row_of(result, handle, models) for result, handle in results)
        write_rows(file, output_format, columns_of(models), rows)


def table_row(result: Result, handle: str, models: Sequence[ModelInfo]) -> list[Cell]:
    """Reasons go in the notes, since a column for each would be wide and mostly blank."""
    *cells, notes = row_of(result, handle, models)[: -len(models)]
    reasons = ((model.name, result.predictions[model.name].reason) for model in models)
    reason_notes = [f"{name}: {reason.replace('_', ' ')}" for name, reason in reasons if reason]
    return [*cells, "; ".join([*reason_notes, str(notes)] if notes else reason_notes)]


class ResultLines:
    """Results one at a time, as bytes to append. Parquet's are JSON Lines until all are there."""

    def __init__(self, output_format: str, models: Sequence[ModelInfo]) -> None:
        self.format, self.models = output_format, models
        self._columns = columns_of(models)
        self._csv = csv.writer(SimpleNamespace(write=str.encode))  # `writerow` returns the bytes.

    def header(self) -> bytes:
        return self._csv_line(list(self._columns)) if self.format == "csv" else b""

    def encode(self, result: Result, handle: str) -> bytes:
        if self.format == "jsonl":
            return json_line(to_dict(result))
        row = row_of(result, handle, self.models)
        if self.format == "csv":
            return self._csv_line(row)
        return json_line(dict(zip(self._columns, row, strict=True)))

    def of_file(self, path: Path) -> Iterator[bytes]:
        """The lines that a finished file was made from."""
        if self.format == "parquet":
            from fieldmark.output.parquet import parquet_records

            yield from map(json_line, parquet_records(path))
        else:
            with path.open("rb") as file:
                yield from file

    def to_parquet(self, path: Path, file: TextIO) -> None:
        with path.open("rb") as lines:
            rows = (list(json.loads(line).values()) for line in lines)
            write_rows(file, "parquet", self._columns, rows)

    def _csv_line(self, cells: Sequence[Cell]) -> bytes:
        line: bytes = self._csv.writerow(map(escape_formula, cells))
        return line


def json_line(record: object) -> bytes:
    return json.dumps(record, ensure_ascii=False, default=str).encode() + b"\n"
