"""A pandas DataFrame, read as a table is."""

from collections.abc import Sequence
from contextlib import closing
from datetime import date
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldmark.readers.formats.detection import native_account
from fieldmark.readers.formats.values import EXACT_IN_A_DOUBLE
from fieldmark.readers.gathering.authors import Authors
from fieldmark.readers.gathering.avatars import Avatars
from fieldmark.readers.json.reader import ReadItems
from fieldmark.readers.records import ReadLog, ReadOptions, Record, column_key
from fieldmark.readers.tables.row_reader import read_table
from fieldmark.readers.tables.table import Row, Table

if TYPE_CHECKING:
    from pandas import DataFrame

SKIPPED = -1


def read_frame(
    frame: "DataFrame", options: ReadOptions, log: ReadLog
) -> tuple[list[Record], list[int]]:
    """Its accounts, and for each row the index of its account, or `SKIPPED`."""
    columns = [column_key(str(column)) for column in frame.columns]
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    rows = [dict(zip(columns, row, strict=True)) for row in values]
    found: ReadItems
    if any(isinstance(row.get("posts"), list) for row in rows):
        found = native_accounts(rows, options, log)
    else:
        cells = ({name: as_cell(value) for name, value in row.items()} for row in rows)
        table = Table("row", columns, starmap(Row, enumerate(cells)))
        found = read_table(table, "", Path(), options, log)
    records, keys = [], {}
    with closing(Authors(log)) as authors:
        for place, each in found:
            if isinstance(each, Record):
                records.append(each._replace(key=place))
                keys[place] = place
            else:
                keys[place] = authors.add(place, each)
        records += authors.records()
    if options.avatars:
        avatars = Avatars(options.avatars, log)
        for record in records:
            avatars.attach(record)
    places = {record.key: place for place, record in enumerate(records)}
    return records, [places.get(keys.get(f"row:{row}", ""), SKIPPED) for row in range(len(frame))]


def native_accounts(
    rows: Sequence[dict[str, Any]], options: ReadOptions, log: ReadLog
) -> ReadItems:
    """Accounts in Fieldmark's own form, as `pandas.read_json` gives them."""
    for number, row in enumerate(rows):
        place = f"row:{number}"
        try:
            yield place, Record(place, native_account(row, options.date_order), {})
        except ValueError as error:
            log.skip(f"{place}: {error}")


def as_cell(value: Any) -> str:
    if value is None:
        return ""
    # A gap turns a column of ids into floats, which cannot hold long ones.
    if isinstance(value, float) and abs(value) >= EXACT_IN_A_DOUBLE:
        return f"{value:E}"
    return value.isoformat() if isinstance(value, date) else str(value)
