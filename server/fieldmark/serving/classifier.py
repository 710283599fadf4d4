"""`fieldmark.v1.ClassifierService`."""

import asyncio
from collections.abc import AsyncIterator
from itertools import product
from typing import Any, NoReturn

import grpc
from grpc import StatusCode
from grpc.aio import ServicerContext

from fieldmark.errors import UnknownModel, chosen_models
from fieldmark.serving.admission import Load, Refusal, Room
from fieldmark.serving.calls import Calls
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.models import Models
from fieldmark.serving.queue import Caller
from fieldmark.serving.requests import entries_of, parse
from fieldmark.serving.settings import Settings
from fieldmark.serving.window import Answer, Window
from fieldmark.serving.wire import account_ends
from fieldmark_client.messages import error_of
from fieldmark_client.v1.classifier_pb2 import (
    DESCRIPTOR,
    ClassifyRequest,
    ListModelsResponse,
    ModelInfo,
)

Context = ServicerContext[Any, Any]

SERVICE = DESCRIPTOR.services_by_name["ClassifierService"].full_name
LARGE_ACCOUNT = 1500  # Bytes: more than a profile with a few posts.


class Classifier:
    """Messages cross the transport as bytes, since only the workers need what is in them."""

    def __init__(self, models: Models, calls: Calls, metrics: Metrics, settings: Settings) -> None:
        self._models = models
        self._calls = calls
        self._metrics = metrics
        # Streams and unary calls, small accounts and large: a flood of one kind shuts out no other.
        self._rooms = {kind: Room(settings) for kind in product((False, True), repeat=2)}

    def handlers(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Classify": grpc.unary_unary_rpc_method_handler(self.classify),
            "ClassifyStream": grpc.stream_stream_rpc_method_handler(self.classify_stream),
            "ListModels": grpc.unary_unary_rpc_method_handler(self.list_models),
        }
        return grpc.method_handlers_generic_handler(SERVICE, methods)

    async def classify(self, message: bytes, context: Context) -> bytes:
        request = ClassifyRequest()
        try:
            with self._calls.one():
                answer = await self._accept(message, request, Caller(), unary=context)
                try:
                    return await answer.complete()
                finally:
                    answer.withdraw()
        except Refusal as refusal:
            await self._refuse(refusal, context)

    async def classify_stream(self, messages: AsyncIterator[bytes], context: Context) -> None:
        try:
            with self._calls.one(stream=True):
                await self._answer_stream(messages, context)
        except Refusal as refusal:
            await self._refuse(refusal, context)
        except TimeoutError:
            reason = "this stream is closed; send what is unanswered on a new one"
            await context.abort(StatusCode.UNAVAILABLE, reason)

    async def list_models(self, _message: bytes, _context: Context) -> bytes:
        served = self._models.batcher.models.values()
        models = [ModelInfo.FromString(model.info) for model in served]
        return ListModelsResponse(models=models).SerializeToString()

    async def _answer_stream(self, messages: AsyncIterator[bytes], context: Context) -> None:
        window = Window()
        reader = asyncio.create_task(self._read(messages, window))
        try:
            while answer := await window.oldest():
                await context.write(await answer.complete())
                window.release_oldest()
            await reader
        finally:
            if not reader.cancel() and not reader.cancelled():
                reader.exception()  # Of no use once the caller has left, but asyncio would log it.
            window.withdraw_all()

    async def _read(self, messages: AsyncIterator[bytes], window: Window) -> None:
        caller = Caller()
        try:
            async with self._calls.reading():
                async for message in messages:
                    request = ClassifyRequest()
                    try:
                        answer = await self._accept(message, request, caller)
                    except Refusal as refusal:
                        self._metrics.errors.labels(refusal.cause).inc()
                        error = error_of(refusal.code, str(refusal))
                        answer = Answer(request.request_id, error=error)
                    await window.add(answer, len(message))
        finally:
            window.close()

    async def _accept(
        self, message: bytes, request: ClassifyRequest, caller: Caller, unary: Context | None = None
    ) -> Answer:
        """Parse into `request` and queue it. Without room, a stream waits and a call is refused."""
        # By the first account's size, so that a refusal costs no parsing.
        room = self._rooms[unary is None, next(account_ends(message), 0) > LARGE_ACCOUNT]
        if unary is None:
            await room.wait()
        else:
            room.check(unary.time_remaining())
        parse(message, request)
        entries = entries_of(message, request)
        load = Load(len(request.accounts), len(message), sum(entry.cost for entry in entries))
        batcher = self._models.batcher
        try:
            models = tuple(chosen_models(request.models, batcher.models))
        except UnknownModel as error:
            raise Refusal("unknown_model", StatusCode.NOT_FOUND, str(error)) from None
        if entries:
            room.enter(load)
            entries[-1].reply.add_done_callback(lambda _: room.leave(load))
            batcher.submit(entries, models, caller)
        return Answer(request.request_id, entries)

    async def _refuse(self, refusal: Refusal, context: Context) -> NoReturn:
        self._metrics.errors.labels(refusal.cause).inc()
        await context.abort(refusal.code, str(refusal))
