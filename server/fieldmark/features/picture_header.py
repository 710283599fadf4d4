"""A picture's size from its header, in bounded time.

The server's front process needs it to estimate costs. Pillow is not used for that, since opening a
file also inflates its text chunks, parses its EXIF and scans any amount of padding.
"""

import struct
from contextlib import suppress

MAX_PIXELS = 25_000_000
MAX_JPEG_SEGMENTS = 256
JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def declared_size(data: bytes) -> tuple[str, int]:
    """The format and the number of pixels, which is 0 if the header is unknown or cut short."""
    with suppress(struct.error):
        if data.startswith(b"\xff\xd8\xff"):
            return "JPEG", jpeg_pixels(data)
        if data.startswith(b"\x89PNG"):
            width, height = struct.unpack_from(">II", data, 16)
            return "PNG", width * height
        if data.startswith(b"GIF8"):
            width, height = struct.unpack_from("<HH", data, 6)
            return "GIF", width * height
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return "WEBP", webp_pixels(data)
    return "", 0


def jpeg_pixels(data: bytes) -> int:
    """The most that is allowed, if the size is behind junk or too many segments."""
    place = 2
    for _ in range(MAX_JPEG_SEGMENTS):
        prefix, marker, length, _, height, width = struct.unpack_from(">BBHBHH", data, place)
        if prefix != 0xFF:
            break
        if marker in JPEG_FRAME_MARKERS:
            return int(width * height)
        place += 1 if marker == 0xFF else 2 + length  # 0xFF may be repeated, as padding.
    return MAX_PIXELS


def webp_pixels(data: bytes) -> int:
    if data[12:16] == b"VP8X":  # Extended: 24 bits each, less one.
        width, height = (int.from_bytes(data[n : n + 3], "little") + 1 for n in (24, 27))
    elif data[12:16] == b"VP8L":  # Lossless: 14 bits each, less one.
        (bits,) = struct.unpack_from("<I", data, 21)
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    else:  # Lossy: 14 bits each.
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    return width * height
