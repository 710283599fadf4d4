"""Choose the format of a command's output."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

import click

from fieldmark.output.rows import check_not_input

STANDARD_OUTPUT = Path("-")
FORMAT_BY_ENDING = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv"}


def choose_format(given: str | None, output: Path) -> str:
    return given or FORMAT_BY_ENDING.get(output.suffix.lower(), "table")


def choose_rows_format(given: str | None, output: Path, inputs: Iterable[Path]) -> str:
    """Likewise with Parquet, whose troubles are found now and not after the work."""
    check_not_input(output, inputs)
    if given != "parquet" and (given or output.suffix.lower() != ".parquet"):
        return choose_format(given, output)
    if output == STANDARD_OUTPUT:
        raise click.UsageError("Parquet needs -o FILE")
    import_module("pyarrow")
    return "parquet"
