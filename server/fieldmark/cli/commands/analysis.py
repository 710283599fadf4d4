"""`fieldmark analyze`, `cascades`, `influence` and `forecast`, which each analyse a dump."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fieldmark
from fieldmark.cli import options
from fieldmark.cli.connection import credentials_options
from fieldmark.cli.messages import warn
from fieldmark.cli.reading import finish_reading, input_options, open_files
from fieldmark.output.formats import FORMATS, choose_format

if TYPE_CHECKING:
    from fieldmark.api.spread import Rows

HAWKES_MODELS = ("EXP", "mEXP", "PL", "mPL", "EXPN", "mEXPN", "PLN", "mPLN")

counted_at_option = click.option(
    "--counted-at",
    metavar="TIME",
    help="When the dump's counts of reshares were taken, if its records do not say. Without it, "
    "such a count predicts no growth.",
)


@click.command()
@options.files_argument
@options.folder_option(
    "--out",
    "Where report.html, its tables and its charts go, in place of any from an earlier run.",
    required=True,
)
@click.option(
    "--format", type=click.Choice(["csv", "jsonl", "parquet"]), default="csv", help="Of the tables."
)
@click.option(
    "--labels",
    type=options.EXISTING_FILE,
    metavar="CSV",
    help="Correct the shares with your labels for a sample from `fieldmark labels --sample`.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Also give the shares for each value of this column, such as lang or user.location, or "
    "for each input with `file`. Repeat it for several.",
)
@click.option(
    "--timezone",
    metavar="ZONE",
    help="In which days and hours start, such as Asia/Tokyo. UTC by default.",
)
@options.population_option
@counted_at_option
@options.models_option
@click.option(
    "--role", default="role", metavar="NAME", help="Use this model, such as role-large, as role."
)
@options.server_option
@options.device_option
@input_options()
@credentials_options
def analyze(files: tuple[Path, ...], read_options: dict[str, Any], **settings: Any) -> None:
    """Write a report on the accounts, cascades and hashtags in FILES, with its tables."""
    reading = open_files(files, read_options)
    on_classified = partial(warn, "fitting cascades and writing the report")
    report = fieldmark.analyze(reading, on_classified=on_classified, **settings)
    for line in report.summary:
        warn(line)
    warn(f"The report is {report.path}")
    finish_reading(reading, f"{report.accounts:,} written")


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the files to read, and the options for reading them and for writing the table."""
    command = input_options("encoding", "date_order", "columns", "text_column")(command)
    return options.files_argument(options.output_option(options.format_option(FORMATS)(command)))


def write_table(compute: Callable[..., "Rows"], output: Path, **settings: Any) -> None:
    """Write the rows that one of the API's functions computes from the files."""
    output_format = choose_format(settings.pop("format"), output)
    reading = open_files(settings.pop("files"), settings.pop("read_options"))
    written = compute(reading, **settings).write(output, output_format)
    if study := settings.get("study"):
        warn(f"The study is {study / 'study.html'}")
    finish_reading(reading, f"{written:,} written")


@click.command()
@click.option(
    "--observe",
    type=options.NumberRange(0, 1e12),
    metavar="SECONDS",
    help="Use only this much of each cascade. By default, all that the file has.",
)
@click.option(
    "--hawkes",
    type=click.Choice([*HAWKES_MODELS, "none"]),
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
@counted_at_option
@options.folder_option(
    "--plot", "Draw the largest cascades with their fitted intensities and kernels."
)
@table_options
def cascades(**given: Any) -> None:
    """Fit and predict the cascades in FILES: dumps, or tables of cascade_id, time and magnitude."""
    write_table(fieldmark.cascades, **given)


@click.command()
@click.option("--theta", default=6.8e-5, help="How fast an event is forgotten, per second.")
@click.option("--beta", default=1.0, help="How much followers count.")
@click.option("--per-event", is_flag=True, help="A row per event, not per account.")
@click.option(
    "--from-event",
    type=(str, int),
    metavar="CASCADE_ID N",
    help="The chance that each later event descends from this one. The root is 0.",
)
@table_options
def influence(**given: Any) -> None:
    """Rank the accounts in FILES by how many events descend from theirs, in all and on average."""
    write_table(fieldmark.influence, **given)


@click.command()
@click.option("--hashtag", "hashtags", multiple=True, help="Only this hashtag. Repeatable.")
@click.option(
    "--at", metavar="TIME", help="Forecast the hour of this time, from the whole hours before it."
)
@click.option(
    "--timezone",
    metavar="NAME",
    help="For hours of the day, and times that name no zone. By default the table's, or UTC.",
)
@options.folder_option(
    "--study", "Also write a regression study of the named hashtags, or the 10 busiest."
)
@click.option(
    "--split",
    "splits",
    multiple=True,
    metavar="TIME",
    help="Start a new period of the study here. Repeatable.",
)
@table_options
def forecast(**given: Any) -> None:
    """Predict each hashtag's next hour, from dumps or tables of hashtag, hour and tweets.

    A dump's volumes describe the dump: a sample's forecast is of the sample, not of the network.
    """
    write_table(fieldmark.forecast, **given)
