"""The calls that are open, and how long a stream may go on being read."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from random import uniform
from time import monotonic

from fieldmark.serving.budget import ByteBudget
from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.settings import Settings
from fieldmark.serving.shared_counts import SharedCounts

LAST_READ_SECONDS = 10  # At the very end, for callers to read their last answers.
PROBES_KEPT = 3  # A balancer probes again and again, unlike a script that waits for the start.


class OpenCalls:
    def __init__(self, settings: Settings, counts: SharedCounts) -> None:
        self.budget = ByteBudget(2 * settings.max_queued[1], counts)
        self.http_connections = counts.new()
        self.streams, self.count = counts.new(), 0  # The count is of this front's calls alone.
        self.probes: deque[float] = deque(maxlen=PROBES_KEPT)
        self._settings = settings
        self._lifetimes: dict[asyncio.Timeout, Callable[[], bool]] = {}
        self._is_stopping = False
        self._last_closed = asyncio.Event()

    def __enter__(self) -> None:
        """Counts a call. Not a generator, which would take several times as long."""
        if self._is_stopping:
            raise RequestRefused("stopping", "the server is stopping")
        self.count += 1
        self._last_closed.clear()

    def __exit__(self, *_: object) -> None:
        self.count -= 1
        if not self.count:
            self._last_closed.set()

    @contextmanager
    def open_stream(self) -> Iterator[None]:
        with self:
            if not self.streams.add_within(1, limit := self._settings.max_streams):
                reason = f"the limit of {limit:,} open streams is reached"
                raise RequestRefused("overloaded", reason)
            try:
                yield
            finally:
                self.streams.add(-1)

    @asynccontextmanager
    async def stream_lifetime(self, is_allowed: Callable[[], bool]) -> AsyncIterator[None]:
        """Raises TimeoutError when the stream is too old or is not allowed, or the server stops."""
        age = self._settings.max_connection_age
        # Spread out, or streams that began together would all move together.
        seconds = 0 if self._is_stopping or not is_allowed() else age and age * uniform(0.9, 1.1)
        async with asyncio.timeout(seconds) as lifetime:
            self._lifetimes[lifetime] = is_allowed
            try:
                yield
            finally:
                del self._lifetimes[lifetime]

    def note_probe(self) -> None:
        self.probes.append(monotonic())

    def stop_accepting(self) -> None:
        self._is_stopping = True
        self.check_streams()

    def check_streams(self) -> None:
        """Stop reading those that may not go on."""
        for lifetime, is_allowed in self._lifetimes.items():
            if not lifetime.expired() and (self._is_stopping or not is_allowed()):
                lifetime.reschedule(0)

    async def all_closed(self, timeout: float) -> None:
        if self.count:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._last_closed.wait(), timeout)
