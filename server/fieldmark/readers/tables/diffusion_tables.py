"""Tables of cascades' events, and of hashtags' hours."""

import re
import unicodedata
from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta, timezone, tzinfo
from itertools import chain, islice

from fieldmark.errors import FieldmarkError
from fieldmark.readers.records import DateOrder, ReadOptions, Tally
from fieldmark.readers.tables.cells import (
    SPACING,
    AmbiguousDate,
    count_in,
    id_in,
    is_blank,
    is_rounded,
    moment_in,
    order_among,
)
from fieldmark.readers.tables.columns import spellings, squeezed
from fieldmark.readers.tables.table import DATES_WITHIN, Table

LARGEST = 1e12
MOST_NUMBERED_HOURS = 20_000  # A larger number in the hour column is a date.
WALL_CLOCK = timezone(timedelta(0), "local")  # For times that name no zone.
VOLUMES = ("tweets", "retweets", "followers_sum", "followers_max")
RICHER = ("urls", "authors", "mentions", "hashtags")
NUMERAL = re.compile(r"[-+]?[\d.,]+(?:e[-+]?\d+)?", re.IGNORECASE)
EITHER_WAY = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")


class NamedColumns(ABC):
    """What the two kinds of table share."""

    names: Mapping[str, str]  # Each field's usual column names.
    needed: tuple[str, ...]

    def is_known(self, column: str) -> bool:
        return any(squeezed(column) in spellings(names) for names in self.names.values())

    def take(self, table: Table, tally: Tally, options: ReadOptions) -> bool:
        present = {squeezed(column): column for column in table.columns}
        columns = {
            field: present[name]
            for field, names in self.names.items()
            for name in reversed(spellings(names))
            if name in present
        }
        if not columns.keys() >= set(self.needed):
            return False
        head = list(islice(table.rows, DATES_WITHIN))
        times = [row.cells[columns[self.needed[1]]] for row in head]
        style = Style(
            options.date_order or order_among(times), decimal_mark(times, table.delimiter)
        )
        for line, cells in chain(head, table.rows):
            try:
                self.add({field: cells[column] for field, column in columns.items()}, style, tally)
            except (AmbiguousDate, Unusable) as error:
                raise FieldmarkError(f"{table.name}:{line}: {error}") from None
            except ValueError as error:
                tally.skip(f"{table.name}:{line}: {error}")
            else:
                tally.read += 1
        return True

    @abstractmethod
    def add(self, cells: Mapping[str, str], style: "Style", tally: Tally) -> None:
        """Raises ValueError on a bad row."""


class Unusable(ValueError):
    """Skipping the rows with this flaw would leave wrong results."""


@dataclass(frozen=True)
class Style:
    date_order: DateOrder | None
    decimal_mark: str | None  # None if the table does not show it.

    def number(self, text: str) -> float:
        plain = SPACING.sub("", text)
        if self.decimal_mark is None and EITHER_WAY.fullmatch(plain):
            raise Unusable(
                f"{text!r} may have thousands or decimals; save the table with commas between "
                "its cells and points for decimals"
            )
        if self.decimal_mark == ",":
            plain = plain.replace(".", "").replace(",", ".")
        elif THOUSANDS.fullmatch(plain):
            plain = plain.replace(",", "")
        try:
            if abs(number := float(plain)) <= LARGEST:
                return number
        except ValueError:
            pass
        raise ValueError(f"{text.strip()[:40]!r} is not a number under {LARGEST:g}")


def decimal_mark(texts: Iterable[str], delimiter: str) -> str | None:
    for text in (SPACING.sub("", text) for text in texts):
        last = max(".,", key=text.rfind)
        if last in text and NUMERAL.fullmatch(text) and not EITHER_WAY.fullmatch(text):
            return last if text.count(last) == 1 else ".,".replace(last, "")
    return None if delimiter == ";" else "."


@dataclass
class Events:
    times: "array[float]" = field(default_factory=lambda: array("d"))
    marks: "array[float]" = field(default_factory=lambda: array("d"))
    users: list[str] = field(default_factory=list)


