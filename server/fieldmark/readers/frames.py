"""Read the rows of a pandas DataFrame, or of a batch that Ray gives."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldmark.readers.accounts.authors import Authors
from fieldmark.readers.accounts.avatars import Avatars
from fieldmark.readers.items import (
    ByRecord,
    Record,
    Row,
    failed_record,
    log_failures,
    without_failures,
)
from fieldmark.readers.log import ReadLog
from fieldmark.readers.observations.networks.detection import converter_for
from fieldmark.readers.observations.reader import SHAPE_ERRORS, RecordReader
from fieldmark.readers.observations.rows.field_values import Origin
from fieldmark.readers.observations.rows.reader import rows_of
from fieldmark.readers.observations.shapes import inner_records
from fieldmark.readers.options import ReadOptions, column_key
from fieldmark.readers.records.header import numbered
from fieldmark.readers.records.python_objects import as_cell, program_origin
from fieldmark.readers.records.stores import without_nulls
from fieldmark.readers.records.table import Table

if TYPE_CHECKING:
    from pandas import DataFrame

SKIPPED = -1


class Frame(list[dict[str, Any]]):
    """A DataFrame's rows. A named index counts as a column."""

    def __init__(self, frame: "DataFrame") -> None:
        if list(frame.columns) == list(range(frame.shape[1])):  # pandas numbers from 0.
            frame = frame.set_axis(numbered(frame.shape[1]), axis="columns")
        for name in filter(None, frame.index.names):
            if name not in frame.columns:
                frame = frame.assign(**{str(name): frame.index.get_level_values(name)})
        self._names = list(map(str, frame.columns))
        values = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
        super().__init__(dict(zip(self._names, row, strict=True)) for row in values)

    def table(self, options: ReadOptions) -> Table:
        cells = ({column_key(name): as_cell(value) for name, value in row.items()} for row in self)
        columns = list(map(column_key, self._names))
        table = Table("row", columns, starmap(Row, enumerate(cells)), "DataFrame")
        return table.with_positions(options.named)

    def read(self, options: ReadOptions, log: ReadLog) -> ByRecord:
        """Each row's items. What `pandas.read_json` made of nested records is read as they are."""
        if self._is_nested():
            reader = RecordReader(replace(program_origin(options, log), name="row"), True)
            return reader.read_objects(map(without_nulls, self), first=0)
        table = self.table(options)
        reader = RecordReader(Origin(table.name, table.format, "", Path(), options, log), True)
        return reader.read(rows_of(table, options.named))

    def _is_nested(self) -> bool:
        """Whether the rows are accounts that list their posts, or a network's own records."""
        from pandas.api.types import is_list_like

        first = without_nulls(self[0]) if self else {}
        if any(isinstance(value, Mapping) for value in first.values()):
            with suppress(*SHAPE_ERRORS):
                if converter_for(first) or inner_records(first, frozenset()):
                    return True
        return any(is_list_like(row.get("posts")) for row in self)


def read_frame(frame: Frame, options: ReadOptions, log: ReadLog) -> tuple[list[Record], list[int]]:
    """Its accounts, and for each row the index of its account, or `SKIPPED`."""
    records, keys = [], {}
    with closing(Authors(log)) as authors:
        for place, items in without_failures(frame.read(options, log), log):
            for each in items:
                if isinstance(each, Record):
                    records.append(each._replace(key=place))
                    keys[place] = place
                else:
                    keys.setdefault(place, authors.add(place, each))  # Not an original's author.
        records += authors.records()
        keys = {place: authors.joins.get(key, key) for place, key in keys.items()}
    if options.avatars:
        avatars = Avatars(options.avatars, log)
        for record in records:
            avatars.attach(record)
    places = {record.key: place for place, record in enumerate(records)}
    return records, [places.get(keys.get(f"row:{row}", ""), SKIPPED) for row in range(len(frame))]


def read_lone_rows(
    rows: Sequence[Mapping[str, Any]], options: ReadOptions, log: ReadLog
) -> Iterator[Record]:
    """One record for each row, whatever its neighbours hold. It has an `error` if it is empty."""
    is_nested = any(isinstance(value, Mapping) for row in rows for value in row.values())
    reader, authors = RecordReader(program_origin(options, log)), Authors(log)
    for place, items in reader.read_objects(map(without_nulls, rows) if is_nested else rows):
        log_failures(place, items, log)
        # A reshare comes before its original.
        own = (item for item in items if isinstance(item, Record) or not item.is_context)
        first = next(own, None) or failed_record(place, "no account in this row")
        yield first if isinstance(first, Record) else authors.single_record(place, first)
