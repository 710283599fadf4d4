"""Write a dump's tables and report into a folder."""

from pathlib import Path

from fieldmark.analysis.cascades import SIZE_COLUMNS
from fieldmark.analysis.hashtags import FORECAST_COLUMNS
from fieldmark.analysis.rows import Cell, Columns
from fieldmark.analysis.shares import CALIBRATIONS
from fieldmark.analysis.survey import Survey
from fieldmark.output.rows import write_rows
from fieldmark.readers.records import Tally
from fieldmark.report.page import write_report

REPORT = "report.html"
TABLES = ("accounts", "cascades", "hashtags", "shares")
SHARE_COLUMNS: Columns = {"class": str, "of": str, "share": float, "low": float, "high": float}


def write_folder(
    folder: Path, survey: Survey, sources: list[str], tally: Tally, table_format: str = "csv"
) -> None:
    shares: list[list[Cell]] = [
        [label, counted, *(round(figure, 4) for figure in share)]
        for model in CALIBRATIONS
        for label, both in survey.shares[model][0].items()
        for counted, share in both._asdict().items()
        if share
    ]
    tables = (
        (survey.account_columns, survey.account_rows()),
        (SIZE_COLUMNS, survey.cascade_rows),
        (FORECAST_COLUMNS | {"posts": int}, survey.hashtag_rows),
        (SHARE_COLUMNS, shares),
    )
    folder.mkdir(parents=True, exist_ok=True)
    for name, (columns, rows) in zip(TABLES, tables, strict=True):
        write_rows(folder / f"{name}.{table_format}", table_format, columns, rows)
    write_report(folder / REPORT, survey, sources, tally)
