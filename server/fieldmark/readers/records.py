"""What every reader is given, and what it gives back."""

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
    fields: dict[str, Any]  # All that came with it, such as a label. Keys are `column_key`s.
    is_text: bool = False  # A lone text, carried as an account with one post.
    postings: Sequence[Posting] | None = None  # The posts, with what an `Account` has no room for.
    parse_error: str = ""  # Why a lone text has no `postings`.
    key: str = ""  # What its observations were gathered under.
    has_default_avatar: bool = False  # As its network says.


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    text_column: str = "text"
    per: Literal["author", "row"] = "author"  # What one account is, in a table of posts.
    date_order: DateOrder | None = None
    avatars: Path | None = None
    local_pictures: bool = True  # Whether a table's avatar column may name this machine's files.
    output: Path | None = None  # Passed over, if it lies in a folder that is read.


class ReadLog:
    """Counts records, and passes on the first few things that there are to say about them."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self.read = self.skipped = 0
        self._warn = warn
        self._noted: set[str] = set()

    def skip(self, reason: str) -> None:
        self.skipped += 1
        if self.skipped <= MESSAGES_SHOWN:
            self._warn(f"skipped {reason}")
        elif self.skipped == MESSAGES_SHOWN + 1:
            self._warn("further skipped records are only counted")

    def note(self, message: str) -> None:
        """Something that cost no record. Each remark is made once."""
        if message not in self._noted and len(self._noted) < MESSAGES_SHOWN:
            self._noted.add(message)
            self._warn(message)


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
    if record.parse_error:
        raise FieldmarkError(f"{record.place}: {record.parse_error}")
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
