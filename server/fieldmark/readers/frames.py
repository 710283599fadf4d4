"""A pandas DataFrame, read as a table is."""

from contextlib import closing
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldmark.readers.authors import Authors
from fieldmark.readers.avatars import Avatars
from fieldmark.readers.records import ReadOptions, Record, Tally, column_key
from fieldmark.readers.rows import read_table
from fieldmark.readers.tables import Row, Table
from fieldmark.readers.values import EXACT_IN_A_DOUBLE

if TYPE_CHECKING:
    from pandas import DataFrame

SKIPPED = -1


def read_frame(
    frame: "DataFrame", options: ReadOptions, tally: Tally
) -> tuple[list[Record], list[int]]:
    """Its accounts, and for each row the place among them of its own, or `SKIPPED`."""
    columns = [column_key(str(column)) for column in frame.columns]
    values = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
    rows = (
        Row(line, dict(zip(columns, map(as_cell, row), strict=True)))
        for line, row in enumerate(values)
    )
    records, keys = [], {}
    with closing(Authors()) as authors:
        for place, found in read_table(Table("row", columns, rows), "", Path(), options, tally):
            if isinstance(found, Record):
                records.append(found._replace(key=place))
                keys[place] = place
            else:
                keys[place] = authors.add(place, found)
        records += authors.records()
    if options.avatars:
        avatars = Avatars(options.avatars, tally)
        for record in records:
            avatars.give(record.account)
    places = {record.key: place for place, record in enumerate(records)}
    return records, [places.get(keys.get(f"row:{row}", ""), SKIPPED) for row in range(len(frame))]


def as_cell(value: Any) -> str:
    # A gap turns a column of ids into floats, which cannot hold long ones.
    if isinstance(value, float) and abs(value) >= EXACT_IN_A_DOUBLE:
        return f"{value:E}"
    return value.isoformat() if isinstance(value, date) else str(value)
