"""Hashtags' forecasts, and the study of them."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from fieldmark.api.inputs import FilePath, Source, as_tuple
from fieldmark.api.rows import Rows, open_for_rows
from fieldmark.errors import FieldmarkError, InvalidOption
from fieldmark.output.destination import Destination, open_together
from fieldmark.readers.tables.times import parse_datetime

HASHTAGS_STUDIED = 10  # By default.


def forecast(
    source: Source,
    *,
    hashtags: Sequence[str] | str = (),
    timezone: str | None = None,
    study: FilePath | None = None,
    splits: Sequence[str] | str = (),
    **options: Any,
) -> Rows:
    """Predict each hashtag's next hour. `study` is a folder for a regression study."""
    from fieldmark.analysis.hashtags import FORECAST_COLUMNS, HashtagCollector, forecast_rows

    if study:  # A missing extra raises before the files are read.
        from fieldmark.analysis.study_report import STUDY_FILES, write_study
    collector = HashtagCollector(parse_zone(timezone) if timezone else None)
    reading = open_for_rows(source, options)
    if study:
        pages = [Destination(Path(study, n), reading, named_by_user=False) for n in STUDY_FILES]
    for record in reading.records(collector.tables):
        collector.add(record)
    reading.finish()
    if not (series := collector.series(reading.log)):
        raise FieldmarkError(f"found nothing to forecast: expected {collector.tables.expected}")
    if wanted := {name.lstrip("#").casefold() for name in as_tuple(hashtags)}:
        series = [each for each in series if each.hours.name.casefold() in wanted]
        if missing := wanted - {each.hours.name.casefold() for each in series}:
            raise FieldmarkError(f"there is no hashtag {min(missing)!r}")
    zone = series[0].hours.zone or UTC
    moments = sorted(parse_split(str(split), zone) for split in as_tuple(splits))
    if study:
        busiest = sorted(series, key=lambda each: -each.total)[:HASHTAGS_STUDIED]
        with open_together(pages) as (page, figures):
            write_study(page, figures, series if wanted else busiest, moments)
    return Rows(FORECAST_COLUMNS, forecast_rows(series), reading)


def parse_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidOption(f"--timezone: {name!r} is not a zone such as Europe/Paris") from None


def parse_split(text: str, zone: tzinfo) -> datetime:
    try:
        if moment := parse_datetime(text, zone=zone):
            return moment
        raise ValueError("it is blank")
    except ValueError as error:
        raise InvalidOption(f"--split: {error}") from None
