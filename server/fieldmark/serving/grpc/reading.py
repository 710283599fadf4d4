"""Reads a stream's messages within the server's byte budget."""

import asyncio
from typing import Any

import grpc

from fieldmark.serving.budget import SMALL_BYTES, ByteBudget

QUIET_SECONDS = 1  # Then the room for a message that has not come is given back.


class StreamReader:
    """A large message holds room in the budget until `release`, when the queue has let it in.

    gRPC tells a message's size only once it has all of it. So after a large one, room for another
    of its size is taken before the read. Otherwise it is taken before the message is parsed.
    """

    def __init__(self, context: grpc.aio.ServicerContext[Any, Any], budget: ByteBudget) -> None:
        self._context, self._budget = context, budget
        self._last_size = self._held = 0

    async def read(self) -> bytes | None:
        """None at the end."""
        is_large = self._last_size > SMALL_BYTES
        message = await (self._read_with_room() if is_large else self._context.read())
        if not isinstance(message, bytes):
            return None
        self._last_size = len(message)
        if is_large or len(message) > SMALL_BYTES:
            await self._hold(len(message))
        return message

    def release(self) -> None:
        if self._held:
            self._budget.release(self._held)
            self._held = 0

    async def _hold(self, size: int) -> None:
        self.release()  # Two streams that each kept a part could wait for each other.
        if size > SMALL_BYTES:
            await self._budget.wait_and_take(size)
            self._held = size

    async def _read_with_room(self) -> object:
        await self._hold(self._last_size)
        quiet = asyncio.get_running_loop().call_later(QUIET_SECONDS, self.release)
        try:
            return await self._context.read()
        finally:
            quiet.cancel()
