"""`fieldmark.v1.ClassifierService`."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from grpc import StatusCode
from grpc.aio import ServicerContext

from fieldmark.errors import UnknownModel
from fieldmark.inference.engine import Engine
from fieldmark.serving.batcher import Batcher, Reply
from fieldmark.serving.metrics import Metrics
from fieldmark_client.messages import MAX_ACCOUNTS, error_of, status_of
from fieldmark_client.v1.classifier_pb2 import (
    ClassifyRequest,
    ClassifyResponse,
    ListModelsRequest,
    ListModelsResponse,
)
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceServicer

Context = ServicerContext[Any, Any]

WINDOW_BYTES = 4 * 2**20
RESULT_BYTES = 8 * 2**10  # What holding one result costs, however small its account was.


@dataclass
class Answer:
    """A response on its way."""

    response: ClassifyResponse
    replies: list[Reply] = field(default_factory=list)

    async def complete(self) -> ClassifyResponse:
        for reply in self.replies:
            self.response.results.extend(await reply)
        return self.response

    def withdraw(self) -> None:
        for reply in self.replies:
            reply.cancel()


class Classifier(ClassifierServiceServicer):
    def __init__(self, engine: Engine, batcher: Batcher, metrics: Metrics) -> None:
        self._engine = engine
        self._batcher = batcher
        self._metrics = metrics

    async def Classify(self, request: ClassifyRequest, context: Context) -> ClassifyResponse:
        answer = self._accept(request)
        if answer.response.HasField("error"):
            await context.abort(status_of(answer.response.error), answer.response.error.message)
        try:
            return await answer.complete()
        finally:
            answer.withdraw()

    async def ClassifyStream(  # type: ignore[override]
        self, requests: AsyncIterator[ClassifyRequest], context: Context
    ) -> None:
        window = Window()

        async def read() -> None:
            try:
                async for request in requests:
                    size = request.ByteSize() + RESULT_BYTES * max(len(request.accounts), 1)
                    await window.add(self._accept(request), size)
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

    async def ListModels(self, request: ListModelsRequest, context: Context) -> ListModelsResponse:
        return ListModelsResponse(models=[model.describe() for model in self._engine.select(())])

    def _accept(self, request: ClassifyRequest) -> Answer:
        response = ClassifyResponse(request_id=request.request_id)
        if (count := len(request.accounts)) > MAX_ACCOUNTS:
            message = f"{count:,} accounts in one request; the most is {MAX_ACCOUNTS:,}"
            return self._refuse(response, "too_many_accounts", StatusCode.INVALID_ARGUMENT, message)
        try:
            models = self._engine.select(request.models)
        except UnknownModel as error:
            return self._refuse(response, "unknown_model", StatusCode.NOT_FOUND, str(error))
        return Answer(response, self._batcher.submit(request.accounts, models))

    def _refuse(
        self, response: ClassifyResponse, cause: str, code: StatusCode, message: str
    ) -> Answer:
        self._metrics.errors.labels(cause).inc()
        response.error.CopyFrom(error_of(code, message))
        return Answer(response)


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
