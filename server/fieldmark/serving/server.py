"""Start, reload and stop the gRPC server and its metrics endpoint."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from fieldmark.errors import FieldmarkError
from fieldmark.serving import diffusion
from fieldmark.serving.calls import Calls
from fieldmark.serving.classifier import SERVICE, Classifier
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.models import Models
from fieldmark.serving.security import TokenCheck, check_exposure, credentials_for
from fieldmark.serving.settings import Settings
from fieldmark_client.messages import MAX_MESSAGE_BYTES

SERVICES = (SERVICE, diffusion.SERVICE.full_name)
COLLECT_SECONDS = 10  # At the very end, for callers to read their last answers.
OPTIONS = (
    ("grpc.so_reuseport", 0),  # Or a second server would silently share the port.
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 60_000),  # Frees the streams of callers that vanished.
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),  # Lets callers do likewise.
)

logger = logging.getLogger(__name__)


class Server:
    address: str
    metrics_address: str

    def __init__(self, settings: Settings) -> None:
        check_exposure(settings)
        self._credentials = credentials_for(settings)
        self._settings = settings
        self._metrics = Metrics()
        self._calls = Calls(settings)
        self._health = health.aio.HealthServicer()
        self._diffusion = diffusion.Diffusion(self._calls, self._metrics, settings)
        self.broken = asyncio.Event()
        self.models = Models(settings, self._metrics, self.broken.set)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Serve while the block runs, then answer all that was accepted."""
        async with AsyncExitStack() as cleanup:
            await self.models.load()
            cleanup.callback(self.models.close)
            cleanup.callback(self._diffusion.close)
            server = self._build()
            self.address = self._listen(server, self._settings.port, self._credentials)
            self._serve_metrics(cleanup)
            for service in SERVICES:
                await self._health.set(service, health_pb2.HealthCheckResponse.SERVING)
            if self._settings.health_port is not None:
                await self._serve_health(self._settings.health_port, cleanup)
            await server.start()
            cleanup.push_async_callback(self._stop, server)
            yield

    def _build(self) -> grpc.aio.Server:
        settings, metrics = self._settings, self._metrics
        options = list(OPTIONS)
        if age := settings.max_connection_age:
            options.append(("grpc.max_connection_age_ms", int(1000 * age)))
        checks = [TokenCheck(settings.tokens, metrics)] if settings.tokens else []
        server = grpc.aio.server(interceptors=checks, options=options)
        classifier = Classifier(self.models, self._calls, metrics, settings)
        server.add_generic_rpc_handlers([classifier.handlers(), self._diffusion.handlers()])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        reflection.enable_server_reflection(
            (*SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME), server
        )
        return server

    def _listen(
        self, server: grpc.aio.Server, port: int, credentials: grpc.ServerCredentials | None = None
    ) -> str:
        wanted = self._address(port)
        try:
            if credentials:
                return self._address(server.add_secure_port(wanted, credentials))
            return self._address(server.add_insecure_port(wanted))
        except RuntimeError:
            raise FieldmarkError(
                f"cannot listen on {wanted}: the port is taken, or the host is not this machine's"
            ) from None

    def _serve_metrics(self, cleanup: AsyncExitStack) -> None:
        settings, metrics = self._settings, self._metrics
        metrics.queue_depth.set_function(lambda: self.models.batcher.queue.depth)
        metrics.open_streams.set_function(lambda: self._calls.streams)
        try:
            endpoint, _ = start_http_server(settings.metrics_port, settings.host, metrics.registry)
        except OSError as error:
            raise FieldmarkError(
                f"cannot serve metrics on {self._address(settings.metrics_port)}: "
                f"{error.strerror}; choose another --metrics-port"
            ) from None
        cleanup.callback(endpoint.server_close)
        cleanup.callback(endpoint.shutdown)
        self.metrics_address = self._address(endpoint.server_port)

    async def _serve_health(self, port: int, cleanup: AsyncExitStack) -> None:
        server = grpc.aio.server(options=OPTIONS[:1])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        logger.info("health checks on %s", self._listen(server, port))
        await server.start()
        cleanup.push_async_callback(server.stop, None)

    async def _stop(self, server: grpc.aio.Server) -> None:
        await self._health.enter_graceful_shutdown()
        if not self.broken.is_set():
            # Calls are still served here, since balancers take a while to notice.
            await self._calls.finished(within=self._settings.grace)
            self._calls.stop_accepting()
            await first_of(self.models.batcher.drained(), self.broken.wait())
            await self._diffusion.drained()
            await self._calls.finished(within=COLLECT_SECONDS)
        await server.stop(1)

    def _address(self, port: int) -> str:
        host = self._settings.host
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def serve_until_signalled(settings: Settings) -> None:
    loop = asyncio.get_running_loop()
    stopping, reloading = asyncio.Event(), asyncio.Event()
    loop.add_signal_handler(signal.SIGHUP, reloading.set)
    server = Server(settings)

    async def reload_on_request() -> None:
        while await reloading.wait():
            reloading.clear()
            await server.models.reload()

    async with AsyncExitStack() as cleanup, server.running():
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stopping.set)
        logger.info("metrics on http://%s/metrics", server.metrics_address)
        logger.info("serving on %s", server.address)
        # It outlives the stop, since workers that are being retired may still owe answers.
        cleanup.callback(asyncio.create_task(reload_on_request()).cancel)
        await first_of(stopping.wait(), server.broken.wait())
        logger.info("stopping")
    if server.broken.is_set():
        raise FieldmarkError("a worker process died and could not be replaced")


async def first_of(*waits: Coroutine[Any, Any, object]) -> None:
    tasks = map(asyncio.create_task, waits)
    _, rest = await asyncio.wait(list(tasks), return_when=asyncio.FIRST_COMPLETED)
    for task in rest:
        task.cancel()
