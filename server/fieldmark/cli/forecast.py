"""`fieldmark forecast`."""

from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from fieldmark.cli import options
from fieldmark.cli.formats import choose_rows_format
from fieldmark.cli.reading import FOR_POSTS, ShownReading, input_options, say
from fieldmark.errors import FieldmarkError
from fieldmark.output.rows import write_rows
from fieldmark.readers.records import ReadOptions
from fieldmark.readers.tables.cells import parse_datetime

STUDIED = 10  # Hashtags, unless they are named.


def known_zone(
    _context: click.Context, _option: click.Parameter, name: str | None
) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(f"{name!r} is not a zone such as Europe/Paris") from None


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.INPUT_FILE)
@click.option("--hashtag", "names", multiple=True, help="Only this hashtag. Repeatable.")
@click.option(
    "--timezone",
    "zone",
    callback=known_zone,
    metavar="NAME",
    help="For hours of the day, and times that name no zone. By default the table's, or UTC.",
)
@click.option(
    "--study",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help=f"Also write a regression study of the named hashtags, or the {STUDIED} busiest.",
)
@click.option(
    "--split",
    "splits",
    multiple=True,
    metavar="TIME",
    help="Start a new period of the study here. Repeatable.",
)
@options.output_option
@options.rows_format_option
@input_options(*FOR_POSTS)
def forecast(
    files: tuple[Path, ...],
    names: tuple[str, ...],
    zone: tzinfo | None,
    study: Path | None,
    splits: tuple[str, ...],
    output: Path,
    output_format: str | None,
    read_options: ReadOptions,
) -> None:
    """Predict each hashtag's next hour, from dumps or tables of hashtag, hour and tweets."""
    from fieldmark.analysis.hashtags import FORECAST_COLUMNS, HashtagCollector, forecast_rows

    if study:
        from fieldmark.analysis.study_report import write_study
    output_format = choose_rows_format(output_format, output, files)
    collector = HashtagCollector(zone)
    reading = ShownReading(files, read_options, collector.tables)
    for record in reading.records():
        collector.add(record)
    if not (series := collector.series(reading.log)):
        raise FieldmarkError(f"found nothing to forecast: expected {collector.tables.expected}")
    if wanted := {name.lstrip("#").casefold() for name in names}:
        series = [each for each in series if each.hours.name.casefold() in wanted]
        if missing := wanted - {each.hours.name.casefold() for each in series}:
            raise FieldmarkError(f"there is no hashtag {min(missing)!r}")
    moments = sorted(split_time(text, series[0].hours.zone or UTC) for text in splits)
    written = write_rows(output, output_format, FORECAST_COLUMNS, forecast_rows(series))
    if study:
        studied = series if names else sorted(series, key=lambda each: -each.total)[:STUDIED]
        say(f"The study is {write_study(study, studied, moments)}")
    reading.finish(f"{written:,} written")


def split_time(text: str, zone: tzinfo) -> datetime:
    try:
        if moment := parse_datetime(text, zone=zone):
            return moment
        raise ValueError("it is blank")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--split") from None
