"""Print figures as Markdown tables, ready for docs/performance.md."""

import statistics
from collections.abc import Iterable, Sequence


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    print(f"{title}:", "", *lines, "", sep="\n", flush=True)


def with_spread(rounds: Sequence[float], style: str = ",.0f") -> str:
    """The median, and half the range of the rounds as a share of it."""
    if not rounds:
        return ""
    median = statistics.median(rounds)
    return f"{median:{style}} ±{(max(rounds) - min(rounds)) / 2 / median:.0%}"


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [one / other for one, other in zip(above, below, strict=True)]
