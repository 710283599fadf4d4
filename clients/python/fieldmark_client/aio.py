"""The asyncio client."""

import asyncio
import time
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self, TypeAlias

import grpc

from fieldmark_client.aio_unary import AsyncUnaryDriver
from fieldmark_client.backoff import RETRY_SECONDS
from fieldmark_client.channel import CLASSIFY, CLASSIFY_STREAM, NO_CREDENTIALS, Credentials
from fieldmark_client.messages import (
    DEFAULT_ADDRESS,
    AccountLike,
    RequestError,
    client_closed,
    request_errors,
)
from fieldmark_client.packing import (
    pack_account,
    pack_options,
)
from fieldmark_client.state import ClassifyState
from fieldmark_client.v1.classifier_pb2 import ListModelsRequest, ModelInfo, Result
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub

Source = Iterable[AccountLike] | AsyncIterable[AccountLike]
Call: TypeAlias = "grpc.aio.StreamStreamCall[bytes, bytes]"


class AsyncClient:
    """A connection to a Fieldmark server. The tasks of one event loop may share it."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        credentials: Credentials = NO_CREDENTIALS,
        retry_seconds: float = RETRY_SECONDS,
    ) -> None:
        metadata = credentials.metadata(address)
        self._channel = channel = credentials.aio_channel(address)
        # Not the stub's methods, since these requests are already serialised.
        unary: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(CLASSIFY)
        stream: grpc.aio.StreamStreamMultiCallable[bytes, bytes] = channel.stream_stream(
            CLASSIFY_STREAM
        )
        self._unary = AsyncUnaryDriver(partial(send_unary, partial(unary, metadata=metadata)))
        self._classify_stream = partial(stream, metadata=metadata)
        self._list_models = partial(ClassifierServiceStub(channel).ListModels, metadata=metadata)
        self._retry_seconds = retry_seconds
        self._drivers: set[AsyncDriver] = set()
        self._closed = False

    def classify(
        self,
        accounts: Source,
        models: Sequence[str] = (),
        *,
        omit_branches: bool = False,
        model_versions: Mapping[str, str] | None = None,
        explain: bool = False,
    ) -> AsyncGenerator[Result, None]:
        """Stream the accounts to the server, and yield one result for each, in order.

        `accounts` is read in another task, a little ahead of the results. If the stream is
        lost, what it left unanswered is sent again on a new one. A server whose models lack the
        `model_versions` given, by name, refuses the call.
        """
        # Not itself a generator, so that `models` is read now.
        options = pack_options(models, omit_branches, model_versions, explain)
        state = ClassifyState(options, self._retry_seconds)
        return self._results(AsyncDriver(state, self._classify_stream), accounts)

    def classify_one(
        self,
        account: AccountLike,
        models: Sequence[str] = (),
        timeout: float | None = None,
        *,
        omit_branches: bool = False,
        model_versions: Mapping[str, str] | None = None,
        explain: bool = False,
    ) -> Coroutine[Any, Any, Result]:
        """Classify one account. Calls made at the same time share messages."""
        # Not itself a coroutine, so that the arguments are read now and not when it is awaited.
        options = pack_options(models, omit_branches, model_versions, explain)
        return self._unary.classify(pack_account(account), options, timeout)

    async def list_models(self, timeout: float | None = None) -> list[ModelInfo]:
        with call_errors():
            response = await self._list_models(ListModelsRequest(), timeout=timeout)
        return list(response.models)

    async def close(self) -> None:
        """Calls in progress, and later ones, raise RequestError with the code CANCELLED."""
        self._closed = True
        drivers = list(self._drivers)
        for driver in drivers:
            driver.close()
        self._unary.close()
        await self._channel.close()
        await self._unary.wait_closed()
        for driver in drivers:
            await driver.wait_closed()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _results(
        self, driver: "AsyncDriver", accounts: Source
    ) -> AsyncGenerator[Result, None]:
        if self._closed:
            raise client_closed()
        self._drivers.add(driver)
        try:
            driver.start(accounts)
            while (results := await driver.next_results()) is not None:
                for result in results:
                    yield result
        finally:
            self._drivers.discard(driver)
            driver.close()
            await driver.wait_closed()


class AsyncDriver:
    """Runs a `ClassifyState` in three tasks: one reads, one sends, the caller's receives."""

    def __init__(self, state: ClassifyState, open_call: Callable[[], Call]) -> None:
        self._state = state
        self._open_call = open_call
        self._changed = asyncio.Event()  # Set after each change to the state.
        self._stream = 0
        self._call: Call | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, source: Source) -> None:
        self._spawn(self._read_source(source))

    async def next_results(self) -> list[Result] | None:
        """The results of the next response, or None after the last."""
        while call := self._call or await self._open_stream():
            try:
                with call_errors():
                    response = await anext(aiter(call), None)
                if response is not None:
                    self._changed.set()
                    return self._state.receive(self._stream, response)
            except RequestError as error:
                await self._end_stream(call, error)
            else:
                await self._end_stream(call, None)
        return None

    def close(self) -> None:
        if self._state.is_closed():  # Cancelling again would interrupt the source's clean-up.
            return
        self._state.close()
        self._changed.set()
        if self._call is not None:
            self._call.cancel()
        for task in self._tasks:
            task.cancel()

    async def wait_closed(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _read_source(self, source: Source) -> None:
        try:
            if isinstance(source, AsyncIterable):
                async for record in source:
                    await self._add(record)
            else:
                for record in source:
                    await self._add(record)
        except BaseException as error:
            self._state.end_source(error)
        else:
            self._state.end_source(None)
        self._changed.set()

    async def _add(self, record: AccountLike) -> None:
        self._state.add(pack_account(record))
        self._changed.set()
        await self._wait_for(self._state.can_add)
        if self._state.is_closed():  # The source caught its cancellation, and went on.
            raise asyncio.CancelledError

    async def _send_requests(self, call: Call, stream: int) -> None:
        # A write to a call that has ended raises these. `next_results` learns why it ended.
        with suppress(grpc.RpcError, asyncio.InvalidStateError):
            while (request := await self._next_request(stream)) is not None:
                await call.write(request)
            await call.done_writing()

    async def _next_request(self, stream: int) -> bytes | None:
        await self._wait_for(lambda: self._state.can_send(stream))
        self._changed.set()
        return self._state.next_request(stream)

    async def _open_stream(self) -> "Call | None":
        await self._wait_for(self._state.can_open)
        if (stream := self._state.open_stream()) is None:
            return None
        self._stream = stream
        self._call = self._open_call()
        sender = self._spawn(self._send_requests(self._call, stream))
        self._call.add_done_callback(partial(cancel_sender, sender))
        return self._call

    async def _end_stream(self, call: Call, error: RequestError | None) -> None:
        call.cancel()
        self._call = None
        delay = self._state.end_stream(error, time.monotonic())
        self._changed.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(delay):
                await self._wait_for(self._state.is_closed)

    async def _wait_for(self, predicate: Callable[[], bool]) -> None:
        while not predicate():
            self._changed.clear()
            await self._changed.wait()

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


async def send_unary(
    method: Callable[..., Awaitable[bytes]], request: bytes, timeout: float | None
) -> bytes:
    with call_errors():
        return await method(request, timeout=timeout)


def cancel_sender(sender: asyncio.Task[None], _ended_call: object) -> None:
    """If a write fails after its call ends, `grpc.aio` replaces the call's status with INTERNAL."""
    sender.cancel()


@contextmanager
def call_errors() -> Iterator[None]:
    """`request_errors`, and the two ways in which `grpc.aio` reports a closed channel."""
    task = asyncio.current_task()
    assert task is not None
    cancellations = task.cancelling()  # Not 0 if this is a cancelled task's clean-up.
    try:
        with request_errors():
            yield
    except (grpc.aio.UsageError, asyncio.CancelledError):
        raise client_closed() from None
    finally:
        # The caller was cancelled. `grpc.aio` swallows that while it is still opening a call.
        if task.cancelling() > cancellations:
            raise asyncio.CancelledError from None
