"""Tables of cascades' events, and of hashtags' hours."""

import re
from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import chain, islice

from fieldmark.common.errors import FieldmarkError
from fieldmark.common.unicode import normalize
from fieldmark.readers.log import ReadLog, Summary
from fieldmark.readers.observations.rows import cells as cell
from fieldmark.readers.observations.rows import times
from fieldmark.readers.observations.rows.names import compact_name, spellings
from fieldmark.readers.observations.rows.sample import SAMPLE_ROWS
from fieldmark.readers.observations.spacing import HOUR, in_words, spacing_of
from fieldmark.readers.options import DateOrder, ReadOptions
from fieldmark.readers.records.table import Table

MAX_NUMBER = 1e12
MAX_NUMBERED_HOURS = 20_000  # A larger number in the hour column is a date.
WALL_CLOCK = timezone(timedelta(0), "local")  # For times that name no zone.
BASIC_COUNTS = ("tweets", "retweets", "followers_sum", "followers_max")
EXTRA_COUNTS = ("urls", "authors", "mentions", "hashtags")
NUMERAL = re.compile(r"[-+]?[\d.,]+(?:e[-+]?\d+)?", re.IGNORECASE)
TIME_OF_DAY = re.compile(r":|\dT\d|\d{9}|[ap]m", re.IGNORECASE)
AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")


class NamedColumns(ABC):
    """The base of the readers of cascade tables and hashtag tables."""

    names: Mapping[str, str]  # Each field's usual column names.
    needed: tuple[str, ...]
    holds: str

    def is_known(self, column: str) -> bool:
        return any(compact_name(column) in spellings(names) for names in self.names.values())

    def find_columns(self, table: Table, log: ReadLog, options: ReadOptions) -> dict[str, str]:
        """Each field's column, or nothing if the table is of another kind."""
        present = {compact_name(column): column for column in table.columns}
        given = {
            compact_name(k): column
            for k, column in options.given.items()
            if column in table.columns
        }
        columns = {
            field: found[name]
            for field, names in self.names.items()
            for found in (present, given)
            for name in reversed(spellings(names))
            if name in found
        }
        if not columns.keys() >= set(self.needed):
            return {}
        fields = {column: field for field, column in columns.items()}
        ignored = {column: "" for column in table.columns if column not in fields}
        log.show(Summary(table.name, f"{table.format} of {self.holds}", fields, ignored))
        return columns

    def read_table(self, table: Table, log: ReadLog, options: ReadOptions) -> bool:
        if not (columns := self.find_columns(table, log, options)):
            return False
        head = list(islice(table.rows, SAMPLE_ROWS))
        written = [row.cells[columns[self.needed[1]]] for row in head]
        for doubt in times.doubts_about(options.date_order, written):
            log.note(f"{table.name}: {doubt}")
        style = CellStyle(
            options.date_order or times.detect_date_order(written),
            decimal_mark(written, table.delimiter),
        )
        if fault := self.fault_in(
            [{f: row.cells[c] for f, c in columns.items()} for row in head], style
        ):
            raise FieldmarkError(f"{table.name}: {fault}")
        for line, cells, *_ in chain(head, table.rows):
            try:
                self.add({field: cells[column] for field, column in columns.items()}, style, log)
            except (times.AmbiguousDate, UnusableTable) as error:
                raise FieldmarkError(f"{table.name}:{line}: {error}") from None
            except ValueError as error:
                log.skip(f"{table.name}:{line}: {error}")
            else:
                log.count_read()
        return True

    def fault_in(self, rows: Sequence[Mapping[str, str]], style: "CellStyle") -> str:
        """Why a table that starts with these rows cannot be used, or "" if it can."""
        return ""

    @abstractmethod
    def add(self, cells: Mapping[str, str], style: "CellStyle", log: ReadLog) -> None:
        """Add one row. Raises ValueError if it is bad."""


class UnusableTable(ValueError):
    """A row error that fails the whole table, since skipping such rows would bias the results."""


