"""The blocking client."""

import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from queue import SimpleQueue
from threading import Condition, RLock, Thread
from typing import Any, Self

import grpc

from fieldmark_client.backoff import RETRY_SECONDS
from fieldmark_client.channel import CLASSIFY, CLASSIFY_STREAM, NO_CREDENTIALS, Credentials
from fieldmark_client.messages import (
    DEFAULT_ADDRESS,
    AccountLike,
    RequestError,
    client_closed,
    request_errors,
)
from fieldmark_client.packing import pack_account, pack_options
from fieldmark_client.state import ClassifyState
from fieldmark_client.unary import UnaryDriver
from fieldmark_client.v1.classifier_pb2 import ListModelsRequest, ModelInfo, Result
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub


class Client:
    """A connection to a Fieldmark server. Threads may share it."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        credentials: Credentials = NO_CREDENTIALS,
        retry_seconds: float = RETRY_SECONDS,
    ) -> None:
        metadata = credentials.metadata(address)
        self._channel = channel = credentials.channel(address)
        # Not the stub's methods, since these requests are already serialised.
        unary: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(CLASSIFY)
        stream: grpc.StreamStreamMultiCallable[bytes, bytes] = channel.stream_stream(
            CLASSIFY_STREAM
        )
        self._unary = UnaryDriver(unary, metadata)
        self._classify_stream = partial(stream, metadata=metadata)
        self._list_models = partial(ClassifierServiceStub(channel).ListModels, metadata=metadata)
        self._retry_seconds = retry_seconds
        self._drivers: set[Driver] = set()
        self._closed = False

    def classify(
        self,
        accounts: Iterable[AccountLike],
        models: Sequence[str] = (),
        *,
        omit_branches: bool = False,
        model_versions: Mapping[str, str] | None = None,
        explain: bool = False,
    ) -> Generator[Result, None, None]:
        """Stream the accounts to the server, and yield one result for each, in order.

        `accounts` is read on another thread, a little ahead of the results. If the stream is
        lost, what it left unanswered is sent again on a new one. A server whose models lack the
        `model_versions` given, by name, refuses the call.
        """
        # Not itself a generator, so that `models` is read now.
        options = pack_options(models, omit_branches, model_versions, explain)
        state = ClassifyState(options, self._retry_seconds)
        return self._results(Driver(state, self._classify_stream), accounts)

    def classify_one(
        self,
        account: AccountLike,
        models: Sequence[str] = (),
        timeout: float | None = None,
        *,
        omit_branches: bool = False,
        model_versions: Mapping[str, str] | None = None,
        explain: bool = False,
    ) -> Result:
        """Classify one account. Calls made at the same time share messages."""
        options = pack_options(models, omit_branches, model_versions, explain)
        return self._unary.classify(pack_account(account), options, timeout)

    def list_models(self, timeout: float | None = None) -> list[ModelInfo]:
        try:
            with request_errors():
                return list(self._list_models(ListModelsRequest(), timeout=timeout).models)
        except ValueError:  # What gRPC raises for a call on a closed channel.
            if self._closed:
                raise client_closed() from None
            raise

    def close(self) -> None:
        """Calls in progress, and later ones, raise RequestError with the code CANCELLED."""
        self._closed = True
        for driver in self._drivers.copy():
            driver.close()
        self._unary.close()
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _results(
        self, driver: "Driver", accounts: Iterable[AccountLike]
    ) -> Generator[Result, None, None]:
        self._drivers.add(driver)  # Before the check, so that a concurrent `close` cannot miss it.
        try:
            if self._closed:
                raise client_closed()
            driver.start(accounts)
            while (results := driver.next_results()) is not None:
                yield from results
        finally:
            self._drivers.discard(driver)
            driver.close()


class Driver:
    """Runs a `ClassifyState` on three threads: one reads, one (gRPC's) sends, one receives.

    The caller's thread only takes results from a queue. If Ctrl-C interrupted it inside gRPC, a
    lock could stay held, and closing the call would then hang.
    """

    def __init__(self, state: ClassifyState, open_call: Callable[[Iterator[bytes]], Any]) -> None:
        self._state = state
        self._open_call = open_call
        # Guards the state. Entered directly, since Ctrl-C can interrupt a Condition's `with`.
        self._lock = RLock()
        self._changed = Condition(self._lock)
        self._call: Any = None  # gRPC has no public type for a call that is also an iterator.
        self._received: SimpleQueue[list[Result] | BaseException | None] = SimpleQueue()

    def start(self, source: Iterable[AccountLike]) -> None:
        # Daemons, since a source that blocks cannot be interrupted and must not prevent exit.
        Thread(target=self._read_source, args=[source], name="fieldmark-read", daemon=True).start()
        Thread(target=self._run_streams, name="fieldmark-receive", daemon=True).start()

    def next_results(self) -> list[Result] | None:
        """The results of the next response, or None after the last."""
        received = self._received.get()
        with self._lock:
            self._changed.notify_all()
        if isinstance(received, BaseException):
            raise received
        return received

    def close(self) -> None:
        if sys.is_finalizing():  # Daemon threads have been stopped, perhaps holding locks.
            return
        with self._lock:
            self._state.close()
            self._changed.notify_all()
            if self._call is not None:
                self._call.cancel()

    def _read_source(self, source: Iterable[AccountLike]) -> None:
        # Python aborts at exit if it frees `sys.stdin` while this thread is blocked reading it.
        _stdin = sys.stdin
        try:
            for account in map(pack_account, source):
                with self._lock:
                    self._state.add(account)
                    self._changed.notify_all()
                    self._changed.wait_for(self._state.can_add)
                    if self._state.is_closed():
                        return
        except BaseException as error:
            self._end_source(error)
        else:
            self._end_source(None)

    def _end_source(self, error: BaseException | None) -> None:
        with self._lock:
            self._state.end_source(error)
            self._changed.notify_all()

    def _next_request(self, stream: int) -> bytes | None:
        with self._lock:
            self._changed.wait_for(lambda: self._state.can_send(stream))
            self._changed.notify_all()
            return self._state.next_request(stream)

    def _run_streams(self) -> None:
        try:
            while (stream := self._open_stream()) is not None:
                self._end_stream(self._receive_responses(stream))
        except BaseException as error:
            self._received.put(error)
        else:
            self._received.put(None)

    def _open_stream(self) -> int | None:
        with self._lock:
            self._changed.wait_for(self._state.can_open)
            if (stream := self._state.open_stream()) is not None:
                self._call = self._open_call(iter(partial(self._next_request, stream), None))
            return stream

    def _receive_responses(self, stream: int) -> RequestError | None:
        """Returns the error that ended the stream, if any did."""
        try:
            with request_errors():
                for response in self._call:
                    self._receive(stream, response)
        except RequestError as error:
            return error
        return None

    def _receive(self, stream: int, response: bytes) -> None:
        with self._lock:
            self._changed.wait_for(lambda: self._received.empty() or self._state.is_closed())
            self._received.put(self._state.receive(stream, response))
            self._changed.notify_all()

    def _end_stream(self, error: RequestError | None) -> None:
        with self._lock:
            self._call.cancel()
            self._call = None
            delay = self._state.end_stream(error, time.monotonic())
            self._changed.notify_all()
            self._changed.wait_for(self._state.is_closed, delay)
