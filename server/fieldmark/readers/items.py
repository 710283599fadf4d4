"""What the steps of reading hand to each other."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fieldmark.common.errors import FieldmarkError
from fieldmark.readers.log import ReadLog
from fieldmark.readers.observations.observation import Groups, Observation, Posting
from fieldmark_client import Account

MAX_RECORD = 48 * 2**20  # Characters: the largest message, with its avatar in base64.
TOO_LONG = f"longer than {MAX_RECORD:,} characters"

# Each with its number. A very long line comes in several pieces with the same number.
Lines = Iterator[tuple[int, str]]
# Stands among lines, records or rows wherever a live source has no more at hand. Each step passes
# it on, and stops reading ahead, so that no event waits for the next.
PAUSE: Any = (0, "")
Skip = Callable[[int, str], None]  # Is given the line of a damaged record, and the cause.


class Record(NamedTuple):
    place: str  # File and line, for messages.
    account: Account
    fields: dict[str, Any]  # The raw fields, such as a label. Keys are `column_key`s.
    is_text: bool = False  # A lone text, carried as an account with one post.
    postings: Sequence[Posting] | None = None  # All its posts, with reshare and follower counts.
    postings_error: str = ""  # Why a lone text's row could not be parsed into `postings`.
    key: str = ""  # The author key that its observations were grouped by.
    has_default_avatar: bool = False  # As its network says.
    error: str = ""  # Set if this only holds the place of a record that could not be read.
    groups: Groups = ()  # Those of the whole account. Its postings may have more.
    is_only_reshared: bool = False  # It came only with others' reshares of its posts.


Item = Record | Observation
ReadItems = Iterator[tuple[str, Item]]  # Each with its place.
ByRecord = Iterator[tuple[str, Sequence[Item]]]  # Each record's place, and the items that it held.


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # By `column_key`.
    number: int = 0  # Among its file's rows.
    lists: dict[str, list[dict[str, str]]] = {}  # noqa: RUF012  # The posts in each column that lists some.
    source: Mapping[str, Any] | None = None  # What it was flattened from.


def text_record(place: str, text: str, text_id: str, fields: dict[str, Any]) -> Record:
    account = Account(id=text_id)
    account.posts.add(text=text)
    return Record(place, account, fields, True)


def failed_record(place: str, cause: str, account_id: str = "") -> Record:
    return Record(place, Account(id=account_id), {}, error=cause)


def is_decoded(text: str) -> bool:
    """Whether it is free of the surrogates that stand for undecodable bytes."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def log_failures(place: str, items: Sequence[Item], log: ReadLog) -> list[Item]:
    """Log the items that stand for what could not be read, and return the others."""
    good = []
    for item in items:
        if type(item) is Record and item.error:
            log.skip(f"{place}: {item.error}")
        else:
            good.append(item)
    return good


def without_failures(found: ByRecord, log: ReadLog) -> ByRecord:
    return ((place, good) for place, items in found if (good := log_failures(place, items, log)))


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
