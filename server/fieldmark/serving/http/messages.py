"""An HTTP request and its response."""

from http import HTTPStatus

from msgspec import Struct, field

from fieldmark.serving.errors import RequestRefused

STATUS_LINES = {
    status: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus
}


class HttpRefusal(RequestRefused):
    """A refusal whose status does not follow from its cause."""

    def __init__(self, status: HTTPStatus, message: str, cause: str = "malformed_request") -> None:
        super().__init__(cause, message)
        self.status = status


class Request(Struct):
    method: bytes = b""
    target: bytes = b""
    headers: dict[bytes, bytes] = field(default_factory=dict)  # Names are in lower case.
    body: bytearray = field(default_factory=bytearray)
    keep_alive: bool = False
    refusal: RequestRefused | None = None  # If it was refused before all of it was read.

    @property
    def path(self) -> bytes:
        return self.target.partition(b"?")[0]

    def head_without(self, omitted: bytes) -> bytes:
        lines = [b"%b: %b\r\n" % header for header in self.headers.items() if header[0] != omitted]
        return b"%b %b HTTP/1.1\r\n%b\r\n" % (self.method, self.target, b"".join(lines))


class Response(Struct):
    status: HTTPStatus
    media_type: bytes
    body: bytes
    more_headers: bytes = b""  # Whole lines.

    def head(self, keep_alive: bool) -> bytes:
        return b"%bcontent-type: %b\r\ncontent-length: %d\r\nconnection: %b\r\n%b\r\n" % (
            STATUS_LINES[self.status],
            self.media_type,
            len(self.body),
            b"keep-alive" if keep_alive else b"close",
            self.more_headers,
        )
