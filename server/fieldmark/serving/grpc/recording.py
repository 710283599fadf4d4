"""Records every unary call of a service but its probes, however the call ends."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import grpc

from fieldmark.serving.grpc.kserve import PROBES
from fieldmark.serving.methods import Method, grpc_method
from fieldmark.serving.recorder import Recorder
from fieldmark.status import Code

Handler = grpc.RpcMethodHandler


class RecordedService(grpc.GenericRpcHandler):
    """Streams are left as they are, since each of their requests is recorded by itself."""

    def __init__(self, service: grpc.GenericRpcHandler, recorder: Recorder) -> None:
        self._service, self._recorder = service, recorder
        self._handlers: dict[str, Handler[Any, Any]] = {}

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> "Handler[Any, Any] | None":
        path = handler_call_details.method
        if known := self._handlers.get(path):
            return known
        handler: Any = self._service.service(handler_call_details)
        if not (handler and handler.unary_unary) or path in PROBES:
            return handler  # type: ignore[no-any-return]
        self._handlers[path] = grpc.unary_unary_rpc_method_handler(
            partial(self._call, grpc_method(path), handler.unary_unary),
            handler.request_deserializer,
            handler.response_serializer,
        )
        return self._handlers[path]

    async def _call(
        self, method: Method, answer: Callable[..., Awaitable[Any]], message: Any, context: Any
    ) -> Any:
        recorder, code = self._recorder, Code.UNKNOWN
        started = recorder.start(recorder.caller_span(context.invocation_metadata))
        try:
            response = await answer(message, context)
            code = Code.OK
            return response
        except asyncio.CancelledError:
            code = Code.CANCELLED
            raise
        finally:
            refusal = context.code()
            recorder.finish(started, method, Code[refusal.name] if refusal else code)
