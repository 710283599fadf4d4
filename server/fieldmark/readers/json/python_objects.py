"""Dicts and `Account` messages from a Python program. A dict is read as its line of JSON is."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any, NoReturn

from fieldmark.readers.formats.values import describe_value, dig
from fieldmark.readers.gathering.observations import Observation
from fieldmark.readers.json.objects import json_objects
from fieldmark.readers.json.reader import JsonReader, ReadItems
from fieldmark.readers.records import ReadLog, ReadOptions, Record
from fieldmark.readers.tables.cells import cell_text
from fieldmark_client import Account

NAME = "input"  # In messages, where a file's name would be.


class ObjectReader(JsonReader):
    """An object that cannot be read gives a record with an `error`, which keeps its place."""

    def __init__(self, options: ReadOptions, log: ReadLog) -> None:
        super().__init__(Path(NAME), NAME, options, log)

    def read_objects(self, values: Iterable[object]) -> ReadItems:
        for number, value in enumerate(values, start=1):
            place = f"{NAME}:{number}"
            for item in self._read_object(value, place, number):
                yield place, item

    def _read_object(
        self, value: object, place: str, number: int
    ) -> Sequence[Record | Observation]:
        if isinstance(value, Account):
            account = Account()
            account.CopyFrom(value)  # The caller may refill the same message for its next account.
            self.log.count_read()
            return [Record(place, account, {})]
        try:
            ((_, record),) = json_objects(iter([json_line(value)]), raise_cause)
        except (ValueError, RecursionError) as error:
            return self._skip(None, place, str(error))
        return self._contents(record, place, number, None)

    def _picture_folder(self) -> None:
        """A dict may come from a stranger, so it names no local file unless `avatars` is given."""

    def _skip(self, record: Any, place: str, cause: str) -> Sequence[Record]:
        super()._skip(record, place, cause)
        return [Record(place, Account(id=cell_text(dig(record, "id"))), {}, error=cause)]


def raise_cause(_line: int, cause: str) -> NoReturn:
    raise ValueError(cause)


def json_line(value: object) -> str:
    if not isinstance(value, Mapping):
        raise ValueError(f"expected a dict or an Account, not {describe_value(value)}")
    if isinstance(avatar := value.get("avatar"), bytes | bytearray):
        value = {**value, "avatar": base64.b64encode(avatar).decode()}
    return json.dumps(value, default=json_value, skipkeys=True)


def json_value(value: Any) -> Any:
    """The JSON form of a value that `json` does not know."""
    if isinstance(value, date):
        if value != value:  # pandas' NaT.
            return None
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.tolist() if hasattr(value, "tolist") else str(value)  # NumPy's types have it.
