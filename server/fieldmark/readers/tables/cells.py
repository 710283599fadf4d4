"""Counts, flags, ids and times as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Literal

from dateutil import parser

MAX_COUNT = 2**32 - 1  # The contract's counts are uint32.
BLANKS = {"", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "<na>"}
# As people and databases write them, and as spreadsheets do in their commoner languages.
YES = "true t yes y 1 1.0 1,0 wahr vrai verdadero verdadeiro vero waar prawda истина"
NO = "false f no n 0 0.0 0,0 falsch faux falso onwaar fałsz ложь"
FLAGS = dict.fromkeys(YES.split(), True) | dict.fromkeys(NO.split(), False)
SPACING = re.compile(r"[\s'’_]")
GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,.])\d{2,3})*?([,.])\d{3}(?:(?!\2)[,.]0+)?")
MULTIPLES = {"k": 1e3, "m": 1e6, "b": 1e9}
ROUNDED_ID = re.compile(r"\d[.,]?\d*E\+?\d{2}", re.IGNORECASE)
TEXT_ESCAPE = re.compile(r"""=?"(.*)"|b'(.*)'|'(.*?)'?""")  # The ways to keep a cell as text.
FORMULA_ESCAPE = re.compile(r"'(?= *[=+@\t\r\n-])")
PROFILE_LINK = re.compile(
    r"https?://(?:\w+\.)?(?:(?:twitter|x)\.com|bsky\.app/profile)/(?!i/)([\w.:-]+)"
)
PRINTED_OBJECT = re.compile(r"""\{(?:u?'|")|<[\w.]+ object|\w+\(\w+=|list\(""")
MISSING_TEXTS = {"NA", "nan", "NaN", "NULL", "null", "None", "N/A", "#N/A", "<NA>", "\\N"}
MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
MONTHS = {name: f"{number:02}" for number, name in enumerate(MONTH_NAMES, start=1)}
NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?(?:[eE]\+\d\d|L)?")
DAY_AND_MONTH = re.compile(r"(\d\d?)([/.-])\s?(\d\d?)\2\s?(?:\d{4}|\d\d)\b")
STATED_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?:[AP]M )?(?:[A-Z]{3,5} ?)?[+-]\d")
ZONE_NAME = re.compile(r"(?<![A-Za-z])[A-Z]{2,4}[TK](?![A-Za-z])|\bUTC\b|\([^)]*\)")
ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "CST": -6}
ZONE_HOURS |= {"CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "EET": 2, "EEST": 3, "MSK": 3}
ZONE_HOURS |= {"JST": 9, "KST": 9, "HKT": 8, "SGT": 8, "WIB": 7, "AEST": 10, "AEDT": 11, "BRT": -3}
SPREADSHEET_EPOCH = datetime(1899, 12, 30)
SERIAL_DAYS = (20_000, 80_000)  # 1954 to 2119, as a spreadsheet counts days.


class AmbiguousDate(ValueError):
    pass


class UnknownZone(ValueError):
    pass


def cell_text(value: Any) -> str:
    """A label, a group or a cell as text, or "" if there is none."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).strip() if isinstance(value, (str, int, float)) else ""


def is_blank(text: str) -> bool:
    return text.strip().casefold() in BLANKS


def parse_flag(text: str) -> bool | None:
    flag = FLAGS.get(text.strip().casefold())
    if flag is None and not is_blank(text):
        raise ValueError(f"{text.strip()[:40]!r} is neither true nor false")
    return flag


def unquoted(text: str) -> str:
    """For ids, handles, counts and times, which never have quotation marks of their own."""
    wrapped = TEXT_ESCAPE.fullmatch(text := text.strip())
    return "".join(wrapped.groups("")) if wrapped else text


def without_formula_escape(text: str) -> str:
    return text[1:] if text[:1] == "'" and FORMULA_ESCAPE.match(text) else text


def parse_text(text: str) -> str:
    """R writes NA, and pandas nan, where there is nothing. Nan is also a name."""
    return "" if (text := text.strip()) in MISSING_TEXTS else without_formula_escape(text)


def parse_screen_name(text: str) -> str:
    if text.isidentifier() and text not in MISSING_TEXTS:
        return text
    handle = parse_text(unquoted(text))
    if link := PROFILE_LINK.match(handle):
        return link[1]
    if PRINTED_OBJECT.match(handle):
        raise ValueError(f"{handle[:40]!r} is not a handle")
    return "" if handle in ("-", "[deleted]") else handle.lstrip("@")


def parse_account_count(text: str) -> int | None:
    # In an export of API v1.1 users, `following` says whether the collector follows them.
    is_flag = not text.isdecimal() and text.strip().casefold() in ("true", "false")
    return None if is_flag else parse_count(text)


def parse_id(text: str) -> str:
    if text.isdecimal():
        return text
    text = unquoted(text)
    if text.endswith(".0") and text[:-2].isdigit():  # A column of numbers with a gap in it.
        return text[:-2] if len(text) < 18 else f"{float(text):.14E}"
    return "" if is_blank(text) else text


def is_rounded(given_id: str) -> bool:
    return not given_id.isdecimal() and ROUNDED_ID.fullmatch(given_id) is not None


def parse_count(text: str, most: int = MAX_COUNT) -> int | None:
    """Counts are whole, so both 1,204 and 1.204 are over a thousand. A negative one is unknown."""
    if text.isdecimal() and len(text) < 10:
        return int(text)
    if is_blank(text):
        return None
    plain = SPACING.sub("", unquoted(text)).casefold()
    if grouped := GROUPED.fullmatch(plain):
        plain = plain.replace(grouped[2], "")
    multiple = MULTIPLES.get(plain[-1:], 1)
    try:
        number = float(plain.rstrip("kmb").replace(",", ".")) * multiple
        if multiple == 1 and not number.is_integer():
            raise ValueError
        return None if number < 0 else min(round(number), most)
    except (ValueError, OverflowError):
        raise ValueError(f"{text.strip()[:40]!r} is not a count") from None


def from_epoch(number: float) -> float | None:
    """From seconds, or from milli-, micro- or nanoseconds, told apart by size."""
    if number != number:
        return None
    for per_second in (1, 10**3, 10**6, 10**9):
        if abs(number) < 10**11 * per_second:
            return number / per_second
    raise ValueError("a number is too large to be a time")


def parse_time(text: str, order: Literal["dmy", "mdy"] | None = None) -> float | None:
    try:  # Dumps hold millions of these, and a general parser takes many times as long.
        if text[19:26] == " +0000 ":  # Wed Oct 22 14:01:20 +0000 2014
            iso = f"{text[26:]}-{MONTHS[text[4:7]]}-{text[8:10]}T{text[11:19]}Z"
            return datetime.fromisoformat(iso).timestamp()
        if text[4:5] == "-":
            exact = datetime.fromisoformat(text)
            return (exact if exact.tzinfo else exact.replace(tzinfo=UTC)).timestamp()
    except (KeyError, ValueError):
        pass
    moment = parse_datetime(text, order)
    return moment.timestamp() if moment else None


def parse_datetime(
    text: str, order: Literal["dmy", "mdy"] | None = None, zone: tzinfo = UTC
) -> datetime | None:
    """`zone` is for a time that names none."""
    if is_blank(text := unquoted(text)):
        return None
    try:
        moment = (
            parse_numeric_datetime(text)
            if NUMBER.fullmatch(text)
            else parse_written_datetime(text, order)
        )
        moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
        moment.utcoffset()  # Raises if it is a day or more.
    except (AmbiguousDate, UnknownZone):
        raise
    except (ValueError, ArithmeticError, OSError):
        raise ValueError(f"{text[:40]!r} is not a date; write it as 2024-05-31 18:00") from None
    return moment


def whole_time(date: str, clock: str, zone: str) -> str:
    """A date with the time of day and the zone from other cells, where it has none of its own."""
    if is_blank(date) or (NUMBER.fullmatch(date) and len(date) > 8):
        return date
    if ":" not in date or date.endswith("T00:00:00"):  # As a spreadsheet holds a date.
        date = f"{date.removesuffix('T00:00:00')} {'' if is_blank(clock) else clock}".strip()
    is_settled = STATED_OFFSET.search(date) or date.endswith(("Z", "UTC", "GMT", zone))
    return date if is_settled or is_blank(zone) or ":" not in date else f"{date} {zone}"


def parse_numeric_datetime(text: str) -> datetime:
    number = float(text.replace(",", ".").removesuffix("L"))
    if SERIAL_DAYS[0] < number < SERIAL_DAYS[1]:
        return SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    if len(text) in (8, 14) and text.isdigit() and text[:2] in ("19", "20"):
        return datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S")
    if number < 10**8:
        raise ValueError
    return datetime.fromtimestamp(from_epoch(number) or 0, UTC)


def parse_written_datetime(text: str, order: Literal["dmy", "mdy"] | None) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if len(text) > 80:
            raise
    numeric = DAY_AND_MONTH.match(text)
    if numeric and not (order := detect_date_order([text]) or order) and numeric[1] != numeric[3]:
        raise AmbiguousDate(
            f"{text!r} could be day first or month first; give --date-order dmy or mdy"
        )
    if STATED_OFFSET.search(text):  # It settles what a name such as CST or IST leaves open.
        text = ZONE_NAME.sub("", text)
    moment = parser.parse(
        text.replace(" · ", " "),
        default=datetime.min,  # Otherwise missing parts come from today's date.
        dayfirst=bool(numeric) and order == "dmy",
        tzinfos=zone_offset,
    )
    if moment.year == datetime.min.year:
        raise ValueError
    return moment


def zone_offset(name: str | None, offset: int | None) -> int | None:
    if not name or offset is not None:
        return offset
    if name not in ZONE_HOURS:
        raise UnknownZone(f"{name} is not a date's zone on its own; give an offset, such as +0530")
    return 3600 * ZONE_HOURS[name]


def detect_date_order(texts: Iterable[str]) -> Literal["dmy", "mdy"] | None:
    """Whether these dates put the day or the month first, if any of them shows it."""
    for text in texts:
        if numeric := DAY_AND_MONTH.match(text.strip()):
            if int(numeric[3]) > 12:
                return "mdy"
            if int(numeric[1]) > 12 or numeric[2] == ".":
                return "dmy"
    return None
