"""The types that all readers share: their options, their log, and the records that they yield."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fieldmark.errors import FieldmarkError
from fieldmark.readers.gathering.observations import Groups, Observation, Posting
from fieldmark_client import Account, Post

MAX_RECORD = 48 * 2**20  # Characters: the largest message, with its avatar in base64.
ENCODING_ADVICE = "save it as UTF-8, or name its encoding, as in --encoding cp1252 or utf-16"
MESSAGES_SHOWN, CELLS_SHOWN = 20, 3

DateOrder = Literal["dmy", "mdy"]


class Record(NamedTuple):
    place: str  # File and line, for messages.
    account: Account
    fields: dict[str, Any]  # The raw fields, such as a label. Keys are `column_key`s.
    is_text: bool = False  # A lone text, carried as an account with one post.
    postings: Sequence[Posting] | None = None  # All its posts, with reshare and follower counts.
    postings_error: str = ""  # Why a lone text's row could not be parsed into `postings`.
    key: str = ""  # The author key that its observations were grouped by.
    has_default_avatar: bool = False  # As its network says.
    error: str = ""  # Set on the placeholder for a Python object that could not be read.
    groups: Groups = ()  # Those of the whole account. Its postings may have more.


ReadItems = Iterator[tuple[str, Record | Observation]]  # Each with its place.


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # By `column_key`.
    number: int = 0  # Among its file's rows.
    lists: dict[str, list[dict[str, str]]] = {}  # noqa: RUF012  # The posts in each column that lists some.
    source: Mapping[str, Any] | None = None  # What it was flattened from.


class Summary(NamedTuple):
    """How a file, or one shape of record in it, is read."""

    name: str
    format: str
    fields: Mapping[str, str] = {}  # By column. Empty for a network's own format.
    ignored: Mapping[str, str] = {}  # What each looks like, if anything: "an author" and so on.
    lacking: Sequence[str] = ()  # Those looks that no column was found for.
    remarks: Sequence[str] = ()
    is_plain: bool = False  # In Fieldmark's own form, so that there is nothing to check.


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    text_column: str = "text"
    columns: Mapping[str, str] = field(default_factory=dict)  # Each field's name or position.
    # What one account is, in a table of posts. By default a row if it has a label, else an author.
    per: Literal["author", "row"] | None = None
    date_order: DateOrder | None = None
    avatars: Path | None = None
    group_by: tuple[str, ...] = ()  # The `column_key`s whose values are kept as groups.
    local_pictures: bool = True  # Whether a table's avatar column may name this machine's files.
    output: Path | None = None  # Not read, even if it lies in an input folder.
    is_earlier_output: Callable[[Path], bool] = lambda _: False  # Nor are these.

    @cached_property
    def given(self) -> dict[str, str]:
        """The `column_key` for each field that the user set. A position's is its number."""
        text = {} if self.text_column == "text" else {"text": self.text_column}
        return {name: column_key(column) for name, column in {**text, **self.columns}.items()}

    @cached_property
    def named(self) -> frozenset[str]:
        return frozenset(filter(None, self.given.values()))


class ReadLog:
    """Counts records, and passes the first few warnings about them to `warn`."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self.read = self.skipped = 0  # Records: lines, rows or objects.
        self.accounts = 0
        self.on_progress: Callable[[], object] = lambda: None
        self.on_summary: Callable[[Summary], object] = self._warn_of_lacking
        self.left_out: Counter[str] = Counter()  # Bad cells, by column.
        self.columns: dict[str, None] = {}  # All that were seen.
        self.group_columns: dict[str, None] = {}  # Those that could be grouped by.
        self.cut_off: list[str] = []  # Files that end in the middle of a record.
        self.warnings: list[str] = []  # All that were given.
        self._warn = warn
        self._noted: set[str] = set()

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self._warn(message)

    def count_read(self) -> None:
        self.read += 1
        self.on_progress()

    def count_account(self) -> None:
        self.accounts += 1
        self.on_progress()

    def skip(self, reason: str) -> None:
        self.skipped += 1
        if self.skipped <= MESSAGES_SHOWN:
            self.warn(f"skipped {reason}")
        elif self.skipped == MESSAGES_SHOWN + 1:
            self.warn("further skipped records are only counted")

    def note(self, message: str) -> None:
        """A warning that does not skip a record. Each is given once."""
        if message not in self._noted and len(self._noted) < MESSAGES_SHOWN:
            self._noted.add(message)
            self.warn(message)

    def leave_out(self, place: str, column: str, cause: str) -> None:
        self.left_out[column] += 1
        if self.left_out[column] <= CELLS_SHOWN and len(self.left_out) <= MESSAGES_SHOWN:
            what = f'"{column[:80]}"' if column else "a value"
            self.warn(f"{place}: {what} is left out: {cause}")

    def show(self, summary: Summary) -> None:
        self.columns |= dict.fromkeys((*summary.fields, *summary.ignored))
        self.on_summary(summary)

    def _warn_of_lacking(self, summary: Summary) -> None:
        for column, look in summary.ignored.items():
            if look in summary.lacking:
                self.note(
                    f'{summary.name}: "{column[:80]}" is ignored, but looks like {look}; '
                    "name its field with --column"
                )


@lru_cache(maxsize=8192)
def column_key(name: str) -> str:
    """`Screen Name` and `screen_name` are one column."""
    return "_".join(name.casefold().replace("-", " ").split())


def text_record(place: str, text: str, text_id: str, fields: dict[str, Any]) -> Record:
    return Record(place, Account(id=text_id, posts=[Post(text=text)]), fields, is_text=True)


def check_text(text: str) -> None:
    if len(text) > MAX_RECORD:
        raise ValueError(f"longer than {MAX_RECORD:,} characters")
    try:
        text.encode()  # Files are opened so that an undecodable byte fails here, on its own line.
    except UnicodeEncodeError:
        raise ValueError(f"undecodable text; {ENCODING_ADVICE}") from None


def postings_of(record: Record) -> Sequence[Posting]:
    """Its posts, with their times and their author's followers, whatever form it came in."""
    if record.postings_error:
        raise FieldmarkError(f"{record.place}: {record.postings_error}")
    if record.postings is not None:
        return record.postings
    account = record.account
    followers = account.followers if account.HasField("followers") else None
    return [
        Posting(
            post.id,
            post.text,
            post.created_at.ToMilliseconds() / 1000 if post.HasField("created_at") else None,
            post.reshare_of,
            followers=followers,
        )
        for post in account.posts
    ]
