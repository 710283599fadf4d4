"""An HTTP request and its response."""

from http import HTTPStatus

from msgspec import Struct

from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.methods import Method, http_method
from fieldmark.status import Code

STATUS_LINES = {
    status: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus
}


class HttpRefusal(RequestRefused):
    """A refusal whose status does not follow from its cause."""

    def __init__(self, status: HTTPStatus, message: str, cause: str = "malformed_request") -> None:
        super().__init__(cause, message)
        self.status = status


class Head:
    """A request's first line and headers."""

    recorded_as: Method | None = http_method("")  # None for a probe, which is not recorded.

    def __init__(self, method: bytes, target: bytes, sent_headers: dict[bytes, bytes]) -> None:
        self.as_sent = method, target, sent_headers.copy()
        self.method, self.path = method, target.partition(b"?")[0]
        self.headers = {name.lower(): value.rstrip() for name, value in sent_headers.items()}
        self.media_type = self.headers.get(b"content-type", b"").partition(b";")[0].rstrip().lower()

    def without_upgrade(self) -> bytes:
        method, target, _ = self.as_sent
        lines = [b"%b: %b\r\n" % pair for pair in self.headers.items() if pair[0] != b"upgrade"]
        return b"%b %b HTTP/1.1\r\n%b\r\n" % (method, target, b"".join(lines))


class Request(Struct):
    head: Head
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
        return b"%bcontent-type: %b\r\ncontent-length: %d\r\nconnection: %b\r\n%b\r\n" % (
            STATUS_LINES[self.status],
            self.media_type,
            len(self.body),
            b"keep-alive" if keep_alive else b"close",
            self.more_headers,
        )
