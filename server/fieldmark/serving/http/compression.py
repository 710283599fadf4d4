"""Bodies in gzip or deflate. Large ones do not hold up other callers."""

import asyncio
import re
import zlib

from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.http.limits import Reservation
from fieldmark_client.messages import MAX_MESSAGE_BYTES

GZIP_BITS = 16 + zlib.MAX_WBITS
WINDOW_BITS = {b"gzip": GZIP_BITS, b"x-gzip": GZIP_BITS, b"deflate": zlib.MAX_WBITS}
INLINE_BYTES = 2**16  # Uncompressed. A larger response is compressed in a thread.
STEP_BYTES = 2**18  # Read or written between pauses: about a millisecond's work.
UNWANTED = re.compile(rb"\s*q=0(\.0*)?\s*")


async def decompress(body: bytes, encoding: bytes, reservation: Reservation) -> bytes:
    """In steps, since a few kilobytes can grow to the largest body."""
    stream, plain = zlib.decompressobj(WINDOW_BITS[encoding]), bytearray()
    try:
        for start in range(0, len(body), STEP_BYTES):
            unread = body[start : start + STEP_BYTES]
            while unread and not stream.unused_data:
                if start or plain:
                    await asyncio.sleep(0)
                part, unread = stream.decompress(unread, STEP_BYTES), stream.unconsumed_tail
                if len(plain) + len(part) > MAX_MESSAGE_BYTES:
                    limit = f"the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"
                    raise RequestRefused("too_large", f"uncompressed, the body is over {limit}")
                reservation.grow(len(part))
                plain += part
        if not stream.eof or stream.unused_data:
            raise zlib.error
    except zlib.error:
        reason = f"the body is not one whole {encoding.decode()} stream"
        raise RequestRefused("malformed_request", reason) from None
    return bytes(plain)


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
