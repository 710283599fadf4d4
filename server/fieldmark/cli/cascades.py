"""`fieldmark cascades` and `fieldmark influence`."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fieldmark.cli import options
from fieldmark.cli.formats import choose_rows_format
from fieldmark.cli.reading import FOR_POSTS, ShownReading, input_options
from fieldmark.errors import FieldmarkError
from fieldmark.output.rows import Cell, Columns, write_rows
from fieldmark.readers.records import ReadOptions

if TYPE_CHECKING:
    from fieldmark.diffusion import Cascade

MODELS = ("EXP", "mEXP", "PL", "mPL", "EXPN", "mEXPN", "PLN", "mPLN")
SHOWN_IN_A_TABLE = 11  # Columns. The parameters after them would not fit a terminal.
files_argument = click.argument("files", nargs=-1, required=True, type=options.INPUT_FILE)


@click.command()
@files_argument
@click.option(
    "--observe",
    type=click.FloatRange(0, 1e12),
    metavar="SECONDS",
    help="Use only this much of each cascade. By default, all that the file has.",
)
@click.option(
    "--hawkes",
    type=click.Choice([*MODELS, "none"]),
    default="mPL",
    help="The model to fit. It does not change predicted_size, and none is much faster.",
)
@click.option(
    "--by",
    type=click.Choice(["cascade", "account", "pair"]),
    default="cascade",
    help="A row per cascade; per account, fitted to all that it started; or per pair of accounts, "
    "with the distance between their fits.",
)
@click.option(
    "--top",
    type=click.IntRange(1),
    help="Only the largest cascades or accounts. By default 10 for plots, 100 for pairs, else all.",
)
@click.option(
    "--plot",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Draw the largest cascades with their fitted intensities and kernels.",
)
@options.output_option
@options.rows_format_option
@input_options(*FOR_POSTS)
def cascades(
    files: tuple[Path, ...],
    observe: float | None,
    hawkes: str,
    by: str,
    top: int | None,
    plot: Path | None,
    output: Path,
    output_format: str | None,
    read_options: ReadOptions,
) -> None:
    """Fit and predict the cascades in FILES: dumps, or tables of cascade_id, time and magnitude."""
    from fieldmark.analysis import cascades as analysis
    from fieldmark.diffusion import fit, model_distance

    if hawkes == "none" and (plot or by != "cascade"):
        raise click.UsageError("--plot and --by need a Hawkes model")
    output_format = choose_rows_format(output_format, output, files)
    found, reading = read_cascades(files, read_options, observe)
    largest = sorted(found, key=len, reverse=True)
    if plot:
        draw(largest[: top or 10], hawkes, plot)
    if by == "cascade":
        model = None if hawkes == "none" else hawkes
        columns = analysis.cascade_columns(model)
        rows = analysis.cascade_rows(largest[:top] if top else found, model)
    elif not (owned := list(analysis.by_owner(found).items())):
        raise FieldmarkError(f"--by {by} needs a user_id column")
    elif by == "account":
        columns = analysis.ACCOUNT_COLUMNS
        rows = (analysis.account_row(owner, own, fit(own, hawkes)) for owner, own in owned[:top])
    else:
        fits = {owner: fit(own, hawkes) for owner, own in owned[: top or 100]}
        columns = {"user_id": str, "other_id": str, "distance": float}
        rows = ([a, b, model_distance(fits[a], fits[b])] for a, b in combinations(fits, 2))
    written = write_rows(output, output_format, columns, rows, SHOWN_IN_A_TABLE)
    reading.finish(f"{written:,} written")


@click.command()
@files_argument
@click.option("--theta", default=6.8e-5, help="How fast an event is forgotten, per second.")
@click.option("--beta", default=1.0, help="How much followers count.")
@click.option("--per-event", is_flag=True, help="A row per event, not per account.")
@click.option(
    "--from-event",
    type=(str, int),
    metavar="CASCADE_ID N",
    help="The chance that each later event descends from this one. The root is 0.",
)
@options.output_option
@options.rows_format_option
@input_options(*FOR_POSTS)
def influence(
    files: tuple[Path, ...],
    theta: float,
    beta: float,
    per_event: bool,
    from_event: tuple[str, int] | None,
    output: Path,
    output_format: str | None,
    read_options: ReadOptions,
) -> None:
    """Rank the accounts in FILES by how many events descend, on average, from each of theirs."""
    from fieldmark.diffusion import account_influence, event_influence, pairwise_influence

    output_format = choose_rows_format(output_format, output, files)
    found, reading = read_cascades(files, read_options, None)
    columns: Columns = {"cascade_id": str, "event": int, "time": float, "user_id": str}
    columns["influence"] = float
    rows: Iterator[Sequence[Cell]]
    if from_event:
        cascade_id, event = from_event
        if not (chosen := next((each for each in found if each.id == cascade_id), None)):
            raise FieldmarkError(f"there is no cascade {cascade_id!r}")
        scores = pairwise_influence(chosen, event, theta, beta).tolist()
        rows = iter(event_rows(chosen, scores)[event + 1 :])
    elif per_event:
        parts = (event_rows(each, event_influence(each, theta, beta).tolist()) for each in found)
        rows = (row for part in parts for row in part)
    elif accounts := account_influence(found, theta, beta):
        columns, rows = {"user_id": str, "influence": float, "events": int}, iter(accounts)
    else:
        raise FieldmarkError("no event has a user_id; --per-event needs none")
    reading.finish(f"{write_rows(output, output_format, columns, rows):,} written")


def read_cascades(
    files: Sequence[Path], read_options: ReadOptions, observe: float | None
) -> tuple[list["Cascade"], ShownReading]:
    from fieldmark.analysis.cascades import CascadeCollector

    collector = CascadeCollector()
    reading = ShownReading(files, read_options, collector.tables)
    for record in reading.records():
        collector.add(record)
    if not (found := collector.cascades(reading.log, observe)):
        raise FieldmarkError(f"found no cascades: expected {collector.tables.expected}")
    return found, reading


def event_rows(cascade: "Cascade", scores: Sequence[float]) -> list[list[Cell]]:
    users = cascade.users or [""] * len(cascade)
    events = enumerate(zip(cascade.times.tolist(), users, scores, strict=True))
    return [[cascade.id, number, *event] for number, event in events]


def draw(largest: Sequence["Cascade"], model: str, folder: Path) -> None:
    from fieldmark.analysis.plots import cascade_figure
    from fieldmark.diffusion import fit

    folder.mkdir(parents=True, exist_ok=True)
    for rank, cascade in enumerate(largest, start=1):
        name = re.sub(r"[^A-Za-z0-9]+", "-", cascade.id)[-60:]
        cascade_figure(cascade, fit(cascade, model)).savefig(folder / f"{rank}-{name}.png", dpi=130)
