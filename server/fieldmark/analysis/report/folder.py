"""Write a report's folder: its tables, which are laid out here, and its other files."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

from fieldmark.analysis.report import charts, results
from fieldmark.analysis.report.dump import DumpAnalysis
from fieldmark.analysis.report.gexf import write_gexf
from fieldmark.analysis.report.methods import methods_of
from fieldmark.analysis.report.page import write_report
from fieldmark.analysis.report.provenance import Provenance
from fieldmark.analysis.shares.estimates import OTHER_PRONOUNS, UNANSWERED, ModelShares
from fieldmark.analysis.shares.groups import compared, difference
from fieldmark.analysis.shares.score_shares import Share
from fieldmark.analysis.spread.cascades import ACCOUNT_COLUMNS, SIZE_COLUMNS
from fieldmark.analysis.spread.forecasts import FORECAST_COLUMNS
from fieldmark.output.destination import Destination, Source, open_together
from fieldmark.output.formats import choose_format
from fieldmark.output.record import remove_own_output
from fieldmark.output.results import distinct_columns
from fieldmark.output.rows import Cell, Columns, write_rows

Table = tuple[Columns, Iterable[Sequence[Cell]]]

REPORT, PROVENANCE, FORMATS = "report.html", "provenance.json", ("csv", "jsonl", "parquet")
OTHER_FILES = ("reshares.gexf", "results.txt", "methods.txt", PROVENANCE, REPORT)
COUNT_COLUMNS = {name: name for name in ("scored", "stated", OTHER_PRONOUNS)}
COUNT_COLUMNS |= {reason: f"unanswered_{reason}" for reason in UNANSWERED}
SHARE_COLUMNS: Columns = {"class": str, "of": str, "share": float, "low": float, "high": float}
SHARE_COLUMNS |= {"reason": str, "model": str, "method": str, "labelled": int, "accounts": int}
SHARE_COLUMNS |= dict.fromkeys((*COUNT_COLUMNS.values(), "with_label"), int)
GROUP_COLUMNS: Columns = {"by": str, "group": str} | SHARE_COLUMNS | {"posts": int}
DIFFERENCE_COLUMNS: Columns = dict.fromkeys(
    ("by", "group", "other_group", "model", "class", "of"), str
)
DIFFERENCE_COLUMNS |= dict.fromkeys(("share", "other_share", "difference", "low", "high"), float)
RESHARE_COLUMNS: Columns = {"model": str, "resharer": str, "author": str, "reshares": int}
RESHARE_COLUMNS |= {"share": float, "overall_share": float}
PROFILE_COLUMNS: Columns = {"name": str, "followers": int, "posts": int}
PROFILE_COLUMNS |= {"reshares_made": int, "reshares_received": int, "influence": float}
PROFILE_COLUMNS |= {"total_influence": float, "only_reshared": bool}


class ReportFolder:
    """The places of a report's files. They are checked at once, before the dump is read."""

    def __init__(self, path: Path, table_format: str, source: Source, sample: Path | None) -> None:
        self._format = choose_format(table_format, path / REPORT, FORMATS)
        self._path = path
        self._names = [*(f"{name}.{table_format}" for name in TABLES), *OTHER_FILES]
        self._files = {
            name: Destination(path / name, source, [sample], named_by_user=False)
            for name in (*self._names, *charts.FILE_NAMES)
        }

    def write(self, analysis: DumpAnalysis, made: Provenance) -> None:
        methods, findings = methods_of(analysis, made), results.results_of(analysis, made)
        drawn, provenance = charts.draw_charts(analysis), json.dumps(made, indent=2) + "\n"
        stale = set(charts.FILE_NAMES) - drawn.keys()
        earlier = self._path / PROVENANCE
        if not (earlier.is_file() and earlier.read_bytes() == provenance.encode()):
            stale |= {
                f"{name}.{each}" for name in TABLES for each in FORMATS if each != self._format
            }
        with open_together([self._files[name] for name in (*drawn, *self._names)]) as files:
            for file, content in zip(files, drawn.values(), strict=False):
                file.buffer.write(content)
            *tables, network, results_file, methods_file, record, page = files[len(drawn) :]
            for file, table in zip(tables, TABLES.values(), strict=True):
                write_rows(file, self._format, *table(analysis))
            write_gexf(network, analysis)
            results_file.write(f"{results.TITLE}\n\n{findings}\n")
            methods_file.write(str(methods))
            record.write(provenance)
            beside = [*self._names[:-1], *drawn]
            write_report(page.buffer, analysis, made, methods, findings, beside)
        for name in stale:  # They would pass for this report's.
            remove_own_output(self._path / name)


