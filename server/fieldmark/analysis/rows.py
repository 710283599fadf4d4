"""Results as flat rows."""

from collections.abc import Sequence

from fieldmark_client import ModelInfo, Result

Cell = str | int | float | None
Columns = dict[str, type]


def columns_of(models: Sequence[ModelInfo]) -> Columns:
    columns: Columns = {"id": str, "screen_name": str}
    for model in models:
        columns |= {model.name: str} | {f"{model.name}_{label}": float for label in model.labels}
    return columns | {"notes": str}


def row_of(result: Result, handle: str, models: Sequence[ModelInfo]) -> list[Cell]:
    row: list[Cell] = [result.id, handle]
    for model in models:
        prediction = result.predictions[model.name]
        row += [prediction.label, *map(prediction.probabilities.get, model.labels)]
    return [*row, result.error.message or "; ".join(result.warnings)]
