"""Start and stop the gRPC server and its metrics endpoint."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from fieldmark.errors import FieldmarkError
from fieldmark.inference.engine import Engine
from fieldmark.serving.batcher import Batcher
from fieldmark.serving.classifier import SERVICE, Classifier
from fieldmark.serving.metrics import Metrics
from fieldmark_client.messages import MAX_MESSAGE_BYTES

GRACE_SECONDS = 10
OPTIONS = (
    ("grpc.so_reuseport", 0),  # Or a second server would silently share the port.
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
)

logger = logging.getLogger(__name__)


class Addresses(NamedTuple):
    grpc: str
    metrics: str


@asynccontextmanager
async def running_server(
    engine: Engine, host: str, port: int, metrics_port: int, workers: int
) -> AsyncIterator[Addresses]:
    """Serve while the block runs. A port of 0 means any free one."""
    metrics = Metrics()
    for model in engine.models.values():
        metrics.model_info.labels(model.name, model.manifest.version, model.provider).set(1)
        metrics.accounts.labels(model.name)
    async with AsyncExitStack() as cleanup:
        batcher = Batcher(engine, metrics, workers)
        cleanup.callback(batcher.close)

        server = grpc.aio.server(options=OPTIONS)
        health_service = health.aio.HealthServicer()
        server.add_generic_rpc_handlers([Classifier(engine, batcher, metrics).handlers()])
        health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
        reflection.enable_server_reflection(
            (SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME), server
        )
        try:
            port = server.add_insecure_port(address(host, port))
        except RuntimeError:
            raise FieldmarkError(
                f"cannot listen on {address(host, port)}: the port is taken, "
                "or the host is not this machine's"
            ) from None
        try:
            endpoint, _ = start_http_server(metrics_port, host, metrics.registry)
        except OSError as error:
            raise FieldmarkError(
                f"cannot serve metrics on {address(host, metrics_port)}: {error.strerror}; "
                "choose another --metrics-port"
            ) from None
        cleanup.callback(endpoint.server_close)
        cleanup.callback(endpoint.shutdown)

        await health_service.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        await server.start()
        cleanup.push_async_callback(server.stop, GRACE_SECONDS)
        cleanup.push_async_callback(health_service.enter_graceful_shutdown)
        yield Addresses(address(host, port), address(host, endpoint.server_port))


async def serve_until_signalled(
    engine: Engine, host: str, port: int, metrics_port: int, workers: int
) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with running_server(engine, host, port, metrics_port, workers) as addresses:
        for model in engine.models.values():
            logger.info("model %s %s on %s", model.name, model.manifest.version, model.provider)
        logger.info("metrics on http://%s/metrics", addresses.metrics)
        logger.info("serving on %s", addresses.grpc)
        await stopping.wait()
        logger.info("stopping")


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
