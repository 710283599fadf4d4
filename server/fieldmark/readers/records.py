"""The types that all readers share: their options, their log, and the records that they yield."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fieldmark.errors import FieldmarkError
from fieldmark.readers.gathering.observations import Posting
from fieldmark_client import Account, Post

MAX_RECORD = 48 * 2**20  # Characters: the largest message, with its avatar in base64.
ENCODING_ADVICE = "save it as UTF-8, or name its encoding, as in --encoding cp1252 or utf-16"
MESSAGES_SHOWN = 20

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


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    text_column: str = "text"
    # What one account is, in a table of posts. By default a row if it has a label, else an author.
    per: Literal["author", "row"] | None = None
    date_order: DateOrder | None = None
    avatars: Path | None = None
    local_pictures: bool = True  # Whether a table's avatar column may name this machine's files.
    output: Path | None = None  # Not read, even if it lies in an input folder.


class ReadLog:
    """Counts records, and passes the first few warnings about them to `warn`."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self.read = self.skipped = 0  # Records: lines, rows or objects.
        self.accounts = 0
        self.on_progress: Callable[[], object] = lambda: None
        self.warn = warn
        self._noted: set[str] = set()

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


@lru_cache(maxsize=1024)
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
