"""Lets a stream's responses share one write to the socket."""

from typing import Any

import grpc
from grpc._cython.cygrpc import WriteFlag  # type: ignore[import-not-found]

# gRPC's core holds a message back if it has this flag. grpcio lets a server set only the flag
# against compression, which this server does not use, so that one is given the other's value.
WriteFlag.no_compress = WriteFlag.buffer_hint


class StreamWriter:
    def __init__(self, context: grpc.aio.ServicerContext[Any, Any]) -> None:
        self._context, self._has_written = context, False

    async def write(self, message: bytes, more_follows: bool) -> None:
        """With `more_follows`, it leaves with the next message, which must be written at once."""
        # The first carries the headers, and would never finish if it were held (grpc/grpc#34231).
        if more_follows and self._has_written:
            self._context.disable_next_message_compression()
        self._has_written = True
        await self._context.write(message)
