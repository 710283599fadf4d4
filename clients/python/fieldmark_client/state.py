"""The state machine behind `classify`. It does no I/O, so both clients share it."""

from collections import deque

from grpc import StatusCode

from fieldmark_client.backoff import RETRY_SECONDS, Backoff
from fieldmark_client.messages import RequestError, client_closed
from fieldmark_client.packing import PackedAccount, pack_request, unpack_response
from fieldmark_client.v1.classifier_pb2 import Result

ACCOUNTS_PER_REQUEST = 128
FULL_REQUEST_BYTES = 2**20
MAX_REQUEST_BYTES = 2 * FULL_REQUEST_BYTES  # A larger account is sent alone.
MAX_IN_FLIGHT = 8
MAX_IN_FLIGHT_WHILE_FILLING = 2  # Past this, a request that is not full waits for more accounts.
# A proxy that loses its server resets the stream, which gRPC reports as any of these.
RETRYABLE = (StatusCode.UNAVAILABLE, StatusCode.INTERNAL, StatusCode.CANCELLED, StatusCode.UNKNOWN)


class ClassifyState:
    """Decides what one `classify` reads, sends, resends and raises.

    A driver runs three loops at once. It waits on each `can_` method before the step it guards:

    - reading: `can_add`, `add`, and at last `end_source`;
    - sending, for each stream: `can_send`, `next_request`;
    - receiving: `can_open`, `open_stream`, `receive` for each response, `end_stream`.

    Streams are numbered, so that a lost one can neither take a request nor give a result.
    Nothing here is thread-safe.
    """

    def __init__(self, options: bytes, retry_seconds: float = RETRY_SECONDS) -> None:
        self._options = options
        self._backoff = Backoff(retry_seconds)
        self._unsent: deque[PackedAccount] = deque()
        self._unsent_bytes = 0
        self._in_flight: deque[list[PackedAccount]] = deque()  # The accounts of each request.
        self._streams_ended = 0  # Also the number of the current stream.
        self._source_ended = False
        self._source_error: BaseException | None = None
        self._closed = False

    def can_add(self) -> bool:
        return self._closed or not self._has_full_request()

    def add(self, account: PackedAccount) -> None:
        self._unsent.append(account)
        self._unsent_bytes += len(account.data)

    def end_source(self, error: BaseException | None = None) -> None:
        """`open_stream` raises the error, once the accounts before it have their results."""
        if not self._closed:  # Otherwise the source was cut short, and its results are incomplete.
            self._source_ended, self._source_error = True, error

    def can_send(self, stream: int) -> bool:
        if not self._is_current(stream):
            return True
        if not self._unsent:
            return self._source_ended
        filling = not self._source_ended and not self._has_full_request()
        return len(self._in_flight) < (MAX_IN_FLIGHT_WHILE_FILLING if filling else MAX_IN_FLIGHT)

    def next_request(self, stream: int) -> bytes | None:
        """A serialised request, or None if this stream will have no more.

        It takes whatever is unsent, so a slow source is not delayed and a fast one fills requests.
        """
        if not self._is_current(stream) or not self._unsent:
            return None
        accounts: list[PackedAccount] = []
        size = 0
        while self._unsent and len(accounts) < ACCOUNTS_PER_REQUEST:
            next_size = len(self._unsent[0].data)
            if accounts and size + next_size > MAX_REQUEST_BYTES:
                break
            accounts.append(self._unsent.popleft())
            size += next_size
        self._unsent_bytes -= size
        self._in_flight.append(accounts)
        return pack_request(accounts, self._options)

    def can_open(self) -> bool:
        """The first stream opens at once, to report a refusal early. Others wait for an account."""
        return not self._streams_ended or bool(self._unsent) or self._source_ended or self._closed

    def open_stream(self) -> int | None:
        """The number of the stream to open, or None if every account has its result."""
        if self._is_done():
            if self._source_error is not None:
                raise self._source_error
            return None
        if self._closed:
            raise client_closed()
        return self._streams_ended

    def receive(self, stream: int, response: bytes) -> list[Result]:
        """The results to yield. If it raises RequestError, give that to `end_stream`."""
        if not self._is_current(stream):
            return []
        results = unpack_response(self._in_flight[0] if self._in_flight else [], response)
        if results:
            self._in_flight.popleft()
            self._backoff.record_success()
        return results

    def end_stream(self, error: RequestError | None, now: float) -> float:
        """Seconds to wait before `open_stream`. Raises the error if it is not to be retried."""
        self._streams_ended += 1
        while self._in_flight:
            accounts = self._in_flight.pop()
            self._unsent.extendleft(reversed(accounts))
            self._unsent_bytes += sum(len(account.data) for account in accounts)
        error = error or RequestError(StatusCode.UNAVAILABLE, "the server ended the stream early")
        if error.code not in RETRYABLE:
            raise error
        if self._closed or self._is_done():
            return 0
        delay = self._backoff.record_failure(now, idle=not self._unsent)
        if delay is None:
            raise error
        return delay

    def close(self) -> None:
        """Makes every `can_` method true, so that each of the driver's loops wakes and ends."""
        self._closed = True

    def is_closed(self) -> bool:
        return self._closed

    def _is_current(self, stream: int) -> bool:
        return stream == self._streams_ended and not self._closed

    def _is_done(self) -> bool:
        return self._source_ended and not self._unsent and not self._in_flight

    def _has_full_request(self) -> bool:
        return len(self._unsent) >= ACCOUNTS_PER_REQUEST or self._unsent_bytes >= FULL_REQUEST_BYTES
