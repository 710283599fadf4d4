"""The gRPC ports, with TLS, health checks and reflection."""

import logging
from contextlib import AsyncExitStack
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from fieldmark.serving.core.core import Core
from fieldmark.serving.grpc.reflection import add_reflection
from fieldmark.serving.grpc.services import SERVICES, Services
from fieldmark.serving.security import Certificates
from fieldmark_client.messages import MAX_MESSAGE_BYTES

SERVICE_NAMES = [service.full_name for service in SERVICES]
OPTIONS = (
    # gRPC would otherwise widen a fast stream's window, and buffer whole unread messages.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 2**20),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 60_000),  # Frees the streams of callers that vanished.
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),  # Lets callers do likewise.
)


class Health(health.aio.HealthServicer):  # type: ignore[misc]
    def __init__(self, core: Core) -> None:
        super().__init__()
        self._core, self._status = core, health_pb2.HealthCheckResponse.UNKNOWN

    async def Check(self, request: Any, context: Any) -> Any:
        self._core.calls.note_probe()
        return await super().Check(request, context)

    async def update(self) -> None:
        """Take the core's status, and tell the watchers if it has changed."""
        response = health_pb2.HealthCheckResponse
        status = response.SERVING if self._core.is_serving else response.NOT_SERVING
        if status != self._status:
            self._status = status
            for service in ("", *SERVICE_NAMES):
                await self.set(service, status)


async def listen_for_grpc(core: Core, checks: Health, cleanup: AsyncExitStack) -> None:
    """Open the gRPC port, and the health port if there is one, until `cleanup` closes."""
    settings, services = core.settings, Services(core)

    async def start(server: grpc.aio.Server, port: int, tls: grpc.ServerCredentials | None) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        if tls:
            server.add_secure_port(settings.address(port), tls)
        else:
            server.add_insecure_port(settings.address(port))
        cleanup.push_async_callback(server.stop, 1)
        await server.start()

    for name in ("grpc._cython.cygrpc", "asyncio"):
        logging.getLogger(name).addFilter(is_not_a_disconnect)
    sharing = [("grpc.so_reuseport", int(settings.fronts > 1))]
    options = [*OPTIONS, *sharing]
    if age := settings.max_connection_age:
        options.append(("grpc.max_connection_age_ms", int(1000 * age)))
    token_checks = [services] if core.secrets.tokens else []
    server = grpc.aio.server(None, services.handlers(), token_checks, options)
    add_reflection(server)
    await start(server, settings.port, credentials_for(core))
    if settings.health_port is not None:
        await start(grpc.aio.server(options=sharing), settings.health_port, None)


def credentials_for(core: Core) -> grpc.ServerCredentials | None:
    """TLS credentials that follow reloads. gRPC asks before each handshake, on its own thread."""
    if not (in_use := core.secrets.certificates):
        return None

    def fetch_change() -> grpc.ServerCertificateConfiguration | None:
        nonlocal in_use
        if (latest := core.secrets.certificates) == in_use or not latest:
            return None
        in_use = latest
        return configuration(latest)

    return grpc.dynamic_ssl_server_credentials(
        configuration(in_use),
        fetch_change,  # type: ignore[arg-type]  # grpcio documents None as no change.
        in_use.client_ca is not None,
    )


def configuration(files: Certificates) -> grpc.ServerCertificateConfiguration:
    return grpc.ssl_server_certificate_configuration([(files.key, files.cert)], files.client_ca)


def is_not_a_disconnect(record: logging.LogRecord) -> bool:
    """Filter out the traceback that grpcio logs when it writes to a caller who has just gone."""
    return not (record.exc_info and isinstance(record.exc_info[1], grpc.aio.InternalError))
