"""`fieldmark.v1.ClassifierService`. Messages stay serialised between the socket and the worker."""

import asyncio
from dataclasses import dataclass
from typing import Any, NoReturn

import grpc

from fieldmark.serving.calls import OpenCalls
from fieldmark.serving.classifier import Classifier
from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.grpc.window import Window
from fieldmark.serving.grpc.writing import StreamWriter
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.requests.protobuf import ProtobufRequest
from fieldmark.serving.scheduler.queue import Caller
from fieldmark_client.v1.classifier_pb2 import DESCRIPTOR, Error, ListModelsResponse

Context = grpc.aio.ServicerContext[Any, Any]

SERVICE = DESCRIPTOR.services_by_name["ClassifierService"]
STATUS_CODES = {status.value[0]: status for status in grpc.StatusCode}


@dataclass
class ClassifierService:
    classifier: Classifier
    calls: OpenCalls
    metrics: Metrics

    def handlers(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Classify": grpc.unary_unary_rpc_method_handler(self.classify),
            "ClassifyStream": grpc.stream_stream_rpc_method_handler(self.classify_stream),
            "ListModels": grpc.unary_unary_rpc_method_handler(self.list_models),
        }
        return grpc.method_handlers_generic_handler(SERVICE.full_name, methods)

    async def classify(self, message: bytes, context: Context) -> bytes:
        try:
            return await self.classifier.answer(
                ProtobufRequest(), message, context.time_remaining()
            )
        except RequestRefused as refusal:
            # Not `abort`, whose exception would keep the message until garbage is collected.
            self.metrics.errors.labels(refusal.cause).inc()
            context.set_code(STATUS_CODES[refusal.code])
            context.set_details(str(refusal))
            return b""

    async def classify_stream(self, _messages: object, context: Context) -> None:
        window, writer = Window(self.classifier.models.device), StreamWriter(context)
        try:
            with self.calls.open_stream():
                reader = asyncio.create_task(self._read_stream(context, window))
                try:
                    while request := await window.oldest():
                        response = await self.classifier.response(request)
                        await writer.write(response, more_follows=window.is_second_ready)
                        window.release_oldest()
                    if not await reader:
                        reason = "this stream is closed; send what is unanswered on a new one"
                        await context.abort(grpc.StatusCode.UNAVAILABLE, reason)
                finally:
                    reader.cancel()
                    window.cancel()
        except RequestRefused as refusal:
            await abort(context, refusal, self.metrics)

    async def list_models(self, _message: bytes, _context: Context) -> bytes:
        return ListModelsResponse(models=self.classifier.models.infos).SerializeToString()

    async def _read_stream(self, context: Context, window: Window) -> bool:
        """False if it ends before the caller does: the stream is too old, or the server stops."""
        caller = Caller(is_stream=True)
        try:
            async with self.calls.stream_lifetime():
                while isinstance(message := await context.read(), bytes):
                    request = ProtobufRequest()
                    try:
                        await request.parse(message, self.classifier.models.device)
                        del message  # The request has its own copy, and may now wait a long time.
                        await self.classifier.submit(request, caller)
                    except RequestRefused as refusal:
                        self.metrics.errors.labels(refusal.cause).inc()
                        request.error = Error(code=refusal.code, message=str(refusal))
                    await window.add(request)
        except TimeoutError:
            return False
        finally:
            window.end()
        return True


async def abort(context: Context, refusal: RequestRefused, metrics: Metrics) -> NoReturn:
    metrics.errors.labels(refusal.cause).inc()
    await context.abort(STATUS_CODES[refusal.code], str(refusal))
