"""`fieldmark.v1.DiffusionService`. Its worker starts on the first call, so it is free if unused."""

import asyncio
import time
from functools import partial
from typing import Any

import grpc
from grpc import StatusCode

from fieldmark.errors import FieldmarkError
from fieldmark.serving.admission import Load, Refusal, Room
from fieldmark.serving.calls import Calls
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.pool import Pool
from fieldmark.serving.settings import Settings
from fieldmark.serving.worker import Trade
from fieldmark_client.v1.diffusion_pb2 import DESCRIPTOR

SERVICE = DESCRIPTOR.services_by_name["DiffusionService"]
WEIGHT = 64  # A call takes the room of this many accounts.


class Diffusion:
    def __init__(self, calls: Calls, metrics: Metrics, settings: Settings) -> None:
        self._calls = calls
        self._metrics = metrics
        self._room = Room(settings)
        self._trade = Trade("fieldmark.serving.diffusing:load", (), settings.log_format)
        self._pool: Pool | None = None
        self._turn = asyncio.Lock()
        for method in SERVICE.methods:
            metrics.diffusion_seconds.labels(method.name)

    def handlers(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            method.name: grpc.unary_unary_rpc_method_handler(partial(self._answer, method.name))
            for method in SERVICE.methods
        }
        return grpc.method_handlers_generic_handler(SERVICE.full_name, methods)

    async def drained(self) -> None:
        async with self._turn:
            return

    def close(self) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    async def _answer(
        self, method: str, message: bytes, context: grpc.aio.ServicerContext[Any, Any]
    ) -> bytes:
        load = Load(WEIGHT, len(message))
        try:
            with self._calls.one():
                self._room.check(None)
                self._room.enter(load)
                try:
                    await self._turn.acquire()  # A caller who leaves the line is dropped here.
                    running = asyncio.create_task(self._run(method, message))
                    answer = await asyncio.shield(running)
                finally:
                    self._room.leave(load)
            if isinstance(answer, Refusal):
                raise answer
        except Refusal as refusal:
            self._metrics.errors.labels(refusal.cause).inc()
            await context.abort(refusal.code, str(refusal))
        return answer

    async def _run(self, method: str, message: bytes) -> bytes | Refusal:
        started = time.perf_counter()
        try:
            if self._pool is None:
                pool = Pool(self._trade, [1], self._metrics, on_lost=self.close)
                await pool.start()
                self._pool = pool
            answer: bytes | str = await self._pool.call(method, message)
        except (FieldmarkError, OSError) as error:
            return Refusal("internal", StatusCode.INTERNAL, str(error))
        finally:
            self._metrics.diffusion_seconds.labels(method).observe(time.perf_counter() - started)
            self._turn.release()
        if isinstance(answer, str):
            return Refusal("malformed_request", StatusCode.INVALID_ARGUMENT, answer)
        return answer
