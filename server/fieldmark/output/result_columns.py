"""Classification results as flat rows."""

from collections.abc import Iterable, Sequence

from fieldmark.output.rows import Cell, Columns
from fieldmark_client import ModelInfo, Result


def columns_of(models: Sequence[ModelInfo]) -> Columns:
    """Each model's label and probabilities, then `notes`, then each model's reason."""
    wanted: list[tuple[str, type]] = [("id", str), ("screen_name", str)]
    for model in models:
        wanted += [(model.name, str), *((f"{model.name}_{label}", float) for label in model.labels)]
    wanted += [("notes", str), *((f"{model.name}_reason", str) for model in models)]
    return distinct_columns(wanted)


def distinct_columns(wanted: Iterable[tuple[str, type]]) -> Columns:
    """A name that an earlier column has, as when a label is called "reason", gets a closing `_`."""
    columns: Columns = {}
    for name, kind in wanted:
        while name in columns:
            name += "_"
        columns[name] = kind
    return columns


def row_of(result: Result, handle: str, models: Sequence[ModelInfo]) -> list[Cell]:
    row: list[Cell] = [result.id, handle]
    reasons = []
    for model in models:
        prediction = result.predictions[model.name]
        row += [prediction.label, *map(prediction.probabilities.get, model.labels)]
        reasons.append(prediction.reason)
    return [*row, result.error.message or "; ".join(result.warnings), *reasons]
