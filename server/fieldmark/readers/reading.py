"""Read files, or a program's dicts and `Account` messages, into accounts."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, count, islice, repeat
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from fieldmark.common.errors import FieldmarkError
from fieldmark.readers.accounts.authors import Authors
from fieldmark.readers.accounts.avatars import Avatars
from fieldmark.readers.accounts.labels import with_labels
from fieldmark.readers.copies import find_copies
from fieldmark.readers.files import FileReader, TableReader
from fieldmark.readers.frames import Frame
from fieldmark.readers.items import ReadItems, Record, log_failures
from fieldmark.readers.log import ReadLog
from fieldmark.readers.observations.groups import DAY, FILE, HASHTAG, with_file
from fieldmark.readers.observations.networks.values import plain_fields
from fieldmark.readers.observations.observation import (
    NETWORK_ID_LENGTH,
    Observation,
    profile_of,
)
from fieldmark.readers.observations.reader import RecordReader
from fieldmark.readers.observations.rows.cells import cell_text
from fieldmark.readers.observations.rows.names import may_hold_flag, named_fields
from fieldmark.readers.options import ReadOptions, check_named_columns, column_key
from fieldmark.readers.records.python_objects import program_origin, table_of_dicts
from fieldmark.readers.sources.locations import name_of
from fieldmark_client import Account

UNFINISHED: set["Reading"] = set()  # Those that are part of the way through their files.


class Reading:
    """One pass over `source`, which holds paths, or dicts and `Account` messages, or is a frame.

    A file that cannot be read is added to `failures`, and the other files are still read.
    """

    def __init__(
        self,
        source: Iterable[Any],
        options: ReadOptions,
        warn: Callable[[str], None],
        keep_going: bool = False,
        limit: int | None = None,  # Of what is read from each file.
    ) -> None:
        self.log = ReadLog(warn)
        self.options = options
        self.failures: list[str] = []
        self.unread: list[str] = []  # Files, even in a folder, that are cut off or damaged.
        self._source = source
        self._keep_going = keep_going
        self._limit = limit
        self._numbers = count()  # One record may hold several accounts, all at one place.
        self._file_name: Callable[[str], str] = str

    @cached_property
    def files(self) -> list[Path]:
        """The source's paths, or none if it holds objects."""
        return list(map(Path, self._source)) if isinstance(self._first, PathLike) else []

    @cached_property
    def distinct_files(self) -> list[Path]:
        """The files to read. From now on, copies inside folders and zips are left out too."""
        if self._limit:
            return self.files
        files, copies = find_copies(self.files, self.options, self.log)
        self.options = replace(self.options, copies=copies)
        return files

    @cached_property
    def inputs(self) -> list[Path]:
        """The files that must not be written to. An iterator may be reading some itself."""
        is_known = self.files or isinstance(self._source, Collection)
        readings = [self] if is_known else [self, *UNFINISHED]
        return [path for each in readings for path in (*each.files, each.options.avatars) if path]

    @cached_property
    def _first(self) -> object:
        """The source's first item, which stays in it."""
        items = iter(self._source)
        first = list(islice(items, 1))
        if not isinstance(self._source, Collection):
            self._source = chain(first, items)
        return first[0] if first else None

    def exclude(self, output: Path) -> None:
        """Do not read this file or folder, even if it lies in an input folder."""
        self.options = replace(self.options, output=output.resolve())

    def group_by(self, columns: Iterable[str], file_name: Callable[[str], str] = str) -> None:
        """Keep these columns' values, as the groups of each post and account."""
        keys = tuple(dict.fromkeys(map(column_key, columns)))
        self.options, self._file_name = replace(self.options, group_by=keys), cache(file_name)

    def records(
        self, table_reader: TableReader | None = None, one_for_one: bool = False
    ) -> Iterator[Record]:
        """Each account: whole ones as they are read, then authors, once their posts are all in.

        With `one_for_one`, every object that is not a post gives a record at once, even a bad one.
        """
        avatars = Avatars(self.options.avatars, self.log) if self.options.avatars else None
        records = self._records(table_reader, one_for_one)
        for record in with_options(records, self.options, avatars):
            self.log.count_account()
            yield record
        if not (table_reader and self.log.read):
            self.check_has_accounts()
        if avatars:
            avatars.finish()

    def check_has_accounts(self) -> None:
        if not self.log.accounts:
            self.check()
            if self.files:
                raise FieldmarkError("no accounts: the input has only deletions and the like")

    def labelled(
        self, column: str, label_file: Path | None, model: str | None = None
    ) -> Iterator[tuple[Record, str]]:
        """The records that have a label. It is an error if none has.

        `model` is the one that the labels are for, since a sample has a column for each.
        """
        if not label_file:
            self.options = replace(self.options, per=self.options.per or "row")
        records = self.records()
        if label_file:
            records = with_labels(records, label_file, column, model, self.log)
        key, found = column_key(column), False
        columns: dict[str, None] = {}
        for record in records:
            if label := cell_text(record.fields.get(key)):
                found = True
                if not label_file and may_hold_flag(key, record.fields):
                    record.account.ClearField("declared_bot")  # Or the label would predict itself.
                yield record, label
            else:
                self.log.skip(f'{record.place}: no "{column}"')
                columns = columns or dict.fromkeys(record.fields)
        self.check()
        if not found:
            beside = f" (found: {', '.join(columns)[:200]})" if columns else ""
            raise FieldmarkError(
                f'no row has a value in "{column}"{beside}. '
                "Name the column with --label-column, or give ids and labels with --labels"
            )

    def labelled_or_not(self, column: str, label_file: Path | None) -> Iterator[Record]:
        """Every record, with its label or "" under `column`. With a table, only those in it."""
        key = column_key(column)
        if label_file:
            pairs: Iterable[tuple[Record, str]] = self.labelled(column, label_file)
        else:
            pairs = ((record, cell_text(record.fields.get(key))) for record in self.records())
        for record, label in pairs:
            if label and not label_file and may_hold_flag(key, record.fields):
                record.account.ClearField("declared_bot")
            yield record._replace(fields=record.fields | {column: label})

    def check(self) -> None:
        if self.failures:
            raise FieldmarkError("\n".join(self.failures))

    def finish(self) -> None:
        """Raise if a file failed. With `keep_going`, that is left to the caller's own `check`."""
        if not self._keep_going:
            self.check()

    def _records(self, table_reader: TableReader | None, one_for_one: bool) -> Iterator[Record]:
        if self.files:
            UNFINISHED.add(self)
        try:
            with closing(Authors(self.log)) as authors:
                for number, path in enumerate(self.distinct_files):
                    reader = FileReader(
                        f"file {number}",
                        self.options,
                        self.log,
                        table_reader,
                        self.unread,
                        self._limit,
                        self.failures,
                    )
                    try:
                        yield from self._from_file(path, reader, authors)
                    except FieldmarkError as error:
                        self.log.failed_files.append(name_of(path))
                        self.failures.append(str(error))
                if not (self.files or (table_reader and self._read_as_table(table_reader))):
                    yield from self._from_objects(authors, one_for_one)
                self.check_given_columns()
                yield from authors.records()
        except sqlite3.OperationalError as error:
            raise FieldmarkError(
                f"cannot keep the posts in a temporary file ({error}); set TMPDIR to a larger disk"
            ) from error
        finally:
            UNFINISHED.discard(self)

    def check_given_columns(self) -> None:
        """Raise if no file had a column that the user named."""
        if not self.log.read:
            return
        usual = {HASHTAG, DAY, FILE} if self.files else {HASHTAG, DAY}
        try:
            for options in (self.options, *map(self.options.for_file, self.options.by_file)):
                check_named_columns(options, self.log.columns)
            for column in self.options.group_by:
                if column not in self.log.group_columns.keys() | usual:
                    found = ", ".join(filter(None, self.log.group_columns))[:600]
                    beside = f"; found: {found}" * bool(found)
                    raise FieldmarkError(f'there is no "{column}" column to group by{beside}')
        except FieldmarkError as error:  # The column may be in a file that could not be read.
            raise FieldmarkError("\n".join([str(error), *self.failures])) from None

    def _read_as_table(self, reader: TableReader) -> bool:
        """Give the dicts to `reader`, if the first has its table's columns. Returns whether so."""
        if isinstance(self._source, Frame):
            return reader.read_table(self._source.table(self.options), self.log, self.options)
        if not isinstance(self._first, Mapping):
            return False
        header = table_of_dicts([self._first], self.log)._replace(rows=iter(()))
        if not reader.read_table(header, self.log, self.options):
            return False
        return reader.read_table(table_of_dicts(self._source, self.log), self.log, self.options)

    def _from_file(self, path: Path, reader: FileReader, authors: Authors) -> Iterator[Record]:
        for place, item in reader.read(path):
            if FILE in self.options.group_by and FILE not in self.log.group_columns:
                item = with_file(item, place, self._file_name)
            if isinstance(item, Observation):
                authors.add(place, item)
            elif not item.account.posts and self.has_posts_without_profiles:
                authors.add(place, as_observation(item, next(self._numbers)))
            else:
                yield item

    def _from_objects(self, authors: Authors, one_for_one: bool) -> Iterator[Record]:
        """The records in dicts. A profile is held back only if posts are known to join it."""
        waiting: set[str] = set()
        for place, item in self._objects(self.options, self.log):
            if isinstance(item, Record):
                if one_for_one or not item.error:
                    yield item
            elif not one_for_one or item.removal:
                authors.add(place, item)
            elif item.is_post or (key := item.author_key) in waiting or key in self._post_authors:
                waiting.add(authors.add(place, item))
            else:
                yield authors.single_record(place, item)

    def _objects(self, options: ReadOptions, log: ReadLog) -> ReadItems:
        if isinstance(self._source, Frame):
            found = self._source.read(options, log)
        else:
            reader = RecordReader(program_origin(options, log))
            found = reader.read_objects(self._source, not isinstance(self._source, Collection))
        for place, items in found:
            log_failures(place, items, log)
            yield from zip(repeat(place), items)

    def _silently(self) -> tuple[ReadOptions, ReadLog]:
        return replace(self.options, local_pictures=False), ReadLog(lambda _: None)

    @cached_property
    def has_posts_without_profiles(self) -> bool:
        """Whether a file starts with such posts. An account in another may be their profile."""
        files = self.distinct_files
        paths = [each for each in files if each.is_file() or each.is_dir()]  # Not pipes.
        if len(files) == 1 and not any(each.is_dir() or is_zipfile(each) for each in paths):
            return False
        for path in paths:
            with suppress(FieldmarkError):
                for _, item in FileReader("", *self._silently(), limit=1).read(path):
                    if isinstance(item, Observation) and item.is_post and item.profile.fullness < 3:
                        return True
        return False

    @cached_property
    def _post_authors(self) -> set[str]:
        """The keys of all authors of posts. Only a collection can be read ahead to find them."""
        if not isinstance(self._source, Collection):
            return set()
        items = (item for _, item in self._objects(*self._silently()))
        keys = (item.author_key for item in items if isinstance(item, Observation) and item.is_post)
        return set(filter(None, keys))


def with_options(
    records: Iterable[Record], options: ReadOptions, avatars: Avatars | None
) -> Iterator[Record]:
    """Clear the fields that the user left out, and attach the pictures that the user gave."""
    unset = named_fields(tuple(name for name, column in options.given.items() if not column))
    cleared = unset.keys() & set(Account.DESCRIPTOR.fields_by_name) - {"id"}
    for record in records:
        for name in cleared:  # Networks' own formats have no columns to leave out.
            record.account.ClearField(name)  # type: ignore[arg-type]
        if avatars and not record.is_text:
            avatars.attach(record)
        yield record


def as_observation(record: Record, number: int) -> Observation:
    """An account in Fieldmark's own form, so that posts from another file can join it."""
    profile, seen_at = profile_of(record.account)
    is_named = len(profile.id) >= NETWORK_ID_LENGTH or (profile.screen_name and not profile.id)
    key = "" if is_named else f"{record.place} {number}"
    fields = plain_fields(record.fields)
    return Observation(profile, None, seen_at, fields, key, groups=record.groups)
