"""A stream's requests that have been read and not yet answered."""

import asyncio

from fieldmark.serving.requests.request import ParsedRequest

WINDOW_BYTES = 4 * 2**20
RESULT_BYTES = 8 * 2**10  # What holding one result costs, however small its account was.


class Window:
    """While it is full nothing is read, which stops the sender."""

    def __init__(self) -> None:
        self.requests: asyncio.Queue[ParsedRequest | None] = asyncio.Queue()  # None ends it.
        self._count = self._size = 0
        self._released = asyncio.Event()

    async def add(self, request: ParsedRequest) -> None:
        """Returns once there is room for another."""
        self.requests.put_nowait(request)
        self._count, self._size = self._count + 1, self._size + size_of(request)
        # A lone request may be larger, so that the workers have the next while it is being written.
        while self._size >= WINDOW_BYTES * (1 if self._count > 1 else 4):
            self._released.clear()
            await self._released.wait()

    def release(self, request: ParsedRequest) -> None:
        self._count, self._size = self._count - 1, self._size - size_of(request)
        self._released.set()

    def cancel(self) -> None:
        while not self.requests.empty() and (request := self.requests.get_nowait()):
            if request.results:
                request.results.cancel()


def size_of(request: ParsedRequest) -> int:
    return request.size + RESULT_BYTES * max(len(request.items) + len(request.refused), 1)
