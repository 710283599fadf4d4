"""Turn a Python program's values into records and cells. A dict is read as its JSON would be."""

import base64
import json
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import nan
from typing import Any, NoReturn

from fieldmark.readers.items import Record, Row, failed_record
from fieldmark.readers.log import ReadLog
from fieldmark.readers.observations.networks.values import (
    EXACT_IN_A_DOUBLE,
    describe_value,
    is_flat,
)
from fieldmark.readers.observations.rows.field_values import Origin
from fieldmark.readers.options import ReadOptions, column_key
from fieldmark.readers.records.json import json_objects
from fieldmark.readers.records.table import Table
from fieldmark_client import Account

Numbered = Iterable[tuple[int, Mapping[str, Any]]]

NAME = "input"  # In messages, where a file's name would be.
MISSING = {"nan", "NaN", "NaT", "<NA>"}  # As NumPy's, pandas' and Decimal's missing values print.
PICTURE_STARTS = (b"\x89PNG", b"\xff\xd8", b"GIF8", b"RIFF")
PANDAS_SIGNS = ("NaN", ".0,", ".0}")  # In a line of JSON: a missing value, or a whole float.


def python_record(value: object, place: str) -> dict[str, Any] | Record:
    """A dict as parsed JSON, an `Account` as it is, or else a record with an `error`."""
    if isinstance(value, Account):
        account = Account()
        account.CopyFrom(value)  # The caller may refill the same message for its next account.
        return Record(place, account, {})
    try:
        return json_record(value)
    except (ValueError, RecursionError) as error:
        return failed_record(place, str(error))


def program_origin(options: ReadOptions, log: ReadLog) -> Origin:
    """The origin of dicts. It has no folder, since a stranger's dict must not name local files."""
    return Origin(NAME, "JSON", NAME, None, options, log)


def raise_cause(_line: int, cause: str) -> NoReturn:
    raise ValueError(cause)


def json_record(value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"expected a dict or an Account, not {describe_value(value)}")
    if isinstance(avatar := value.get("avatar"), bytes | bytearray):
        value = {**value, "avatar": base64.b64encode(avatar).decode()}
    line = encode_json(value)
    if any(map(line.__contains__, PANDAS_SIGNS)):  # Walking every dict would be slow.
        fields = json.loads(line)
        # A table's row keeps its columns, since they tell a post from an account.
        columns = dict.fromkeys(fields) if is_flat(fields) else {}
        line = json.dumps(columns | without_gaps(fields))
    ((_, record),) = json_objects([(1, line)], raise_cause)
    return record


def without_gaps(value: Any) -> Any:
    """A JSON value without its NaNs, and with the integers that pandas makes floats beside one."""
    if isinstance(value, dict):
        return {key: without_gaps(item) for key, item in value.items() if item == item}
    if isinstance(value, list):
        return [without_gaps(item) for item in value if item == item]
    return int(value) if is_whole_float(value) else value


def is_whole_float(value: Any) -> bool:
    return isinstance(value, float) and value.is_integer() and abs(value) < EXACT_IN_A_DOUBLE


def is_missing(value: Any) -> bool:
    return not isinstance(value, str | bytes | Mapping) and str(value) in MISSING


def json_value(value: Any) -> Any:
    """The JSON form of a value that `json` does not know."""
    if is_missing(value):
        return nan
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()
    if isinstance(value, Decimal):
        return number_of(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.tolist() if hasattr(value, "tolist") else str(value)  # NumPy's types have it.


def number_of(value: Decimal) -> int | float:
    """As text, 812.000 would be read as thousands."""
    return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)


encode_json = json.JSONEncoder(default=json_value, skipkeys=True, separators=(",", ":")).encode


def table_of_dicts(dicts: Iterable[object], log: ReadLog) -> Table:
    """Dicts as the rows of a table, which has a column for every key."""
    objects = []
    for number, value in enumerate(dicts, start=1):
        if isinstance(value, Mapping):
            objects.append((number, value))
        else:
            log.skip(f"{NAME}:{number}: expected a dict, not {describe_value(value)}")
    return table_of_objects(NAME, objects, objects)._replace(format="table")


def table_of_objects(name: str, head: Numbered, objects: Numbered) -> Table:
    """A table whose columns are the keys in `head`, with which `objects` starts."""
    blank = {column_key(str(key)): "" for _, each in head for key in each}
    rows = (
        Row(line, blank | {column_key(str(key)): as_cell(value) for key, value in each.items()})
        for line, each in objects
    )
    return Table(name, list(blank), rows, "JSON")


def as_cell(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, Mapping | list) or getattr(value, "ndim", None):
        return encode_json(value)
    if isinstance(value, bytes | bytearray):
        is_picture = value.startswith(PICTURE_STARTS)
        return (
            f"data:;base64,{base64.b64encode(value).decode()}"
            if is_picture
            else value.decode(errors="replace")
        )
    if value is None or is_missing(value):
        return ""
    if isinstance(value, Decimal):
        value = number_of(value)
    # A gap turns a column of ids into floats, which cannot hold long ones.
    if isinstance(value, float) and abs(value) >= EXACT_IN_A_DOUBLE:
        return f"{value:E}"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return str(int(value) if is_whole_float(value) else value)
