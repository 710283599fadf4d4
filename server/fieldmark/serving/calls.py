"""The calls that are open, and how long a stream may go on being read."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from random import uniform

from grpc import StatusCode

from fieldmark.serving.admission import Refusal
from fieldmark.serving.settings import Settings


class Calls:
    def __init__(self, settings: Settings) -> None:
        self.streams = 0
        self._open = 0
        self._settings = settings
        self._reading: set[asyncio.Timeout] = set()
        self._stopped = False
        self._none_open = asyncio.Event()
        self._none_open.set()

    @contextmanager
    def one(self, stream: bool = False) -> Iterator[None]:
        if self._stopped:
            raise Refusal("stopping", StatusCode.UNAVAILABLE, "the server is stopping")
        if stream and self.streams >= (most := self._settings.max_streams):
            reason = f"the server has its limit of {most:,} open streams"
            raise Refusal("overloaded", StatusCode.RESOURCE_EXHAUSTED, reason)
        self._open += 1
        self.streams += stream
        self._none_open.clear()
        try:
            yield
        finally:
            self._open -= 1
            self.streams -= stream
            if not self._open:
                self._none_open.set()

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[None]:
        """Raises TimeoutError when the stream is too old, or the server stops."""
        age = self._settings.max_connection_age
        # Spread out, or streams that began together would all move together.
        seconds = 0 if self._stopped else age and age * uniform(0.9, 1.1)
        async with asyncio.timeout(seconds) as limit:
            self._reading.add(limit)
            try:
                yield
            finally:
                self._reading.discard(limit)

    def stop_accepting(self) -> None:
        self._stopped = True
        for limit in self._reading:
            if not limit.expired():
                limit.reschedule(0)

    async def finished(self, within: float) -> None:
        try:
            await asyncio.wait_for(self._none_open.wait(), within)
        except TimeoutError:
            return
