"""Requests and responses in their wire form, in which joined messages merge."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from google.protobuf.wrappers_pb2 import BytesValue

FIRST_FIELD = 1 << 3 | 2  # The tag of field 1, when it has a length.
SWARM, WORTH_A_LOOK = 100_000, 2**20  # Items, and bytes.


def as_response(results: Iterable[bytes]) -> bytes:
    """A serialised `ClassifyResponse`. Its `results` is field 1, as a `BytesValue`'s value is."""
    return b"".join([BytesValue(value=result).SerializeToString() for result in results])


def account_ends(request: bytes) -> Iterator[int]:
    """Where each of the accounts that open a serialised `ClassifyRequest` ends.

    With these a request is cut up without being rebuilt, and counted without being parsed.
    """
    place = 0
    with suppress(IndexError):
        while request[place] == FIRST_FIELD:
            length = 0
            for shift in range(0, 35, 7):
                place += 1
                length |= (request[place] & 0x7F) << shift
                if request[place] < 0x80:
                    break
            place += 1 + length
            yield place


def is_a_swarm(request: bytes) -> bool:
    """Parsing millions of empty items, only to count them, would take seconds and gigabytes."""
    return len(request) > WORTH_A_LOOK and any(islice(account_ends(request), SWARM, None))
