"""Lets a stream's responses share one write to the socket."""

from typing import Any

import grpc
from grpc._cython.cygrpc import WriteFlag  # type: ignore[import-not-found]

# gRPC's core holds a message back if it has this flag. grpcio lets a server set only the flag
# against compression, which this server does not use, so that one is given the other's value.
WriteFlag.no_compress = WriteFlag.buffer_hint


def hold_next_write(context: grpc.aio.ServicerContext[Any, Any]) -> None:
    """It leaves with the write after it, which must follow at once."""
    context.disable_next_message_compression()
