"""Write classification results in each format."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import IO

from google.protobuf.json_format import ParseDict

from fieldmark.output.result_columns import columns_of, row_of
from fieldmark.output.rows import Cell, write_csv, write_jsonl, write_table
from fieldmark_client import ModelInfo, Result, to_dict


def write_results(
    file: IO[str],
    output_format: str,
    results: Iterable[tuple[Result, str]],
    models: Sequence[ModelInfo],
    appending: bool,
) -> None:
    """Each result comes with its screen name. For Parquet, this writes the JSON Lines journal."""
    rows = (row_of(result, handle, models) for result, handle in results)
    if output_format == "jsonl":
        write_jsonl(file, (to_dict(result) for result, _ in results))
    elif output_format == "parquet":
        write_jsonl(file, (to_dict(result) | {"handle": handle} for result, handle in results))
    elif output_format == "csv":
        write_csv(file, None if appending else list(columns_of(models)), rows)
    else:
        titles = ([model.name, *(f"p({label})" for label in model.labels)] for model in models)
        header = ["id", "screen_name", *chain(*titles), "notes"]
        write_table(file, header, (table_row(*pair, models) for pair in results))


def table_row(result: Result, handle: str, models: Sequence[ModelInfo]) -> list[Cell]:
    """Reasons go in the notes, since a column for each would be wide and mostly blank."""
    *cells, notes = row_of(result, handle, models)[: -len(models)]
    reasons = ((model.name, result.predictions[model.name].reason) for model in models)
    reason_notes = [f"{name}: {reason.replace('_', ' ')}" for name, reason in reasons if reason]
    return [*cells, "; ".join([*reason_notes, str(notes)] if notes else reason_notes)]


def journal_to_parquet(journal: Path, output: Path, models: Sequence[ModelInfo]) -> None:
    from fieldmark.output.parquet import write_parquet

    with journal.open("rb") as lines:
        rows = (
            row_of(ParseDict(entry, Result(), ignore_unknown_fields=True), entry["handle"], models)
            for entry in map(json.loads, lines)
        )
        write_parquet(output, columns_of(models), rows)
    journal.unlink()