def account_table(analysis: DumpAnalysis) -> Table:
    _, *spread = ACCOUNT_COLUMNS.items()
    no_cascades: list[Cell] = ["", 0, *[None] * (len(spread) - 1)]
    made, received = analysis.network.made, analysis.network.received
    rows = (
        [
            *each.row,
            *(each.name, each.followers, each.posts, made[row], received[row]),
            *(*analysis.influence_of(each.id), each.only_reshared),
            *analysis.owners.get(each.id, no_cascades)[1:],
        ]
        for row, each in enumerate(analysis.accounts)
    )
    columns = [*analysis.result_columns.items(), *PROFILE_COLUMNS.items(), *spread]
    return distinct_columns(columns), rows


def population_rows(analysis: DumpAnalysis) -> Iterator[list[Cell]]:
    for population, shares in analysis.populations.items():
        for row in share_rows(shares):
            yield [*row, population]


def group_rows(analysis: DumpAnalysis) -> Iterator[list[Cell]]:
    for group in analysis.groups:
        for row in share_rows(group.shares):
            yield [group.by, group.name, *row, group.posts]


def share_rows(by_model: dict[str, ModelShares]) -> Iterator[list[Cell]]:
    for model, shares in by_model.items():
        counts = [shares.counts[name] for name in COUNT_COLUMNS]
        method = "labels" if shares.labelled else "scores_widened" if shares.widened else "scores"
        for label, figures in shares.figures.items():
            basis = [shares.labelled, sum(counts), *counts, shares.with_label.get(label)]
            for counted, (share, reason) in figures.items():
                how = "" if not share else "counted" if share.low == share.high else method
                yield [label, counted, *share_cells(share), reason, model, how, *basis]


def share_cells(share: Share | None) -> list[Cell]:
    return [round(each, 4) for each in share] if share else [None] * 3


def difference_rows(analysis: DumpAnalysis) -> Iterator[list[Cell]]:
    for first, second in compared(analysis.groups):
        for name, model in analysis.models.items():
            for label in model.labels:
                own, others = (group.shares[name].figures[label] for group in (first, second))
                for counted in filter(others.__contains__, own):
                    one, other = own[counted].share, others[counted].share
                    cells = [share_cells(share)[0] for share in (one, other)]
                    cells += share_cells(one and other and difference(one, other))
                    yield [first.by, first.name, second.name, name, label, counted, *cells]


def reshare_rows(analysis: DumpAnalysis) -> Iterator[list[Cell]]:
    for model, counts in analysis.reshares_by_class.items():
        made, received = Counter[str](), Counter[str]()
        for (resharer, author), count in counts.items():
            made[resharer] += count
            received[author] += count
        for resharer, author in product(sorted(made), sorted(received)):
            count = counts[resharer, author]
            share, overall = count / made[resharer], received[author] / counts.total()
            yield [model, resharer, author, count, round(share, 4), round(overall, 4)]


TABLES: dict[str, Callable[[DumpAnalysis], Table]] = {
    "accounts": account_table,
    "shares": lambda analysis: (SHARE_COLUMNS | {"population": str}, population_rows(analysis)),
    "group_shares": lambda analysis: (GROUP_COLUMNS, group_rows(analysis)),
    "differences": lambda analysis: (DIFFERENCE_COLUMNS, difference_rows(analysis)),
    "reshares": lambda analysis: (RESHARE_COLUMNS, reshare_rows(analysis)),
    "cascades": lambda analysis: (SIZE_COLUMNS, analysis.cascade_rows),
    "hashtags": lambda analysis: (FORECAST_COLUMNS | {"posts": int}, analysis.hashtag_rows),
}
