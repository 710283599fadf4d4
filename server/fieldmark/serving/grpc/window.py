"""A stream's requests that have been read and not yet answered."""

import asyncio
from collections import deque

from fieldmark.serving.recorder import Started
from fieldmark.serving.requests.request import ParsedRequest

WINDOW_BYTES = {"cpu": 4 * 2**20, "cuda": 32 * 2**20}  # One stream can fill a GPU's batches.
RESULT_BYTES = 8 * 2**10  # What holding one result costs, however small its account was.


class Window:
    """While it is full nothing is read, which stops the sender."""

    def __init__(self, device: str) -> None:
        self._requests: deque[tuple[ParsedRequest | None, int]] = deque()  # With their sizes.
        self.started: deque[Started] = deque()  # Of each request that is read and not answered.
        self._size, self._max_size = 0, WINDOW_BYTES[device]
        self._added, self._released = asyncio.Event(), asyncio.Event()

    async def add(self, request: ParsedRequest) -> None:
        """Returns once there is room for another."""
        size = request.size + RESULT_BYTES * (len(request.items) + len(request.refused) or 1)
        self._requests.append((request, size))
        self._size += size
        self._added.set()
        # A lone request may be larger, so that the workers have the next while it is being written.
        while self._size >= self._max_size * (1 if len(self._requests) > 1 else 4):
            self._released.clear()
            await self._released.wait()

    def end(self) -> None:
        self._requests.append((None, 0))
        self._added.set()

    async def oldest(self) -> ParsedRequest | None:
        """None at the end."""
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
        self._size -= self._requests.popleft()[1]
        self._released.set()

    def cancel(self) -> None:
        for request, _ in self._requests:
            if request and request.results:
                request.results.cancel()
