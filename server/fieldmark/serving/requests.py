"""A serialised `ClassifyRequest` to items for the scheduler, and their results to a response."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import StringValue

from fieldmark.inference.workload import cost_of
from fieldmark.serving.errors import RequestRefused, WorkerLost
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.scheduler.scheduler import Item, Results
from fieldmark.status import Code
from fieldmark.wire import FIRST_FIELD_TAG, MAX_FIELDS, fields
from fieldmark_client.limits import limit_exceeded
from fieldmark_client.messages import MAX_ACCOUNTS, MAX_POSTS
from fieldmark_client.v1.classifier_pb2 import Account, ClassifyRequest, ClassifyResponse, Error

SAFE_TO_PARSE = 2**19  # Bytes. A larger account's fields are counted first.
MAX_ACCOUNT_FIELDS = MAX_POSTS + 100
# Parsing pauses, so that others are served: first after longer than an ordinary request takes.
FIRST_PAUSE_SECONDS, PAUSE_SECONDS = 0.002, 0.0005


@dataclass(slots=True)
class ParsedRequest:
    id: str = ""
    size: int = 0
    models: Sequence[str] = ()
    items: list[Item] = field(default_factory=list)
    over_limit: dict[int, bytes] = field(default_factory=dict)  # Error responses, by position.
    results: asyncio.Future[Results] | None = None  # Once it is submitted.
    error: Error | None = None  # If it is refused as a whole.

    async def parse(self, message: bytes, check_room: Callable[[list[Item]], None]) -> None:
        """`check_room` sees the first item too, so that a refusal costs no more parsing."""
        self.size, accounts = len(message), 0
        other_fields: list[bytes] = []
        try:
            async for tag, start, value, end in with_pauses(fields(message)):
                if accounts + len(other_fields) > MAX_FIELDS:
                    break
                if tag != FIRST_FIELD_TAG:
                    other_fields.append(message[start:end])
                elif (accounts := accounts + 1) <= MAX_ACCOUNTS:
                    await self._add_account(message[value:end])
                    if accounts == 1 and end < len(message):
                        check_room(self.items)
            rest = ClassifyRequest.FromString(b"".join(other_fields))
        except DecodeError:
            reason = "not a ClassifyRequest: it is damaged, or some text in it is not UTF-8"
            raise RequestRefused("malformed_request", reason) from None
        self.id, self.models = rest.request_id, rest.models
        if accounts > MAX_ACCOUNTS:
            reason = f"too many accounts in one request; the most is {MAX_ACCOUNTS:,}"
            raise RequestRefused("too_many_accounts", reason)
        if accounts + len(other_fields) > MAX_FIELDS:
            raise RequestRefused("malformed_request", f"over {MAX_FIELDS:,} fields in one request")
        check_room(self.items)

    async def response(self, metrics: Metrics) -> bytes:
        parts = await self.results if self.results else []
        for position, result in enumerate(parts):
            if isinstance(result, WorkerLost):
                payload, reason = self.items[position].payload, f"could not be classified: {result}"
                parts[position] = error_response(payload, Code.INTERNAL, reason)
                metrics.errors.labels("internal").inc()
        for position, error in self.over_limit.items() if self.results else ():
            parts.insert(position, error)
            metrics.errors.labels("text_too_long").inc()
        if self.id or self.error:
            parts.append(ClassifyResponse(request_id=self.id, error=self.error).SerializeToString())
        return b"".join(parts)

    async def _add_account(self, payload: bytes) -> None:
        if len(payload) > SAFE_TO_PARSE:
            async for count, (*_, end) in with_pauses(enumerate(fields(payload))):
                if count == MAX_ACCOUNT_FIELDS:
                    head = payload[:end]  # The id is usually here, which saves reading the rest.
                    payload = head if StringValue.FromString(head).value else payload
                    reason = f"too many fields or posts; the most is {MAX_POSTS:,}"
                    return self._reject(payload, reason)
        account = Account.FromString(payload)
        if exceeded := limit_exceeded(account, len(payload)):
            return self._reject(payload, exceeded)
        return self.items.append(Item(payload, cost_of(account, len(payload))))

    def _reject(self, payload: bytes, reason: str) -> None:
        position = len(self.items) + len(self.over_limit)
        self.over_limit[position] = error_response(payload, Code.INVALID_ARGUMENT, reason)


def error_response(account: bytes, code: Code, message: str) -> bytes:
    """For one account. Its id is field 1, so reading it as a `StringValue` skips its posts."""
    response, error = ClassifyResponse(), Error(code=code, message=message)
    response.results.add(id=StringValue.FromString(account).value, error=error)
    return response.SerializeToString()


async def with_pauses(values: Iterable[Any]) -> AsyncIterator[Any]:
    pause_at = time.perf_counter() + FIRST_PAUSE_SECONDS
    for value in values:
        if time.perf_counter() > pause_at:
            await asyncio.sleep(0)
            pause_at = time.perf_counter() + PAUSE_SECONDS
        yield value
