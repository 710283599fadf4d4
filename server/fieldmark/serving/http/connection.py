"""One HTTP connection: it answers requests in order, and bounds their size and time.

httptools parses. An ASGI server on top of it would cost more per request than a profile does.
"""

import asyncio
import math
from collections import deque
from http import HTTPStatus
from random import uniform
from time import monotonic
from typing import cast

from httptools import HttpParserCallbackError, HttpParserError, HttpParserUpgrade, HttpRequestParser

from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.http.messages import Head, HttpRefusal, Request
from fieldmark.serving.http.service import HttpService
from fieldmark.serving.settings import Settings
from fieldmark.status import Code
from fieldmark_client.messages import MAX_MESSAGE_BYTES

MAX_HEAD_BYTES = 64 * 2**10
SENT_AT_ONCE = 16 * 2**10  # Bytes that a socket's own buffer takes.
IDLE_SECONDS = 75  # Longer than balancers' usual 60, so that they close first.
# A request has this long to arrive, and a second more for each of these bytes of its body.
ARRIVAL_SECONDS, BYTES_PER_SECOND = 10, 32 * 2**10
# Closing on a caller who is still sending would reset the connection before it read the refusal.
LINGER_SECONDS = 5


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, service: HttpService, settings: Settings, opened: set["Connection"]) -> None:
        self._service, self._open, self._most = service, opened, settings.max_streams
        self._loop = asyncio.get_running_loop()
        # Spread out, or connections that began together would all move together.
        age = (settings.max_connection_age or math.inf) * uniform(0.9, 1.1)
        self._retire_at = monotonic() + age  # From then on, a response closes the connection.
        self._target, self._body = b"", bytearray()  # Of the request arriving, as are the next two.
        self._headers: dict[bytes, bytes] = {}
        self._head: Head | None = None
        self.on_header = self._headers.__setitem__  # The parser calls it, with no Python between.
        self._parser: HttpRequestParser | None = HttpRequestParser(self)  # None once it is refused.
        self._accepted_head: Head | None = None
        self._accepted_tokens = service.secrets.tokens
        self._waiting: deque[Request] = deque()  # Pipelined behind the one being answered.
        self._answering: asyncio.Task[None] | None = None
        self._can_write, self._last_size = True, 0
        self._head_bytes = 0  # Since the last piece of a body, so trailers count too.
        self._deadline = monotonic() + IDLE_SECONDS

    @property
    def may_be_sending(self) -> bool:
        """Under TLS the transport does not tell all that it holds, so the size is a guide too."""
        return self.transport.get_write_buffer_size() > 0 or self._last_size > SENT_AT_ONCE

    def check_deadline(self) -> None:
        if self._answering or monotonic() < self._deadline:
            return
        if self._target and self._can_write:
            reason = "the request took too long to arrive"
            self._refuse(HttpRefusal(HTTPStatus.REQUEST_TIMEOUT, reason, "timed_out"))
        else:
            self.transport.abort()

    # The event loop calls these.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._open.add(self)
        if len(self._open) > self._most:
            reason = f"the limit of {self._most:,} open connections is reached"
            self._refuse(RequestRefused("overloaded", reason))

    def connection_lost(self, _error: Exception | None) -> None:
        self._open.discard(self)
        self._parser = None
        self._waiting.clear()
        if self._answering:
            self._answering.cancel()  # This withdraws its accounts.

    def data_received(self, data: bytes) -> None:
        while self._parser and data:
            data = self._parse(self._parser, data)

    def pause_writing(self) -> None:
        self._can_write = False

    def resume_writing(self) -> None:
        self._can_write = True
        self._answer_next()

    # The parser calls these.

    def on_url(self, part: bytes) -> None:
        if not self._target:
            self._deadline = monotonic() + ARRIVAL_SECONDS
        self._target += part

    def on_headers_complete(self) -> None:
        assert self._parser
        headers, method = self._headers, self._parser.get_method()
        if self._parser.should_upgrade() and method != b"CONNECT":
            return
        # But for its length, a caller's head is usually the same each time, and is checked once.
        length = headers.pop(b"Content-Length", 0) or headers.pop(b"content-length", 0)
        head = self._head = self._accepted_head
        tokens = self._service.secrets.tokens
        is_stale = tokens is not self._accepted_tokens
        if not head or is_stale or head.as_sent != (method, self._target, headers):
            head = self._head = Head(method, self._target, headers)
            self._service.check(head)
            self._accepted_head, self._accepted_tokens = head, tokens
        if int(length) > MAX_MESSAGE_BYTES:
            raise too_large()
        if b"expect" in head.headers and not (self._answering or self._waiting):
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, part: bytes) -> None:
        self._body += part
        self._head_bytes = 0
        self._deadline += len(part) / BYTES_PER_SECOND
        if len(self._body) > MAX_MESSAGE_BYTES:
            raise too_large()

    def on_message_complete(self) -> None:
        if self._head and self._parser:
            self._enqueue(Request(self._head, bytes(self._body), self._parser.should_keep_alive()))

    def _parse(self, parser: HttpRequestParser, data: bytes) -> bytes:
        """Returns what must be parsed again."""
        self._head_bytes += len(data)
        try:
            parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            # Java's client and `curl --http2` offer HTTP/2, and the parser then skips the body.
            head = Head(parser.get_method(), self._target, self._headers)
            self._forget_arrived()
            self._parser = HttpRequestParser(self)
            return head.without_upgrade() + data[upgrade.args[0] :]
        except HttpParserCallbackError as error:
            if not isinstance(error.__context__, RequestRefused):
                raise
            self._refuse(error.__context__)
        except HttpParserError as error:
            self._refuse(RequestRefused("malformed_request", f"not an HTTP/1.1 request: {error}"))
        else:
            if self._head_bytes > MAX_HEAD_BYTES:
                reason = f"the headers are over the limit of {MAX_HEAD_BYTES:,} bytes"
                status = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
                self._refuse(HttpRefusal(status, reason, "too_large"))
        return b""

    def _refuse(self, refusal: RequestRefused) -> None:
        """Answer the request that is arriving, and discard all that follows."""
        self._parser = None
        head = self._head or Head(b"", self._target, self._headers)
        self._enqueue(Request(head, refusal=refusal.with_traceback(None)))

    def _forget_arrived(self) -> None:
        self._target, self._head, self._head_bytes = b"", None, 0
        self._headers.clear()
        self._body.clear()

    def _enqueue(self, request: Request) -> None:
        self._forget_arrived()
        self._waiting.append(request)
        self._answer_next()
        if self._waiting:
            self.transport.pause_reading()

    def _answer_next(self) -> None:
        if self._waiting and self._can_write and not self._answering:
            self._answering = self._loop.create_task(self._answer(self._waiting.popleft()))
            if not self._waiting and not self.transport.is_reading():
                self.transport.resume_reading()

    async def _answer(self, request: Request) -> None:
        head, recorder, code, status = request.head, self._service.recorder, Code.CANCELLED, 0
        started = recorder.start(recorder.caller_span(head.headers.items))
        try:
            response = await self._service.respond(request)
            code, status = response.code, response.status
        finally:
            self._answering = None
            if head.recorded_as:
                recorder.finish(started, head.recorded_as, code, status)
        if self.transport.is_closing():
            return
        now = monotonic()
        keep_alive = request.keep_alive and self._service.is_serving and now < self._retire_at
        body = b"" if head.method == b"HEAD" else response.body
        self.transport.write(response.head(keep_alive) + body)
        self._last_size = len(body)
        self._deadline = now + (LINGER_SECONDS if request.refusal else IDLE_SECONDS)
        if keep_alive:
            self._answer_next()
        elif not request.refusal:
            self._waiting.clear()
            self.transport.close()
        elif self.transport.can_write_eof():
            self.transport.write_eof()


def too_large() -> RequestRefused:
    reason = f"the body is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"
    return RequestRefused("too_large", reason)