@dataclass(frozen=True)
class CellStyle:
    date_order: DateOrder | None
    decimal_mark: str | None  # None if the table does not show it.

    def number(self, text: str) -> float:
        plain = cell.SPACING.sub("", text)
        if self.decimal_mark is None and AMBIGUOUS_NUMBER.fullmatch(plain):
            raise UnusableTable(
                f"{text!r} may have thousands or decimals; save the table with commas between "
                "its cells and points for decimals"
            )
        if self.decimal_mark == ",":
            plain = plain.replace(".", "").replace(",", ".")
        elif THOUSANDS.fullmatch(plain):
            plain = plain.replace(",", "")
        try:
            if abs(number := float(plain)) <= MAX_NUMBER:
                return number
        except ValueError:
            pass
        raise ValueError(f"{text.strip()[:40]!r} is not a number under {MAX_NUMBER:g}")


def decimal_mark(texts: Iterable[str], delimiter: str) -> str | None:
    for text in (cell.SPACING.sub("", text) for text in texts):
        last = max(".,", key=text.rfind)
        if last in text and NUMERAL.fullmatch(text) and not AMBIGUOUS_NUMBER.fullmatch(text):
            return last if text.count(last) == 1 else ".,".replace(last, "")
    return None if delimiter == ";" else "."


@dataclass
class Events:
    times: "array[float]" = field(default_factory=lambda: array("d"))
    marks: "array[float]" = field(default_factory=lambda: array("d"))
    users: list[str] = field(default_factory=list)
    stated_times: list[float] = field(default_factory=list)
    stated_counts: list[float] = field(default_factory=list)


class CascadeTables(NamedColumns):
    expected = "a table of cascade_id, time and magnitude, or a dump of posts with their times"
    needed = ("cascade_id", "time")
    holds = "cascades"

    def __init__(self) -> None:
        self.names = {
            "cascade_id": "cascade_id cascade",
            "time": "time time_seconds time_s seconds relative_time timestamp",
            "magnitude": "magnitude mark followers followers_count",
            "user_id": "user_id user account_id author_id screen_name username handle",
            "screen_name": "screen_name username handle",
            "stated_count": "stated_count reshare_count retweet_count repost_count reblogs_count",
        }
        self.cascades: dict[str, Events] = defaultdict(Events)
        self.handles: dict[str, str] = {}  # By user.

    def add(self, cells: Mapping[str, str], style: CellStyle, log: ReadLog) -> None:
        cascade_id, user = (
            cell.parse_id(cells["cascade_id"]),
            cell.parse_id(cells.get("user_id", "")),
        )
        if cell.is_rounded(cascade_id):
            raise UnusableTable(f"a spreadsheet rounded the id to {cascade_id}; export it as text")
        if not cascade_id:
            raise ValueError("it has no cascade_id")
        if cell.is_rounded(user):
            log.note("a spreadsheet rounded some user ids, so their events count for nobody")
            user = ""
        time, mark = (
            parse_seconds(cells["time"], style),
            parse_amount(cells.get("magnitude", ""), style),
        )
        stated = parse_amount(cells.get("stated_count", ""), style)
        events = self.cascades[cascade_id]
        if stated is not None:
            events.stated_times.append(time)
            events.stated_counts.append(stated)
        events.times.append(time)
        events.marks.append(mark or 0)
        events.users.append(user)
        if user and (handle := cells.get("screen_name", "").strip().lstrip("'@")):
            self.handles[user] = handle


def parse_seconds(text: str, style: CellStyle) -> float:
    if text.isdecimal() and len(text) < 12:
        return int(text)
    if text.isdecimal() and len(text) in (13, 16, 19):  # A Unix time in smaller units.
        return times.from_epoch(int(text)) or 0
    if NUMERAL.fullmatch(cell.SPACING.sub("", text)):
        return style.number(text)
    if moment := times.parse_datetime(text, style.date_order):
        return moment.timestamp()
    raise ValueError("it has no time")


