"""Choose an output's format."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from fieldmark.errors import InvalidOption, check_choice
from fieldmark.output.rows import check_not_input

STANDARD_OUTPUT = Path("-")
FORMATS = ("table", "jsonl", "csv", "parquet")
FORMAT_BY_ENDING = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv"}


def choose_format(given: str | None, output: Path) -> str:
    """A text format: the one given, or else the one that the file's ending implies."""
    return given or FORMAT_BY_ENDING.get(output.suffix.lower(), "table")


def choose_rows_format(given: str | None, output: Path, inputs: Iterable[Path]) -> str:
    """A text format or Parquet. It checks the output too, so call it before any long work."""
    check_choice("--format", given, (None, *FORMATS))
    check_not_input(output, inputs)
    if given != "parquet" and (given or output.suffix.lower() != ".parquet"):
        return choose_format(given, output)
    if output == STANDARD_OUTPUT:
        raise InvalidOption("Parquet needs -o FILE")
    import_module("pyarrow")
    return "parquet"
