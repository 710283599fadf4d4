"""Single values as networks write them in JSON. Each raises ValueError on a wrong one."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from fieldmark.readers.tables.cells import MAX_COUNT, from_epoch, parse_count, parse_time

Json = Mapping[str, Any]

MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
MONTHS = {name: f"{number:02}" for number, name in enumerate(MONTH_NAMES, start=1)}
EXACT_IN_A_DOUBLE = 2**53


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def is_flat(record: Json) -> bool:
    return not any(isinstance(value, dict | list) for value in record.values())


def text_of(value: Any) -> str:
    if type(value) is str:
        return value
    if value is None:
        return ""
    raise ValueError(f"expected text, not {describe_value(value)}")


def id_of(value: Any) -> str:
    if type(value) is str:
        return value
    if type(value) is float and abs(value) >= EXACT_IN_A_DOUBLE:
        return ""  # It was rounded, and may now be someone else's too.
    if type(value) is int or (type(value) is float and value.is_integer()):
        return str(int(value))
    return text_of(value)


def count_of(value: Any) -> int | None:
    if value is None or (type(value) is int and 0 <= value <= MAX_COUNT):
        return value
    return parse_count(str(value))


def time_of(value: Any) -> float | None:
    if type(value) is not str:
        return from_epoch(value) if type(value) in (int, float) else parse_time(text_of(value))
    try:
        # Dumps hold millions of these, and a general parser takes fifty times as long.
        if value[19:26] == " +0000 ":  # Wed Oct 22 14:01:20 +0000 2014
            iso = f"{value[26:]}-{MONTHS[value[4:7]]}-{value[8:10]}T{value[11:19]}Z"
            return datetime.fromisoformat(iso).timestamp()
    except (KeyError, ValueError):
        pass
    return parse_time(value)


def plain_fields(record: Json) -> dict[str, Any]:
    """The scalar fields, which could be a label or a group."""
    return {
        key: value if type(value) is not int or abs(value) < 2**63 else str(value)
        for key, value in record.items()
        if isinstance(value, str | int | float)
    }


def describe_value(value: Any) -> str:
    return f"a {type(value).__name__}" if isinstance(value, list | dict) else repr(value)[:40]
