"""Reads a stream's messages within the server's byte budget."""

import asyncio
from typing import Any

import grpc

from fieldmark.serving.budget import SMALL_BYTES, ByteBudget

QUIET_SECONDS = 2  # Then the room for a message that has not come is given back.


class StreamReader:
    """gRPC tells a message's size only once it has all of it, so the last one's is the guess.

    A large message is counted until `release`, which is for when the queue has let it in.
    """

    def __init__(self, context: grpc.aio.ServicerContext[Any, Any], budget: ByteBudget) -> None:
        self._context, self._budget = context, budget
        self._expected = self._held = 0

    async def read(self) -> bytes | None:
        """None at the end."""
        message = await (self._read_large() if self._expected else self._context.read())
        if not isinstance(message, bytes):
            return None
        self._held = self._expected = len(message) if len(message) > SMALL_BYTES else 0
        if self._held:
            self._budget.add(self._held)
        return message

    def release(self) -> None:
        if self._held:
            self._budget.release(self._held)
            self._held = 0

    async def _read_large(self) -> object:
        await self._budget.wait_and_take(self._expected)
        self._held = self._expected
        quiet = asyncio.get_running_loop().call_later(QUIET_SECONDS, self.release)
        try:
            return await self._context.read()
        finally:
            quiet.cancel()
            self.release()
