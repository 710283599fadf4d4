"""An HTTP request and its response."""

from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from time import time

from msgspec import Struct

from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.http.head import Head
from fieldmark.serving.http.limits import Reservation
from fieldmark.status import Code

RESPONSE_START = b"HTTP/1.1 "
STATUS_LINES = {
    status: RESPONSE_START + f"{status.value} {status.phrase}\r\n".encode() for status in HTTPStatus
}
HEAD = b"%bdate: %b\r\ncontent-type: %b\r\ncontent-length: %d\r\nconnection: %b\r\n%b\r\n"


class Request(Struct):
    head: Head
    reservation: Reservation  # Released once it is answered.
    body: bytes = b""
    keep_alive: bool = False
    refusal: RequestRefused | None = None  # If it was refused before all of it was read.


class Response(Struct):
    status: HTTPStatus
    media_type: bytes
    body: bytes
    more_headers: bytes = b""  # Whole lines.
    code: Code = Code.OK

    def head(self, keep_alive: bool) -> bytes:
        return HEAD % (
            STATUS_LINES[self.status],
            http_date(int(time())),
            self.media_type,
            len(self.body),
            b"keep-alive" if keep_alive else b"close",
            self.more_headers,
        )


@lru_cache(maxsize=1)
def http_date(seconds: int) -> bytes:
    return formatdate(seconds, usegmt=True).encode()
