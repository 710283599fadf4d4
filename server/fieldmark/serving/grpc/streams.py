"""`ClassifyStream`: one task reads and submits requests, while another answers them in order."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

import grpc
from grpc._cython.cygrpc import WriteFlag  # type: ignore[import-not-found]

from fieldmark.common.errors import Code
from fieldmark.serving.codecs.protobuf import ProtobufRequest
from fieldmark.serving.codecs.request import ParsedRequest
from fieldmark.serving.core.calls import SMALL_BYTES, OpenCalls, Reservation
from fieldmark.serving.core.core import Core
from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.scheduler.queue import Caller
from fieldmark.serving.scheduler.shared_counts import SharedCount
from fieldmark.serving.telemetry.recorder import Started, grpc_method

Context = grpc.aio.ServicerContext[Any, Any]

STREAM = grpc_method("/fieldmark.v1.ClassifierService/ClassifyStream")
QUIET_SECONDS = 1  # After this, the room for a message that has not come is given back.
WINDOW_BYTES = 4 * 2**20  # Every stream may hold this much.
# Streams share this much more for each further core, so that one stream can fill every core.
OVERFLOW_PER_WORKER = 4 * 2**20  # About a full batch of profiles.
RESULT_BYTES = 8 * 2**10  # What holding one result costs, however small its account was.

# gRPC's core holds a message back if it has this flag. grpcio lets a server set only the flag
# against compression, which this server does not use, so that one is given the other's value.
WriteFlag.no_compress = WriteFlag.buffer_hint


class Stream:
    def __init__(self, core: Core, context: Context) -> None:
        self._core, self._context = core, context
        max_overflow = OVERFLOW_PER_WORKER * (core.settings.workers - 1)
        self._window = Window(core.calls.window_overflow, max_overflow)
        self._started: deque[Started] = deque()  # Of each request that is read and not answered.

    async def serve(self, is_allowed: Callable[[], bool]) -> bool:
        """Answer requests until the stream ends. False if the server ended it, not the caller."""
        core, window, writer = self._core, self._window, StreamWriter(self._context)
        reading = asyncio.create_task(self._read(is_allowed))
        try:
            while request := await window.oldest():
                response = await core.response(request)
                await writer.write(response, more_follows=window.is_second_ready)
                code = Code(request.error.code) if request.error else Code.OK
                core.recorder.finish(self._started.popleft(), STREAM, code)
                window.release_oldest()
            return await reading
        finally:
            reading.cancel()
            window.cancel()
            for started in self._started:
                core.recorder.finish(started, STREAM, Code.CANCELLED)

    async def _read(self, is_allowed: Callable[[], bool]) -> bool:
        core, caller = self._core, Caller(is_stream=True)
        reader = StreamReader(self._context, core.calls)
        call_trace = core.recorder.call_trace(self._context.invocation_metadata)
        try:
            async with core.calls.stream_lifetime(is_allowed):
                while (message := await reader.read()) is not None:
                    self._started.append(core.recorder.start(call_trace))
                    request = ProtobufRequest()
                    try:
                        await request.parse(message, core.models.workload)
                        del message  # The request has its own copy, and may now wait a long time.
                        await core.submit(request, caller)
                    except RequestRefused as refusal:
                        core.refuse(request, refusal)
                    reader.room.release()
                    await self._window.add(request)
        except TimeoutError:
            return False
        finally:
            reader.room.release()
            self._window.end()
        return True


class StreamReader:
    """Reads messages within the byte budget. A large one holds `room` until that is released.

    gRPC tells a message's size only once it has all of it. So after a large one, room for another
    of its size is taken before the read. Otherwise it is taken before the message is parsed.
    """

    def __init__(self, context: Context, calls: OpenCalls) -> None:
        self._context, self._last_size, self.room = context, 0, Reservation(calls)

    async def read(self) -> bytes | None:
        """The next message, or None at the end."""
        is_large = self._last_size > SMALL_BYTES
        message = await (self._read_with_room() if is_large else self._context.read())
        if not isinstance(message, bytes):
            return None
        self._last_size = len(message)
        if is_large or len(message) > SMALL_BYTES:
            await self.room.wait_for(len(message))
        return message

    async def _read_with_room(self) -> object:
        await self.room.wait_for(self._last_size)
        quiet = asyncio.get_running_loop().call_later(QUIET_SECONDS, self.room.release)
        try:
            return await self._context.read()
        finally:
            quiet.cancel()


class StreamWriter:
    """Lets a stream's responses share one write to the socket."""

    def __init__(self, context: Context) -> None:
        self._context, self._has_written = context, False

    async def write(self, message: bytes, more_follows: bool) -> None:
        """Write a message. With `more_follows` it is held for the next, which must come at once."""
        # The first carries the headers, and would never finish if it were held (grpc/grpc#34231).
        if more_follows and self._has_written:
            self._context.disable_next_message_compression()
        self._has_written = True
        await self._context.write(message)


class Window:
    """A stream's unanswered requests. While it is full nothing is read, which stops the sender."""

    def __init__(self, overflow: SharedCount, max_overflow: int) -> None:
        self._requests: deque[tuple[ParsedRequest | None, int]] = deque()  # With their sizes.
        self._size, self._overflow, self._max_overflow = 0, overflow, max_overflow
        self._added, self._released = asyncio.Event(), asyncio.Event()

    async def add(self, request: ParsedRequest) -> None:
        """Add a request, and wait until there is room for another."""
        size = request.size + RESULT_BYTES * (len(request.items) + len(request.refused) or 1)
        self._requests.append((request, size))
        self._resize(size)
        self._added.set()
        # A lone request may be larger, so that the workers have the next while it is being written.
        while (
            self._size >= WINDOW_BYTES * (1 if len(self._requests) > 1 else 4)
            and self._overflow.total() >= self._max_overflow
        ):
            self._released.clear()
            await self._released.wait()

    def end(self) -> None:
        self._requests.append((None, 0))
        self._added.set()

    async def oldest(self) -> ParsedRequest | None:
        """Wait for the oldest request. None at the end."""
        while not self._requests:
            self._added.clear()
            await self._added.wait()
        return self._requests[0][0]

    @property
    def is_second_ready(self) -> bool:
        """Whether the response after the oldest can be written without a wait."""
        second = self._requests[1][0] if len(self._requests) > 1 else None
        return second is not None and (second.results is None or second.results.done())

    def release_oldest(self) -> None:
        self._resize(-self._requests.popleft()[1])
        self._released.set()

    def cancel(self) -> None:
        for request, _ in self._requests:
            if request and request.results:
                request.results.cancel()
        self._resize(-self._size)

    def _resize(self, change: int) -> None:
        before, self._size = self._size, self._size + change
        if before > WINDOW_BYTES or self._size > WINDOW_BYTES:
            self._overflow.add(max(self._size, WINDOW_BYTES) - max(before, WINDOW_BYTES))
