"""How far posts and hashtags spread: cascades, influence and forecasts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from fieldmark.api.inputs import FilePath, Source, as_tuple, check_number, open_input
from fieldmark.common.errors import FieldmarkError, InvalidOption, check_choice
from fieldmark.output.destination import Destination, open_together
from fieldmark.output.formats import choose_format
from fieldmark.output.rows import Cell, Columns, write_rows
from fieldmark.readers.observations.rows.times import parse_datetime
from fieldmark.readers.reading import Reading

if TYPE_CHECKING:
    from fieldmark.analysis.spread.cascade_collector import CascadeCollector
    from fieldmark.diffusion import Cascade

Time = str | date

CASCADES_PLOTTED, ACCOUNTS_PAIRED, HASHTAGS_STUDIED = 10, 100, 10  # By default.
MAX_TABLE_COLUMNS = 14  # The Hawkes parameters after these would not fit a terminal.


@dataclass
class Rows(Iterator[dict[str, Cell]]):
    """A table whose rows are computed as they are read. Iterate over it, or write it, once."""

    columns: Columns
    _cells: Iterator[Sequence[Cell]]
    _source: Reading
    _is_started: bool = False

    def __next__(self) -> dict[str, Cell]:
        self._is_started = True
        return dict(zip(self.columns, next(self._cells), strict=True))

    def write(self, output: FilePath = "-", format: str | None = None) -> int:
        """Write the rows to a file or standard output, and return their number."""
        if self._is_started:
            raise FieldmarkError(f"these rows were already read; compute them again for {output}")
        format = choose_format(format, Path(output))
        destination = Destination(Path(output), self._source)
        self._is_started = True
        with destination.open() as file:
            return write_rows(file, format, self.columns, self._cells, MAX_TABLE_COLUMNS)


def cascades(
    source: Source,
    *,
    observe: float | None = None,
    hawkes: str | None = "mPL",
    by: str = "cascade",
    top: int | None = None,
    plot: FilePath | None = None,
    counted_at: Time | None = None,
    **options: Any,
) -> Rows:
    """Fit and predict cascades. `by` gives a row per "cascade", "account" or "pair" of accounts.

    `counted_at` is when the dump's counts of reshares were taken, if its records do not say.
    """
    from fieldmark.analysis.spread import cascades as analysis
    from fieldmark.diffusion import fit, model_distance
    from fieldmark.diffusion.sampled import known_size

    model = None if hawkes == "none" else hawkes
    check_choice("--by", by, ("cascade", "account", "pair"))
    check_number("--top", top, 1)
    check_number("--observe", observe, 0, 10**12, whole=False)
    if not model and (plot or by != "cascade"):
        raise InvalidOption("--plot and --by need a Hawkes model")
    reading = open_for_rows(source, options)
    found, collector = read_cascades(reading, observe, parse_counted_at(counted_at))
    largest = sorted(found, key=known_size, reverse=True)
    if plot and model:
        from fieldmark.analysis.spread.cascade_plot import cascade_figure, figure_name

        for rank, cascade in enumerate(largest[: top or CASCADES_PLOTTED], start=1):
            path = Path(plot, figure_name(rank, cascade))
            with Destination(path, reading, named_by_user=False).open() as file:
                figure = cascade_figure(cascade, fit(cascade, model))
                figure.savefig(file.buffer, format="png", dpi=130)
    if by == "cascade" or not model:
        collector.note_undated_counts(found, reading.log)
        columns = analysis.cascade_columns(model)
        rows = analysis.cascade_rows(largest[:top] if top else found, model)
    elif not (owned := list(analysis.by_owner(found).items())):
        raise FieldmarkError(f"--by {by} needs a user_id column")
    elif by == "account":
        columns = analysis.ACCOUNT_COLUMNS
        rows = analysis.account_rows(owned[:top], model)
    else:
        fits = {owner: fit(own, model) for owner, own in owned[: top or ACCOUNTS_PAIRED]}
        columns = analysis.PAIR_COLUMNS
        rows = ([a, b, model_distance(fits[a], fits[b])] for a, b in combinations(fits, 2))
    return Rows(columns, rows, reading)


def influence(
    source: Source,
    *,
    theta: float = 6.8e-5,
    beta: float = 1.0,
    per_event: bool = False,
    from_event: tuple[str, int] | None = None,
    **options: Any,
) -> Rows:
    """Rank accounts by how many events descend from theirs, and give the mean too.

    `from_event` is a cascade's id and an event's number in it, where the root is 0.
    """
    from fieldmark.analysis.spread.cascades import EVENT_COLUMNS, INFLUENCE_COLUMNS, event_rows
    from fieldmark.diffusion import account_influence, event_influence, pairwise_influence

    reading = open_for_rows(source, options)
    found, collector = read_cascades(reading)
    handle_of = collector.handle_of
    if from_event:
        cascade_id, event = from_event
        if not (chosen := next((each for each in found if each.id == cascade_id), None)):
            raise FieldmarkError(f"there is no cascade {cascade_id!r}")
        scores = pairwise_influence(chosen, event, theta, beta).tolist()
        return Rows(
            EVENT_COLUMNS, iter(event_rows(chosen, scores, handle_of)[event + 1 :]), reading
        )
    if per_event:
        parts = (
            event_rows(each, event_influence(each, theta, beta).tolist(), handle_of)
            for each in found
        )
        return Rows(EVENT_COLUMNS, (row for part in parts for row in part), reading)
    if not (accounts := account_influence(found, theta, beta)):
        raise FieldmarkError("no event has a user_id; --per-event needs none")
    rows = ((user, handle_of(user), total, mean, events) for user, mean, events, total in accounts)
    return Rows(INFLUENCE_COLUMNS, rows, reading)


def forecast(
    source: Source,
    *,
    hashtags: Sequence[str] | str = (),
    timezone: str | None = None,
    at: str | datetime | int | None = None,
    study: FilePath | None = None,
    splits: Sequence[str] | str = (),
    **options: Any,
) -> Rows:
    """Predict each hashtag's next hour, or the hour of `at` from those before it.

    `study` is a folder for a regression study.
    """
    from fieldmark.analysis.spread.forecasts import FORECAST_COLUMNS, forecast_rows
    from fieldmark.analysis.spread.hashtags import HashtagCollector

    if study:  # A missing extra raises before the files are read.
        from fieldmark.analysis.spread.study import STUDY_FILES, write_study
    collector = HashtagCollector(parse_zone(timezone) if timezone else None)
    reading = open_for_rows(source, options)
    if study:
        pages = [Destination(Path(study, n), reading, named_by_user=False) for n in STUDY_FILES]
    for record in reading.records(collector.tables):
        collector.add(record)
    reading.finish()
    end = None if at is None else parse_at(str(at), collector.zone)
    series = collector.series(reading.log, end)
    if not series and at is not None and (collector.has_posts or collector.tables.hashtags):
        raise InvalidOption(f"--at: no hashtag has a whole hour before {at}")
    if not series:
        raise FieldmarkError(f"found nothing to forecast: expected {collector.tables.expected}")
    if wanted := {name.lstrip("#").casefold() for name in as_tuple(hashtags)}:
        series = [each for each in series if each.hours.name.casefold() in wanted]
        if missing := wanted - {each.hours.name.casefold() for each in series}:
            raise FieldmarkError(f"there is no hashtag {min(missing)!r}")
    if collector.has_posts:
        reading.log.note("volumes count this dump's posts; if it is a sample, the network has more")
    zone = collector.zone or UTC
    moments = sorted(parse_time("--split", str(split), zone) for split in as_tuple(splits))
    if study:
        busiest = sorted(series, key=lambda each: -each.total)[:HASHTAGS_STUDIED]
        with open_together(pages) as (page, figures):
            write_study(page, figures, series if wanted else busiest, moments)
    return Rows(FORECAST_COLUMNS, forecast_rows(series), reading)


def open_for_rows(source: Source, options: dict[str, Any]) -> Reading:
    """Open a source whose rows may be written only after it has been read."""
    reading = open_input(source, **options)
    _ = reading.inputs  # Found now, since an iterator's files are known only while it reads them.
    return reading


def read_cascades(
    reading: Reading, observe: float | None = None, counted_at: float | None = None
) -> tuple[list["Cascade"], "CascadeCollector"]:
    from fieldmark.analysis.spread.cascade_collector import CascadeCollector

    collector = CascadeCollector(counted_at)
    for record in reading.records(collector.tables):
        collector.add(record)
    reading.finish()
    if not (found := collector.cascades(reading.log, observe)):
        raise FieldmarkError(f"found no cascades: expected {collector.tables.expected}")
    return found, collector


def parse_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidOption(f"--timezone: {name!r} is not a zone such as Europe/Paris") from None


def parse_counted_at(time: Time | None, zone: tzinfo | None = None) -> float | None:
    return None if time is None else parse_time("--counted-at", str(time), zone or UTC).timestamp()


def parse_at(text: str, zone: tzinfo | None) -> float:
    """Read --at as seconds. It is a time, or with no zone, the number of an hour."""
    if zone:
        return parse_time("--at", text, zone).timestamp()
    if not (text.isdecimal() and len(text) < 6):
        raise InvalidOption(f"--at: the table numbers its hours, and {text!r} is not such a number")
    return timedelta(hours=int(text)).total_seconds()


def parse_time(option: str, text: str, zone: tzinfo) -> datetime:
    try:
        if moment := parse_datetime(text, zone=zone):
            return moment
        raise ValueError("it is blank")
    except ValueError as error:
        raise InvalidOption(f"{option}: {error}") from None