def parse_amount(text: str, style: CellStyle) -> float | None:
    """Parse a count, a sum that is too large for one, or a magnitude with a fraction."""
    try:
        count = cell.parse_count(text, most=int(MAX_NUMBER))
    except ValueError:
        count = None
        if (amount := style.number(text)) >= 0:
            return amount
    if count is None and not cell.is_blank(text):
        raise ValueError(f"{text.strip()[:40]!r} is negative")
    return count


@dataclass
class HourlyCounts:
    """One hashtag's figures, by the second at which each hour starts."""

    name: str
    zone: tzinfo | None  # None if the hours are only numbered.
    is_local: bool  # UTC is seldom where the audience lives, unless the user says so.
    rows: dict[float, dict[str, float]] = field(default_factory=dict)


class HashtagTables(NamedColumns):
    expected = "a table of hashtag, hour and tweets, or a dump of posts with hashtags and times"
    needed = ("hashtag", "hour", "tweets")
    holds = "hashtags' hours"

    def __init__(self, zone: tzinfo | None) -> None:
        self.names = {name: name for name in (*BASIC_COUNTS, *EXTRA_COUNTS)} | {
            "hashtag": "hashtag tag",
            "hour": "hour time timestamp datetime date",
            "tweets": "tweets posts count tweet_count volume",
            "retweets": "retweets reshares reposts retweet_count",
            "followers_sum": "followers_sum sum_followers followers",
            "followers_max": "followers_max max_followers",
        }
        self.hashtags: dict[str, HourlyCounts] = {}
        self._zone = zone

    def fault_in(self, rows: Sequence[Mapping[str, str]], style: CellStyle) -> str:
        moments: dict[str, set[float]] = defaultdict(set)
        are_dates = True
        for cells in rows:
            with suppress(ValueError):  # `add` reports it.
                start, past, zone = self._parse_hour(text := cells["hour"].strip(), style)
                moments[cells["hashtag"]].add(start + past)
                is_midnight = zone and not datetime.fromtimestamp(start + past, zone).hour
                are_dates = are_dates and bool(is_midnight) and not TIME_OF_DAY.search(text)
        if (spacing := spacing_of(list(moments.values()), are_dates)) == HOUR:
            return ""
        return (
            f"its rows are {in_words(spacing)} apart, and a forecast needs a row for each hour; "
            "give hourly counts, or the posts themselves"
        )

    def add(self, cells: Mapping[str, str], style: CellStyle, log: ReadLog) -> None:
        name = normalize("NFKC", cells["hashtag"]).strip().lstrip("'#").rstrip(".,")
        if not name:
            raise ValueError("it has no hashtag")
        start, _, zone = self._parse_hour(cells["hour"].strip(), style)
        amounts = {
            key: parse_amount(cells[key], style)
            for key in (*BASIC_COUNTS, *EXTRA_COUNTS)
            if key in cells
        }
        if amounts["tweets"] is None:
            raise ValueError("it has no count of tweets")
        row = {key: amount or 0 for key, amount in amounts.items()}
        is_local = zone is not None and bool(self._zone or zone.tzname(None) != "UTC")
        hours = self.hashtags.setdefault(name.casefold(), HourlyCounts(name, zone, is_local))
        if hours.rows.setdefault(start, row) != row:
            raise UnusableTable(
                f"{name} has this hour twice, with other figures; keep one row an hour"
            )

    def _parse_hour(self, text: str, style: CellStyle) -> tuple[float, float, tzinfo | None]:
        """The hour's start, the seconds past it, and the zone, which a numbered hour lacks."""
        if text.isdecimal() and len(text) < 6 and int(text) < MAX_NUMBERED_HOURS:
            return HOUR * int(text), 0, None
        if not (moment := times.parse_datetime(text, style.date_order, self._zone or WALL_CLOCK)):
            raise ValueError("it has no hour")
        if not 1970 <= moment.year < 3000:
            raise ValueError(f"{text!r} is not a likely hour")
        start = moment.replace(minute=0, second=0, microsecond=0)
        return start.timestamp(), (moment - start).total_seconds(), self._zone or moment.tzinfo
