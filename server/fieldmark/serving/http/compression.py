"""Bodies in gzip or deflate. Large ones are done in a thread, where zlib lets other callers run."""

import asyncio
import re
import zlib
from concurrent.futures import ThreadPoolExecutor

from fieldmark.serving.errors import RequestRefused
from fieldmark_client.messages import MAX_MESSAGE_BYTES

WINDOW_BITS = {b"gzip": 16 + zlib.MAX_WBITS, b"deflate": zlib.MAX_WBITS}
INLINE_BYTES = 2**16  # Uncompressed.
UNWANTED = re.compile(rb"\s*q=0(\.0*)?\s*")

# One at a time, since a few kilobytes can grow to the largest body.
large_bodies = ThreadPoolExecutor(1, "compression")


async def decompress(body: bytes, encoding: bytes) -> bytes:
    stream = zlib.decompressobj(WINDOW_BITS[encoding])
    try:
        plain = stream.decompress(body, INLINE_BYTES)
        if not stream.eof:
            room = MAX_MESSAGE_BYTES + 1 - len(plain)
            plain += await asyncio.wrap_future(
                large_bodies.submit(stream.decompress, stream.unconsumed_tail, room)
            )
        if len(plain) > MAX_MESSAGE_BYTES:
            reason = f"uncompressed, the body is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"
            raise RequestRefused("too_large", reason)
        if not stream.eof or stream.unused_data:
            raise zlib.error
    except zlib.error:
        reason = f"the body is not one whole {encoding.decode()} stream"
        raise RequestRefused("malformed_request", reason) from None
    return plain


async def compress(body: bytes, encoding: bytes) -> bytes:
    arguments = body, zlib.Z_BEST_SPEED, WINDOW_BITS[encoding]
    if len(body) <= INLINE_BYTES:
        return zlib.compress(*arguments)
    return await asyncio.to_thread(zlib.compress, *arguments)


def accepted_encoding(header: bytes) -> bytes | None:
    """The first in an Accept-Encoding that the server can write."""
    for offer in header.lower().split(b",", 16):
        name, _, weight = offer.partition(b";")
        if name.strip() in WINDOW_BITS and not UNWANTED.fullmatch(weight):
            return name.strip()
    return None
