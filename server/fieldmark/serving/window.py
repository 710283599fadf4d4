"""A stream's unwritten answers."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from fieldmark.serving.queue import Entry
from fieldmark_client.v1.classifier_pb2 import ClassifyResponse, Error

WINDOW_BYTES = 4 * 2**20
RESULT_BYTES = 8 * 2**10  # What holding one result costs, however small its account was.


@dataclass(slots=True)
class Answer:
    """A response on its way."""

    request_id: str
    entries: Sequence[Entry] = ()
    error: Error | None = None

    async def complete(self) -> bytes:
        parts = [await entry.reply for entry in self.entries]
        if self.request_id or self.error:
            rest = ClassifyResponse(request_id=self.request_id, error=self.error)
            parts.append(rest.SerializeToString())
        return b"".join(parts)

    def withdraw(self) -> None:
        for entry in self.entries:
            entry.withdraw()


class Window:
    """While it is full nothing is read, which stops the sender."""

    def __init__(self) -> None:
        self._answers: deque[tuple[Answer, int]] = deque()
        self._size = 0
        self._closed = False
        self._added = asyncio.Event()
        self._released = asyncio.Event()

    async def add(self, answer: Answer, request_size: int) -> None:
        """Returns once there is room for another."""
        results = sum(entry.accounts for entry in answer.entries)
        size = request_size + RESULT_BYTES * max(results, 1)
        self._answers.append((answer, size))
        self._size += size
        self._added.set()
        # Two at least, so that the workers have the next request while one is being written.
        while self._size >= WINDOW_BYTES and len(self._answers) > 1:
            self._released.clear()
            await self._released.wait()

    def close(self) -> None:
        self._closed = True
        self._added.set()

    async def oldest(self) -> Answer | None:
        while not self._answers and not self._closed:
            self._added.clear()
            await self._added.wait()
        return self._answers[0][0] if self._answers else None

    def release_oldest(self) -> None:
        self._size -= self._answers.popleft()[1]
        self._released.set()

    def withdraw_all(self) -> None:
        for answer, _ in self._answers:
            answer.withdraw()
