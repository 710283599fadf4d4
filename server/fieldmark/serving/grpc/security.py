"""TLS, bearer tokens, and the rule for listening beyond loopback."""

import hmac
import ipaddress
import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import grpc
from grpc_health.v1 import health

from fieldmark.errors import FieldmarkError
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.settings import Settings

Handler = grpc.RpcMethodHandler


def check_exposure(settings: Settings) -> None:
    if settings.insecure or (settings.tls_cert and (settings.tokens or settings.tls_client_ca)):
        return
    try:
        found = socket.getaddrinfo(settings.host, None)
    except (OSError, UnicodeError) as error:
        raise FieldmarkError(f"cannot listen on {settings.host!r}: {error}") from None
    if not all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found):
        raise FieldmarkError(
            f"other machines can reach {settings.host}. Give --tls-cert and --tls-key, with "
            "--token-file or --tls-client-ca; or, on a network that you trust, --insecure"
        )


def credentials_for(settings: Settings) -> grpc.ServerCredentials | None:
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or client_ca):
        return None
    if not (cert and key):
        raise FieldmarkError("TLS needs both --tls-cert and --tls-key")
    # gRPC would report a bad file as a port that it cannot listen on.
    trial = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        trial.load_cert_chain(cert, key, password="")
    except OSError:
        raise FieldmarkError(
            f"{cert} and {key} are not a PEM certificate and its unencrypted key"
        ) from None
    try:
        if client_ca:
            trial.load_verify_locations(client_ca)
    except OSError:
        raise FieldmarkError(f"{client_ca} is not a PEM certificate") from None
    return grpc.ssl_server_credentials(
        [(key.read_bytes(), cert.read_bytes())],
        client_ca.read_bytes() if client_ca else None,
        require_client_auth=client_ca is not None,
    )


class TokenCheck(grpc.aio.ServerInterceptor):
    """Every call needs one of the tokens, except health checks, which probes make without."""

    def __init__(self, tokens: Sequence[str], metrics: Metrics) -> None:
        self._tokens = [token.encode() for token in tokens]
        self._metrics = metrics

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable["Handler[Any, Any] | None"]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> "Handler[Any, Any] | None":
        header = dict(handler_call_details.invocation_metadata).get("authorization", "")
        scheme, _, given = str(header).partition(" ")
        known = any(hmac.compare_digest(given.encode(), token) for token in self._tokens)
        is_probe = handler_call_details.method.startswith(f"/{health.SERVICE_NAME}/")
        if is_probe or (known and scheme.lower() == "bearer"):
            return await continuation(handler_call_details)
        # As a stream, whatever the method is, so that no message is read.
        return grpc.stream_stream_rpc_method_handler(self._refuse)

    async def _refuse(self, _messages: object, context: grpc.aio.ServicerContext[Any, Any]) -> None:
        self._metrics.errors.labels("unauthenticated").inc()
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "a valid bearer token is needed")
