"""Print figures as Markdown tables, ready for docs/performance.md."""

import statistics
from collections.abc import Iterable, Sequence


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print_header(title, header)
    for row in rows:
        print_row(row)
    print(flush=True)


def print_header(title: str, header: Sequence[str]) -> None:
    print(f"{title}:\n")
    print_row(header)
    print("|---" * len(header) + "|", flush=True)


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def with_spread(rounds: Sequence[float], style: str = ",.0f") -> str:
    """The median, and half the range of the rounds as a share of it."""
    if not rounds:
        return ""
    median = statistics.median(rounds)
    return f"{median:{style}} ±{(max(rounds) - min(rounds)) / 2 / median:.0%}"


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [one / other for one, other in zip(above, below, strict=True)]
