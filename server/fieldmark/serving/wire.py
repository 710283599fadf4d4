"""Requests and responses in their wire form, in which joined messages merge."""

from collections.abc import Iterable

from google.protobuf.wrappers_pb2 import BytesValue

FIRST_FIELD = 1 << 3 | 2  # The tag of field 1, when it has a length.


def as_response(results: Iterable[bytes]) -> bytes:
    """A serialised `ClassifyResponse`. Its `results` is field 1, as a `BytesValue`'s value is."""
    return b"".join([BytesValue(value=result).SerializeToString() for result in results])


def starts_with_more_than(most: int, message: bytes) -> bool:
    """Whether field 1 opens the message and repeats over `most` times.

    Parsing millions of empty accounts, only to count them, would take seconds and gigabytes.
    """
    place = 0
    try:
        for _ in range(most + 1):
            if message[place] != FIRST_FIELD:
                return False
            length = 0
            for shift in range(0, 35, 7):
                place += 1
                length |= (message[place] & 0x7F) << shift
                if message[place] < 0x80:
                    break
            place += 1 + length
    except IndexError:
        return False
    return True
