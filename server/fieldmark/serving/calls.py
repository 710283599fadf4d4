"""The calls that are open, and how long a stream may go on being read."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from random import uniform

from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.settings import Settings


class OpenCalls:
    def __init__(self, settings: Settings) -> None:
        self.streams = self._calls = 0
        self._settings = settings
        self._lifetimes: set[asyncio.Timeout] = set()
        self._is_stopping = False
        self._last_closed = asyncio.Event()

    @contextmanager
    def open(self, is_stream: bool = False) -> Iterator[None]:
        if self._is_stopping:
            raise RequestRefused("stopping", "the server is stopping")
        if is_stream and self.streams >= (limit := self._settings.max_streams):
            raise RequestRefused("overloaded", f"the limit of {limit:,} open streams is reached")
        self._calls += 1
        self.streams += is_stream
        self._last_closed.clear()
        try:
            yield
        finally:
            self._calls -= 1
            self.streams -= is_stream
            if not self._calls:
                self._last_closed.set()

    @asynccontextmanager
    async def stream_lifetime(self) -> AsyncIterator[None]:
        """Raises TimeoutError when the stream is too old, or the server stops."""
        age = self._settings.max_connection_age
        # Spread out, or streams that began together would all move together.
        seconds = 0 if self._is_stopping else age and age * uniform(0.9, 1.1)
        async with asyncio.timeout(seconds) as lifetime:
            self._lifetimes.add(lifetime)
            try:
                yield
            finally:
                self._lifetimes.discard(lifetime)

    def stop_accepting(self) -> None:
        self._is_stopping = True
        for lifetime in self._lifetimes:
            if not lifetime.expired():
                lifetime.reschedule(0)

    async def all_closed(self, timeout: float) -> None:
        if self._calls:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._last_closed.wait(), timeout)
