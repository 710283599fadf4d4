"""`fieldmark.v1.ClassifierService`."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode
from grpc.aio import ServicerContext

from fieldmark.errors import UnknownModel
from fieldmark.inference.engine import Engine
from fieldmark.inference.results import as_response
from fieldmark.serving.batcher import Batcher
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.queue import Reply
from fieldmark_client.messages import MAX_ACCOUNTS, error_of, status_of
from fieldmark_client.v1.classifier_pb2 import (
    DESCRIPTOR,
    ClassifyRequest,
    ClassifyResponse,
    Error,
    ListModelsResponse,
)

Context = ServicerContext[Any, Any]

SERVICE = DESCRIPTOR.services_by_name["ClassifierService"].full_name
WINDOW_BYTES = 4 * 2**20
RESULT_BYTES = 8 * 2**10  # What holding one result costs, however small its account was.


@dataclass
class Answer:
    """A response on its way."""

    request_id: str = ""
    replies: list[Reply] = field(default_factory=list)
    error: Error | None = None

    async def complete(self) -> bytes:
        results = as_response([result for reply in self.replies for result in await reply])
        rest = ClassifyResponse(request_id=self.request_id, error=self.error)
        return results + rest.SerializeToString()

    def withdraw(self) -> None:
        for reply in self.replies:
            reply.cancel()


class Classifier:
    """Messages cross the transport as bytes, since results are written in their wire form."""

    def __init__(self, engine: Engine, batcher: Batcher, metrics: Metrics) -> None:
        self._engine = engine
        self._batcher = batcher
        self._metrics = metrics

    def handlers(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Classify": grpc.unary_unary_rpc_method_handler(self.classify),
            "ClassifyStream": grpc.stream_stream_rpc_method_handler(self.classify_stream),
            "ListModels": grpc.unary_unary_rpc_method_handler(self.list_models),
        }
        return grpc.method_handlers_generic_handler(SERVICE, methods)

    async def classify(self, message: bytes, context: Context) -> bytes:
        answer, _ = self._accept(message)
        if answer.error:
            await context.abort(status_of(answer.error), answer.error.message)
        try:
            return await answer.complete()
        finally:
            answer.withdraw()

    async def classify_stream(self, messages: AsyncIterator[bytes], context: Context) -> None:
        window = Window()

        async def read() -> None:
            try:
                async for message in messages:
                    answer, accounts = self._accept(message)
                    await window.add(answer, len(message) + RESULT_BYTES * max(accounts, 1))
            finally:
                window.close()

        reader = asyncio.create_task(read())
        try:
            while answer := await window.oldest():
                await context.write(await answer.complete())
                window.release_oldest()
            await reader
        finally:
            reader.cancel()
            window.withdraw_all()

    async def list_models(self, _message: bytes, _context: Context) -> bytes:
        models = [model.describe() for model in self._engine.select(())]
        return ListModelsResponse(models=models).SerializeToString()

    def _accept(self, message: bytes) -> tuple[Answer, int]:
        """The answer, and how many accounts it will hold."""
        request = ClassifyRequest()
        try:
            request.ParseFromString(message)
            if (count := len(request.accounts)) > MAX_ACCOUNTS:
                cause, code = "too_many_accounts", StatusCode.INVALID_ARGUMENT
                reason = f"{count:,} accounts in one request; the most is {MAX_ACCOUNTS:,}"
            else:
                replies = self._batcher.submit(
                    request.accounts, self._engine.select(request.models)
                )
                return Answer(request.request_id, replies), count
        except UnknownModel as error:
            cause, code, reason = "unknown_model", StatusCode.NOT_FOUND, str(error)
        except DecodeError:
            cause, code = "malformed_request", StatusCode.INVALID_ARGUMENT
            reason = "not a ClassifyRequest; is some text in it not UTF-8?"
        self._metrics.errors.labels(cause).inc()
        return Answer(request.request_id, error=error_of(code, reason)), 0


class Window:
    """A stream's unwritten answers. While it is full nothing is read, which stops the sender."""

    def __init__(self) -> None:
        self._answers: deque[tuple[Answer, int]] = deque()
        self._size = 0
        self._closed = False
        self._added = asyncio.Event()
        self._released = asyncio.Event()

    async def add(self, answer: Answer, size: int) -> None:
        """Returns once there is room for another."""
        self._answers.append((answer, size))
        self._size += size
        self._added.set()
        # Two at least, so that the workers have the next request while one is being written.
        while self._size >= WINDOW_BYTES and len(self._answers) > 1:
            self._released.clear()
            await self._released.wait()

    def close(self) -> None:
        self._closed = True
        self._added.set()

    async def oldest(self) -> Answer | None:
        while not self._answers and not self._closed:
            self._added.clear()
            await self._added.wait()
        return self._answers[0][0] if self._answers else None

    def release_oldest(self) -> None:
        self._size -= self._answers.popleft()[1]
        self._released.set()

    def withdraw_all(self) -> None:
        for answer, _ in self._answers:
            answer.withdraw()
