"""Collect figures beside their targets."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.analysis.rows import Cell
from fieldmark.inference.engine import Engine
from fieldmark.output.rows import write_table
from fieldmark_client import Account, Prediction


class Served:
    """One model folder, run as the server runs it."""

    def __init__(self, folder: Path) -> None:
        self._engine = Engine({"model": folder})
        self.manifest = self._engine.models["model"].manifest

    def predict(self, accounts: Iterable[Account]) -> list[Prediction]:
        results = list(self._engine.classify_all(accounts))
        if failed := [result.error.message for result in results if result.HasField("error")]:
            raise RuntimeError(failed[0])
        return [result.predictions["model"] for result in results]


@dataclass
class Sheet:
    figures: dict[str, float] = field(default_factory=dict)
    rows: list[list[Cell]] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)

    def add(
        self,
        name: str,
        value: float | np.floating[Any],
        count: int,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        bounds = {">=": at_least, "<=": at_most}
        target = ", ".join(f"{sign} {bound}" for sign, bound in bounds.items() if bound is not None)
        met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
        verdict = target and ("met" if met else "MISSED")
        if verdict == "MISSED":
            self.missed.append(name)
        self.figures[name] = round(float(value), 4)
        self.rows.append([name, count, float(value), target, verdict])

    def show(self) -> None:
        show_table(["figure", "of", "value", "target", ""], self.rows)


def show_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    write_table(sys.stdout, header, rows)
    print(flush=True)
