"""One bound, for the whole server, on the bytes of large requests that the queue does not hold."""

import asyncio

from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.shared_counts import POLL_SECONDS, SharedCounts
from fieldmark_client.messages import MAX_MESSAGE_BYTES

SMALL_BYTES = 64 * 2**10  # Smaller requests are not counted: `--max-streams` bounds them.
MIN_BYTES = 4 * MAX_MESSAGE_BYTES


class ByteBudget:
    """Unary calls are refused when it is spent, and streams wait."""

    def __init__(self, limit: int, counts: SharedCounts) -> None:
        self._limit, self._held = max(limit, MIN_BYTES), counts.new()

    def take(self, size: int) -> None:
        """For a unary call. Room for one message is left, so slow uploads stop no stream."""
        if not self._held.add_within(size, self._limit - MAX_MESSAGE_BYTES):
            reason = "the server holds too many large requests; try again later"
            raise RequestRefused("overloaded", reason)

    async def wait_and_take(self, size: int) -> None:
        while not self._held.add_within(size, self._limit):
            await asyncio.sleep(POLL_SECONDS)

    def add(self, size: int) -> None:
        """Count bytes that have already arrived, even past the bound."""
        self._held.add(size)

    def release(self, size: int) -> None:
        self._held.add(-size)
