"""Read rows by the layout that a sample of the first ones shows."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from fieldmark.common.errors import FieldmarkError
from fieldmark.readers.items import PAUSE, Item, Row
from fieldmark.readers.observations.groups import Grouped, with_groups
from fieldmark.readers.observations.observation import Observation
from fieldmark.readers.observations.rows import names
from fieldmark.readers.observations.rows.conversion import PROFILE, RowReader
from fieldmark.readers.observations.rows.field_values import Origin
from fieldmark.readers.observations.rows.flatten import flattened
from fieldmark.readers.observations.rows.layout import Layout, find_layout
from fieldmark.readers.observations.rows.sample import SAMPLE_BYTES, SAMPLE_ROWS, Sample, share
from fieldmark.readers.observations.rows.summary import summary_of
from fieldmark.readers.records.table import Table

LAYOUTS_KEPT, SHAPES_SHOWN, MAX_FIELDS_LISTED = 1024, 100, 100
ROWS_SAMPLED_SINGLY = 32
AUTHOR_FIELDS = ("id", "screen_name", "name")


class NotAccounts(FieldmarkError):
    """A file or a table that holds something other than accounts or posts."""


class SampledRows:
    """Reads rows by their sample. A live source's sample is its rows so far, and grows."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._is_table = not origin.format.startswith(("JSON", "nested"))
        self._shown, self._named = 0, origin.options.named
        self._readers: dict[tuple[object, ...], RowReader] = {}
        self._sample = self._listed = Sample([])  # Of rows, and of the posts in their lists.
        self._rows: list[dict[str, str]] = []  # These two become the next samples.
        self._posts: list[dict[str, str]] = []
        self._size = 0
        self._filled: set[str] = set()  # The columns that have had a value.
        self._is_authored: dict[tuple[str, ...], bool] = {}  # By a row's columns.
        self.is_full = False

    def add(self, parts: Iterable[object]) -> None:
        """Add the rows among these to the next sample."""
        for row in parts:
            if isinstance(row, Row) and not self.is_full:
                posts = [post for each in row.lists.values() for post in each]
                self._rows.append(row.cells)
                self._posts += posts
                for cells in (row.cells, *posts):
                    self._size += sum(map(len, cells.values())) + 50 * len(cells)
                self.is_full = len(self._rows) >= SAMPLE_ROWS or self._size > SAMPLE_BYTES

    def renew(self) -> None:
        """Use the rows that were added, if they may well change the layout. Finding one is slow."""
        count, before = len(self._rows), len(self._sample.rows)
        if count == before:
            return
        added = () if self.is_full else self._rows[before:][-ROWS_SAMPLED_SINGLY:]
        filled = {column for row in added for column, cell in row.items() if cell}
        has_new_field = any(map(names.is_field, filled - self._filled))
        if self.is_full or has_new_field or count <= ROWS_SAMPLED_SINGLY or count >= 2 * before:
            self._filled |= filled
            self._sample, self._listed = Sample(self._rows[:]), Sample(self._posts[:])
            self._readers.clear()

    def has_authored_posts(self) -> bool:
        """Whether any row so far is a post with an author. It must be asked after each."""
        if self._rows and (columns := tuple(self._rows[-1])) not in self._is_authored:
            own = find_layout(columns, self._origin.options.given, Sample(self._rows[-1:])).own
            self._is_authored[columns] = "text" in own and not own.keys().isdisjoint(AUTHOR_FIELDS)
        return any(self._is_authored.values())

    def read(self, place: str, row: Row) -> Sequence[Item]:
        """What the row holds. Raises ValueError if it is a bad one."""
        reader = self._reader(row, self._sample)
        if reader.gives_texts and not row.lists:
            return self._grouped([reader.text(place, row)], row)
        found = self._grouped(reader.observations(place, row, None), row)
        # The posts come first, so that their author is known to have some.
        return self._listed_posts(place, row, found[0]) + found if row.lists else found

    def _listed_posts(self, place: str, row: Row, owner: Observation) -> list[Observation]:
        listed = (Row(row.line, post, row.number) for each in row.lists.values() for post in each)
        return [
            observation
            for post in listed
            for observation in self._grouped(
                self._reader(post, self._listed).observations(place, post, owner), post
            )
            if observation.posting
        ]

    def _grouped(self, found: list[Grouped], row: Row) -> list[Grouped]:
        columns = self._origin.options.group_by
        return (
            with_groups(found, row.source or row.cells, columns, self._origin.log)
            if columns
            else found
        )

    def _reader(self, row: Row, sample: Sample) -> RowReader:
        """The reader for the row's columns. Rows that differ only in unread ones share it."""
        if reader := self._readers.get(shape := (sample, *row.cells)):
            return reader
        columns = tuple(c for c in row.cells if c in self._named or names.is_field(c))
        if len(self._readers) >= LAYOUTS_KEPT:
            self._readers.clear()
        if not (reader := self._readers.get((sample, *columns))):
            layout = find_layout(columns, self._origin.options.given, sample)
            reader = RowReader(layout, sample, self._origin)
        if sample is self._sample:
            self._check(reader.layout, row)
            self._show(reader, row)
        self._readers[shape] = self._readers[sample, *columns] = reader
        return reader

    def _show(self, reader: RowReader, row: Row) -> None:
        log = self._origin.log
        if self._shown < SHAPES_SHOWN or (self._named - log.columns.keys()) & row.cells.keys():
            self._shown += 1
            log.show(summary_of(reader, row))
        if reader.gives_texts and not reader.layout.own.keys().isdisjoint(("name", *PROFILE)):
            advice = "with --per author, its profiles are too"
            log.note(f"{self._origin.name}: only its texts are used; {advice}")

    def _check(self, layout: Layout, row: Row) -> None:
        text_column, is_table = self._origin.options.text_column, self._is_table
        if is_table and text_column != "text" and not ("text" in layout.own or row.lists):
            raise NotAccounts(f'{self._origin.name} has no "{text_column}" column')
        if is_table and self._sample.ask(next(iter(row.cells)), lists_fields):
            advice = "transpose it, so that each account has a row"
            raise NotAccounts(f"{self._origin.name} has fields down its first column; {advice}")
        if not row.lists and layout.own.keys().isdisjoint(names.IDENTIFYING_FIELDS):
            advice = column_advice(row.cells)
            if is_table and row.number == 1:
                name = self._origin.name
                raise NotAccounts(
                    f'{name} has no "text" column, and none such as "username" or "bio"; {advice}'
                )
            raise ValueError(f"none of its fields is an account's or a post's; {advice}")


def lists_fields(cells: Sequence[str]) -> bool:
    """Whether a column names a profile's fields, as in a transposed table or a codebook."""
    return (
        len(cells) < MAX_FIELDS_LISTED
        and len(names.fields_in(cells) & names.PERSONAL) > 1
        and (share(names.is_known, cells) > 0.5)
    )


def column_advice(columns: Iterable[str]) -> str:
    found = ", ".join(filter(None, columns))[:200]
    advice = f"it has {found}. Name one with --column, as in --column text=NAME"
    return advice if found else "it is empty"


def rows_of(table: Table, named: Collection[str]) -> Iterator[Row]:
    """A table's rows, numbered, and with the cells that hold JSON opened."""
    holders = [c for c in table.columns if c and (named or names.compact_name(c) in names.HOLDERS)]
    number = 0
    for row in table.rows:
        if row is PAUSE:
            yield row
            continue
        number += 1
        if holders and any(row.cells[column].startswith(("{", "[")) for column in holders):
            yield flattened(row.cells, row.line, number, named)
        else:
            yield Row(row.line, row.cells, number)