class CascadeTables(NamedColumns):
    expected = "a table of cascade_id, time and magnitude, or a dump of posts with their times"
    needed = ("cascade_id", "time")

    def __init__(self) -> None:
        self.names = {
            "cascade_id": "cascade_id cascade",
            "time": "time time_seconds time_s seconds relative_time timestamp",
            "magnitude": "magnitude mark followers followers_count",
            "user_id": "user_id user account_id author_id screen_name",
        }
        self.cascades: dict[str, Events] = defaultdict(Events)

    def add(self, cells: Mapping[str, str], style: Style, tally: Tally) -> None:
        cascade_id, user = id_in(cells["cascade_id"]), id_in(cells.get("user_id", ""))
        if is_rounded(cascade_id):
            raise Unusable(f"a spreadsheet rounded the id to {cascade_id}; export it as text")
        if not cascade_id:
            raise ValueError("it has no cascade_id")
        if is_rounded(user):
            tally.note("a spreadsheet rounded some user ids, so their events count for nobody")
            user = ""
        time, mark = seconds_in(cells["time"], style), amount_in(cells.get("magnitude", ""), style)
        events = self.cascades[cascade_id]
        events.times.append(time)
        events.marks.append(mark or 0)
        events.users.append(user)


def seconds_in(text: str, style: Style) -> float:
    if text.isdecimal() and len(text) < 12:
        return int(text)
    if NUMERAL.fullmatch(SPACING.sub("", text)):
        return style.number(text)
    if moment := moment_in(text, style.date_order):
        return moment.timestamp()
    raise ValueError("it has no time")


def amount_in(text: str, style: Style) -> float | None:
    """Mostly a count, but a sum may be too large for one, and a magnitude may be a fraction."""
    try:
        count = count_in(text, most=int(LARGEST))
    except ValueError:
        count = None
        if (amount := style.number(text)) >= 0:
            return amount
    if count is None and not is_blank(text):
        raise ValueError(f"{text.strip()[:40]!r} is negative")
    return count


@dataclass
class Hours:
    """One hashtag's figures, by the second at which each hour starts."""

    name: str
    zone: tzinfo | None  # None if the hours are only numbered.
    is_local: bool  # UTC is seldom where the audience lives, unless the user says so.
    rows: dict[float, dict[str, float]] = field(default_factory=dict)


class HashtagTables(NamedColumns):
    expected = "a table of hashtag, hour and tweets, or a dump of posts with hashtags and times"
    needed = ("hashtag", "hour", "tweets")

    def __init__(self, zone: tzinfo | None) -> None:
        self.names = {name: name for name in (*VOLUMES, *RICHER)} | {
            "hashtag": "hashtag tag",
            "hour": "hour time timestamp datetime date",
            "tweets": "tweets posts count tweet_count volume",
            "retweets": "retweets reshares reposts retweet_count",
            "followers_sum": "followers_sum sum_followers followers",
            "followers_max": "followers_max max_followers",
        }
        self.hashtags: dict[str, Hours] = {}
        self._zone = zone

    def add(self, cells: Mapping[str, str], style: Style, tally: Tally) -> None:
        name = unicodedata.normalize("NFKC", cells["hashtag"]).strip().lstrip("'#").rstrip(".,")
        if not name:
            raise ValueError("it has no hashtag")
        start, zone = self._hour_in(cells["hour"].strip(), style)
        amounts = {key: amount_in(cells[key], style) for key in (*VOLUMES, *RICHER) if key in cells}
        if amounts["tweets"] is None:
            raise ValueError("it has no count of tweets")
        row = {key: amount or 0 for key, amount in amounts.items()}
        is_local = zone is not None and bool(self._zone or zone.tzname(None) != "UTC")
        hours = self.hashtags.setdefault(name.casefold(), Hours(name, zone, is_local))
        if hours.rows.setdefault(start, row) != row:
            raise Unusable(f"{name} has this hour twice, with other figures; keep one row an hour")

    def _hour_in(self, text: str, style: Style) -> tuple[float, tzinfo | None]:
        if text.isdecimal() and len(text) < 6 and int(text) < MOST_NUMBERED_HOURS:
            return 3600 * int(text), None
        if not (moment := moment_in(text, style.date_order, self._zone or WALL_CLOCK)):
            raise ValueError("it has no hour")
        if not 1970 <= moment.year < 3000:
            raise ValueError(f"{text!r} is not a likely hour")
        start = moment.replace(minute=0, second=0, microsecond=0)
        return start.timestamp(), self._zone or moment.tzinfo
