"""The gRPC methods, with their token check. Messages stay serialised from socket to worker."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeAlias

import grpc
from google.protobuf.json_format import ParseDict
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health

from fieldmark.common.errors import Code
from fieldmark.serving.codecs.kserve.generated import inference_pb2
from fieldmark.serving.codecs.protobuf import DAMAGED, ProtobufRequest
from fieldmark.serving.core.core import Core
from fieldmark.serving.errors import RequestRefused, malformed
from fieldmark.serving.grpc.kserve import GrpcInferRequest
from fieldmark.serving.grpc.streams import STREAM, Context, Stream
from fieldmark.serving.telemetry.recorder import UNKNOWN_METHOD, Method, grpc_method
from fieldmark_client.v1 import classifier_pb2, diffusion_pb2

Handler: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"
Answer = Callable[[bytes, Context], Awaitable[bytes]]

SERVICES = CLASSIFIER, DIFFUSION, KSERVE = (
    classifier_pb2.DESCRIPTOR.services_by_name["ClassifierService"],
    diffusion_pb2.DESCRIPTOR.services_by_name["DiffusionService"],
    inference_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"],
)
# Health checks need no token, and are not recorded.
PROBES = (
    f"/{health.SERVICE_NAME}/",
    *(f"/{KSERVE.full_name}/{name}" for name in ("ServerLive", "ServerReady")),
)
STATUS_CODES = {status.value[0]: status for status in grpc.StatusCode}


class Services(grpc.aio.ServerInterceptor):
    """The methods of the three services. As an interceptor, it checks each call's token."""

    def __init__(self, core: Core) -> None:
        self._core = core

    def handlers(self) -> list[grpc.GenericRpcHandler]:
        answers: dict[str, Answer] = {
            **{name: partial(self._diffusion, name) for name in DIFFUSION.methods_by_name},
            **{name: partial(self._describe, name) for name in KSERVE.methods_by_name},
            "ModelInfer": self._model_infer,
            "Classify": self._classify,
            "ListModels": self._list_models,
        }
        for name in DIFFUSION.methods_by_name:
            self._core.recorder.diffusion_seconds.labels(name)

        def handler(service: str, name: str) -> Handler:
            if name == "ClassifyStream":  # It records each of its requests itself.
                return grpc.stream_stream_rpc_method_handler(self._classify_stream)
            answer = answers[name]
            if (path := f"/{service}/{name}") not in PROBES:
                answer = partial(self._recorded, grpc_method(path), answer)
            return grpc.unary_unary_rpc_method_handler(answer)

        return [
            grpc.method_handlers_generic_handler(
                each.full_name,
                {name: handler(each.full_name, name) for name in each.methods_by_name},
            )
            for each in SERVICES
        ]

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable["Handler | None"]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> "Handler | None":
        path, handler = handler_call_details.method, await continuation(handler_call_details)
        try:
            if not path.startswith(PROBES):
                self._core.secrets.check_token(
                    authorization(handler_call_details.invocation_metadata)
                )
        except RequestRefused as refusal:
            method = grpc_method(path) if handler else UNKNOWN_METHOD
            # Refused as a stream, whatever the method is, so that no message is read.
            return grpc.stream_stream_rpc_method_handler(partial(self._refuse, method, refusal))
        return handler

    async def _classify(self, message: bytes, context: Context) -> bytes:
        return await self._core.answer(ProtobufRequest(), message, context.time_remaining())

    async def _classify_stream(self, messages: object, context: Context) -> None:
        core, token = self._core, authorization(context.invocation_metadata())
        try:
            with core.calls.open_stream():
                if not await Stream(core, context).serve(lambda: core.secrets.allows(token)):
                    core.secrets.check_token(token)
                    reason = "this stream is closed; send what is unanswered on a new one"
                    await context.abort(grpc.StatusCode.UNAVAILABLE, reason)
        except RequestRefused as refusal:
            await self._refuse(STREAM, refusal, messages, context)

    async def _list_models(self, _message: bytes, _context: Context) -> bytes:
        models = self._core.models.infos.values()
        return classifier_pb2.ListModelsResponse(models=models).SerializeToString()

    async def _diffusion(self, method: str, message: bytes, _context: Context) -> bytes:
        return await self._core.answer_diffusion(method, message)

    async def _model_infer(self, message: bytes, context: Context) -> bytes:
        request = GrpcInferRequest(self._core.models.find)
        return await self._core.answer(request, message, context.time_remaining())

    async def _describe(self, method: str, message: bytes, _context: Context) -> bytes:
        """Answer any of KServe's methods but ModelInfer."""
        if method == "ServerReady":
            self._core.calls.note_probe()
        try:
            # Each request about a model has these two fields, and the others have none.
            asked = inference_pb2.ModelReadyRequest()
            asked.ParseFromString(message if method.startswith("Model") else b"")
            answer = self._core.describe(method, asked.name, asked.version)
        except DecodeError:
            raise malformed(f"not a {method}Request: {DAMAGED}") from None
        except RequestRefused:
            if method != "ModelReady":
                raise
            answer = {"ready": False}
        response: Message = getattr(inference_pb2, f"{method}Response")()
        answer = {"config": answer} if method == "ModelConfig" else answer
        return ParseDict(answer, response, ignore_unknown_fields=True).SerializeToString()

    async def _recorded(
        self, method: Method, answer: Answer, message: bytes, context: Context
    ) -> bytes:
        """Answer a unary call, turn its refusal into a status, and record how it ended."""
        recorder, code = self._core.recorder, Code.UNKNOWN
        started = recorder.start(recorder.call_trace(context.invocation_metadata))
        try:
            try:
                response = await answer(message, context)
                code = Code.OK
                return response
            except RequestRefused as refusal:
                self._core.recorder.errors.labels(refusal.cause).inc()
                code, reason = refusal.code, str(refusal)
            # An abort sends no message, which lets the caller's gRPC retry. Its exception ends up
            # in a cycle, so it must refer to neither the request nor the handler's frames.
            del message
            await context.abort(STATUS_CODES[code], reason)
        except asyncio.CancelledError:
            code = Code.CANCELLED
            raise
        finally:
            recorder.finish(started, method, code)

    async def _refuse(
        self, method: Method, refusal: RequestRefused, _messages: object, context: Context
    ) -> None:
        """End a stream with a refusal, which is recorded as one request."""
        recorder = self._core.recorder
        started = recorder.start(recorder.call_trace(context.invocation_metadata))
        recorder.finish(started, method, refusal.code)
        self._core.recorder.errors.labels(refusal.cause).inc()
        await context.abort(STATUS_CODES[refusal.code], str(refusal))


def authorization(metadata: Any) -> bytes:
    return str(dict(metadata or ()).get("authorization", "")).encode()
