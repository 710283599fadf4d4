"""Resume an interrupted `classify`."""

import csv
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fieldmark.errors import FieldmarkError
from fieldmark.output.result_columns import columns_of
from fieldmark.output.rows import escape_formula
from fieldmark_client import ModelInfo


class WrittenResult(NamedTuple):
    id: str
    end: int  # In bytes.


class CompleteLines:
    """A file's lines, without a last one that was cut off. `end` is the offset after the latest."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.end = 0

    def __iter__(self) -> Iterator[str]:
        with self._path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n"):
                    self.end += len(line)
                    yield line.decode()


def skip_written(path: Path, is_csv: bool, ids: Iterator[str], models: Sequence[ModelInfo]) -> int:
    """Consume the ids that the file has results for, and count them. A partial result is cut."""
    if not path.exists():
        return 0
    count = end = 0
    try:
        for written in (csv_rows if is_csv else json_rows)(CompleteLines(path), models):
            given = next(ids, None)
            if given is None or written.id != (escape_formula(given) if is_csv else given):
                raise ValueError(f"its result {count + 1:,} is not for that account of the input")
            count, end = count + 1, written.end
    except (ValueError, csv.Error) as error:
        raise FieldmarkError(f"cannot resume {path}: {error}") from None
    os.truncate(path, end)
    return count


def json_rows(lines: CompleteLines, models: Sequence[ModelInfo]) -> Iterator[WrittenResult]:
    versions = {model.name: model.version for model in models}
    for line in lines:
        try:
            result: Any = json.loads(line)
            found = {name: own["model_version"] for name, own in result["predictions"].items()}
            written = WrittenResult(result["id"], lines.end)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ValueError("it is not JSON Lines of results") from None
        if found and found != versions:
            raise ValueError("other models, or other versions, wrote it")
        yield written


def csv_rows(lines: CompleteLines, models: Sequence[ModelInfo]) -> Iterator[WrittenResult]:
    header = [escape_formula(column) for column in columns_of(models)]
    rows = csv.reader(lines)
    found = next(rows, header)
    if found == header[: -len(models)]:
        raise ValueError("an older Fieldmark wrote it, with no reason columns; leave out --resume")
    if found != header:
        raise ValueError("its columns are not those that these models give")
    for row in rows:
        if len(row) == len(header):  # A row can be cut off at a line break within a cell.
            yield WrittenResult(row[0], lines.end)
