"""Measure in rounds, and keep each round's figures."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENTS = ROOT / "build" / "peers"  # `run.sh` fills it.
RESULTS = ROOT / "build" / "benchmarks"

T = TypeVar("T")


def option_parser(description: str | None, rounds: int, seconds: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--seconds", type=float, default=seconds, help="of each measurement")
    return parser


def in_turn(contenders: Sequence[T], round_number: int) -> Sequence[T]:
    """Every other round is reversed, so that a drift in the machine's speed favours none."""
    return contenders[::-1] if round_number % 2 else contenders


def save_rounds(name: str, figures: object) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(figures, indent=1) + "\n")
