"""Print figures as Markdown tables, ready for docs/performance.md."""

from collections.abc import Iterable, Sequence


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    print(f"{title}:", "", *lines, "", sep="\n", flush=True)
