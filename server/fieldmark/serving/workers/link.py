"""The front process's end of a socket to a worker, which carries one call at a time."""

import asyncio
import pickle
from collections.abc import Callable
from typing import Any, cast

from fieldmark.serving.errors import WorkerLost
from fieldmark.serving.workers.main import LENGTH, frame


class Link(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, on_reply: Callable[["Link"], None]) -> None:
        """`on_reply` is called even if the caller has left."""
        self.closed = asyncio.Event()
        self._on_reply = on_reply
        self._received = bytearray()
        self._reply: asyncio.Future[Any] | None = None

    @property
    def is_abandoned(self) -> bool:
        """The worker is busy with a call whose caller has left."""
        return self._reply is not None and self._reply.cancelled()

    async def exchange(self, value: object) -> Any:
        """The worker's reply. Raises `WorkerLost`."""
        if self.transport.is_closing():
            raise worker_lost()
        self._reply = asyncio.Future()
        self.transport.write(frame(value))
        return await self._reply

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        size = len(self._received) - LENGTH.size
        if size >= 0 and size == LENGTH.unpack_from(self._received)[0]:
            received, self._received = memoryview(self._received), bytearray()
            reply, self._reply = self._reply, None
            if reply and not reply.done():
                reply.set_result(pickle.loads(received[LENGTH.size :]))
            self._on_reply(self)

    def connection_lost(self, _error: Exception | None) -> None:
        self.closed.set()
        if self._reply and not self._reply.done():
            self._reply.set_exception(worker_lost())


def worker_lost() -> WorkerLost:
    return WorkerLost("its worker process died or hung")
