"""Pack accounts into requests and unpack the responses. No I/O, so both clients share it."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from grpc import StatusCode

from fieldmark_client.messages import (
    MAX_MESSAGE_BYTES,
    AccountLike,
    RequestError,
    error_of,
    status_of,
    to_account,
)
from fieldmark_client.v1.classifier_pb2 import Account, ClassifyRequest, ClassifyResponse, Result

ACCOUNTS_PER_MESSAGE = 128
BYTES_PER_MESSAGE = 2**20
MESSAGES_IN_FLIGHT = 8
MAX_ACCOUNT_BYTES = MAX_MESSAGE_BYTES - 2**16  # Leaves room for the rest of the request.


@dataclass
class Item:
    """An account to send. One that is refused here travels empty, to keep its place in line."""

    account: Account
    size: int = 0
    refusal: Result | None = None


def prepare(record: AccountLike) -> Item:
    try:
        account = to_account(record)
    except ValueError as error:
        given = record.get("id") if isinstance(record, Mapping) else None
        return refused("" if given is None else str(given), str(error))
    if (size := account.ByteSize()) > MAX_ACCOUNT_BYTES:
        return refused(account.id, f"{size:,} bytes; the most is {MAX_ACCOUNT_BYTES:,}")
    if account is record:  # The caller may refill the same message for its next account.
        account = Account()
        account.CopyFrom(record)
    return Item(account, size)


def refused(account_id: str, reason: str) -> Item:
    error = error_of(StatusCode.INVALID_ARGUMENT, reason)
    return Item(Account(), refusal=Result(id=account_id, error=error))


class Packer:
    """The state of one `classify`: accounts waiting to be sent, and requests waiting for answers.

    A request takes whatever is waiting, so a slow source is never held up for company and a fast
    one fills its messages.
    """

    def __init__(self, models: Sequence[str] | str) -> None:
        self._models = [models] if isinstance(models, str) else list(models)
        self._waiting: deque[Item] = deque()
        self._waiting_bytes = 0
        self._unanswered: deque[Sequence[Item]] = deque()
        self.source_ended = False
        self.source_error: Exception | None = None
        self.closed = False
        self.stream = 0  # Counts the streams that were lost. Only the latest may send.

    def can_add(self) -> bool:
        return self.closed or (
            len(self._waiting) < ACCOUNTS_PER_MESSAGE and self._waiting_bytes < BYTES_PER_MESSAGE
        )

    def add(self, item: Item) -> None:
        self._waiting.append(item)
        self._waiting_bytes += item.size

    def can_send(self, stream: int) -> bool:
        if self.closed or stream != self.stream:
            return True
        if self._waiting:
            # A part-filled request can wait for the one before it, and fill meanwhile.
            return len(self._unanswered) < (2 if self.can_add() else MESSAGES_IN_FLIGHT)
        return self.source_ended

    def next_request(self, stream: int) -> ClassifyRequest | None:
        """None when this stream will have no more."""
        if self.closed or stream != self.stream or not self._waiting:
            return None
        items = [self._waiting.popleft()]
        size = items[0].size
        while (
            self._waiting
            and len(items) < ACCOUNTS_PER_MESSAGE
            and size + self._waiting[0].size <= 2 * BYTES_PER_MESSAGE
        ):
            items.append(self._waiting.popleft())
            size += items[-1].size
        self._waiting_bytes -= size
        return self.request_for(items)

    def request_for(self, items: Sequence[Item]) -> ClassifyRequest:
        self._unanswered.append(items)
        return ClassifyRequest(accounts=[item.account for item in items], models=self._models)

    def unpack(self, response: ClassifyResponse) -> list[Result]:
        if response.HasField("error"):
            raise RequestError(status_of(response.error), response.error.message)
        pairs = zip(self._unanswered.popleft(), response.results, strict=True)
        return [result if item.refusal is None else item.refusal for item, result in pairs]

    def start_over(self) -> None:
        """Put what the lost stream left unanswered back at the head of the line."""
        self.stream += 1
        while self._unanswered:
            items = self._unanswered.pop()
            self._waiting.extendleft(reversed(items))
            self._waiting_bytes += sum(item.size for item in items)

    @property
    def done(self) -> bool:
        return self.source_ended and not self._waiting and not self._unanswered

    def check_done(self) -> None:
        if not self.done:
            raise RequestError(StatusCode.UNAVAILABLE, "the server ended the stream early")
