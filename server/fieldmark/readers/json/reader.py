"""A JSON file's records, each parsed by the format that it matches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from fieldmark.readers.formats.detection import (
    NATIVE_FIELDS,
    POST_IDS,
    Convert,
    converter_for,
    is_false_match,
    may_be_a_row,
    page_items,
)
from fieldmark.readers.formats.profile_flags import either
from fieldmark.readers.formats.values import describe_value
from fieldmark.readers.gathering.observations import Observation
from fieldmark.readers.json.native import ACCOUNT_FIELDS, NativeReader
from fieldmark.readers.json.objects import json_objects
from fieldmark.readers.records import ReadLog, ReadOptions, Record, column_key
from fieldmark.readers.sources import Location, folder_of, name_of
from fieldmark.readers.tables.cells import cell_text, parse_flag
from fieldmark.readers.tables.columns import IDENTIFYING_FIELDS, find_columns
from fieldmark.readers.tables.row_reader import RowReader

ReadItems = Iterator[tuple[str, Record | Observation]]  # Each with its place.

SHAPE_ERRORS = (AttributeError, TypeError, KeyError)  # From a missing or wrongly typed field.

row_columns = lru_cache(maxsize=1024)(find_columns)  # A file's rows mostly have the same keys.


@dataclass
class JsonReader:
    location: Location
    scope: str
    options: ReadOptions
    log: ReadLog

    def objects(self, pieces: Iterator[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        name = name_of(self.location)
        return json_objects(pieces, lambda line, cause: self.log.skip(f"{name}:{line}: {cause}"))

    def read(self, pieces: Iterator[str], convert: Convert | None = None) -> ReadItems:
        name = name_of(self.location)
        for line, record in self.objects(pieces):
            place = f"{name}:{line}"
            for found in self._contents(record, place, line, convert):
                yield place, found

    def _contents(
        self, record: Any, place: str, line: int, convert: Convert | None, in_page: bool = False
    ) -> Sequence[Record | Observation]:
        """A bad record is skipped alone, even within a page of API results."""
        contents: Sequence[Record | Observation]
        try:
            if not isinstance(record, dict):
                raise ValueError(f"expected an object, not {describe_value(record)}")
            try:
                if (observations := network_observations(record, convert)) is not None:
                    contents = observations
                elif not in_page and (items := page_items(record)) is not None:
                    parts = (self._contents(item, place, line, None, True) for item in items)
                    return [found for part in parts for found in part]
                else:
                    contents = [self._flat(record, place, line)]
            except (ValueError, *SHAPE_ERRORS):
                if not self._is_account(record):
                    raise
                # Only an account's own fields can fail it.
                contents = [self.native.record(record, place, line)]
        except ValueError as error:
            return self._skip(record, place, str(error))
        except SHAPE_ERRORS as error:
            return self._skip(record, place, f"a field is missing or has the wrong type ({error})")
        self.log.count_read()
        return contents

    def _skip(self, record: Any, place: str, cause: str) -> Sequence[Record]:
        """Returns what takes the bad record's place."""
        self.log.skip(f"{place}: {cause}")
        return ()

    def _picture_folder(self) -> Location | None:
        return folder_of(self.location)

    @cached_property
    def native(self) -> NativeReader:
        return NativeReader(self._row_reader({}))

    def _row_reader(self, columns: dict[str, str]) -> RowReader:
        name, folder, options = name_of(self.location), self._picture_folder(), self.options
        return RowReader(columns, name, self.scope, folder, options, self.log, options.date_order)

    def _is_account(self, record: dict[str, Any]) -> bool:
        """Whether it has a profile in Fieldmark's own fields, and is not a post."""
        has_profile = any(cell_text(record.get(key)) for key in NATIVE_FIELDS)
        return has_profile and "text" not in find_columns(record, self.options.text_column)

    def _flat(self, record: dict[str, Any], place: str, line: int) -> Record | Observation:
        """Fieldmark's own form, or a table's row that was saved as JSON."""
        if may_be_a_row(record):
            cells = {column_key(key): cell_text(value) for key, value in record.items()}
            nulls = tuple(column_key(key) for key, value in record.items() if value is None)
            columns = row_columns(tuple(cells), self.options.text_column, nulls)
            reader = self._row_reader(columns)
            if any(columns.get(field, "id") not in ACCOUNT_FIELDS for field in IDENTIFYING_FIELDS):
                if not reader.gives_texts:
                    return reader.observation(place, line, cells)
                has_own_text = columns["text"] == column_key(self.options.text_column)
                if not has_own_text or columns.get("post_id") in POST_IDS:
                    return reader.text(place, line, cells)
        return self.native.record(record, place, line)


def network_observations(
    record: dict[str, Any], convert: Convert | None
) -> list[Observation] | None:
    """None if it is no network's record. Without `convert`, the format is detected."""
    if not (convert := convert or converter_for(record)):
        return None
    observations = with_declared_bot(convert(record), record)
    return None if is_false_match(record, observations) else observations


def with_declared_bot(observations: list[Observation], record: dict[str, Any]) -> list[Observation]:
    """A user may add `declared_bot` to a record in any network's form."""
    if observations and "declared_bot" in record:
        profile, flag = observations[0].profile, parse_flag(cell_text(record["declared_bot"]))
        profile.declared_bot = either(profile.declared_bot, flag)
    return observations
