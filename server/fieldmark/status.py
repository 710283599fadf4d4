"""The contract's error codes. They are gRPC's numbers, for code that must not import gRPC."""

from enum import IntEnum


class Code(IntEnum):
    INVALID_ARGUMENT = 3
    NOT_FOUND = 5
    RESOURCE_EXHAUSTED = 8
    INTERNAL = 13
    UNAVAILABLE = 14
