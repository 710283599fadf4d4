"""Write a dump's tables and report into a folder."""

from collections.abc import Iterator
from pathlib import Path

from fieldmark.analysis.cascades import SIZE_COLUMNS
from fieldmark.analysis.dump import DumpAnalysis
from fieldmark.analysis.hashtags import FORECAST_COLUMNS
from fieldmark.analysis.shares import OTHER_PRONOUNS, UNANSWERED, ModelShares
from fieldmark.output.destination import Destination, Source, open_together
from fieldmark.output.rows import Cell, Columns, write_rows
from fieldmark.readers.records import ReadLog
from fieldmark.report.page import write_report

REPORT = "report.html"
TABLES = ("accounts", "cascades", "hashtags", "shares")
COUNT_COLUMNS = {name: name for name in ("scored", "stated", OTHER_PRONOUNS)}
COUNT_COLUMNS |= {reason: f"unanswered_{reason}" for reason in UNANSWERED}
SHARE_COLUMNS: Columns = {"class": str, "of": str, "share": float, "low": float, "high": float}
SHARE_COLUMNS |= {"reason": str, "model": str, "method": str, "labelled": int, "accounts": int}
SHARE_COLUMNS |= dict.fromkeys(COUNT_COLUMNS.values(), int)


def destinations_in(
    folder: Path,
    table_format: str = "csv",
    source: Source | None = None,
    sample: Path | None = None,
) -> list[Destination]:
    """The tables, and then the page."""
    names = [*(f"{name}.{table_format}" for name in TABLES), REPORT]
    return [Destination(folder / name, source, [sample], named_by_user=False) for name in names]


def write_folder(
    destinations: list[Destination],
    analysis: DumpAnalysis,
    sources: list[str],
    log: ReadLog,
    table_format: str = "csv",
) -> None:
    shares = [row for each in analysis.shares.items() for row in share_rows(*each)]
    tables = (
        (analysis.account_columns, analysis.account_rows()),
        (SIZE_COLUMNS, analysis.cascade_rows),
        (FORECAST_COLUMNS | {"posts": int}, analysis.hashtag_rows),
        (SHARE_COLUMNS, shares),
    )
    with open_together(destinations) as (*files, page):
        for file, (columns, rows) in zip(files, tables, strict=True):
            write_rows(file, table_format, columns, rows)
        write_report(page.buffer, analysis, sources, log)


def share_rows(model: str, shares: ModelShares) -> Iterator[list[Cell]]:
    counts = [shares.counts[name] for name in COUNT_COLUMNS]
    method = "labels" if shares.labelled else "scores_widened" if shares.widened else "scores"
    for label, figures in shares.figures.items():
        for counted, (share, reason) in figures.items():
            ends = [round(each, 4) for each in share] if share else [None] * 3
            how = "" if not share else "counted" if share.low == share.high else method
            yield [label, counted, *ends, reason, model, how, shares.labelled, sum(counts), *counts]
