"""TLS and bearer tokens, in gRPC's terms."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health

from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.grpc.classifier import Context, abort
from fieldmark.serving.grpc.kserve import PROBES
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.security import check_token, tls_context
from fieldmark.serving.settings import Settings

Handler = grpc.RpcMethodHandler


def credentials_for(settings: Settings) -> grpc.ServerCredentials | None:
    tls_context(settings)  # Checks the files. gRPC would report a bad one as a port that is taken.
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert and key):
        return None
    return grpc.ssl_server_credentials(
        [(key.read_bytes(), cert.read_bytes())],
        client_ca.read_bytes() if client_ca else None,
        require_client_auth=client_ca is not None,
    )


@dataclass
class TokenCheck(grpc.aio.ServerInterceptor):
    """Every call needs one of the tokens, except health checks, which probes make without."""

    tokens: Sequence[str] = field(repr=False)
    metrics: Metrics

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable["Handler[Any, Any] | None"]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> "Handler[Any, Any] | None":
        header = dict(handler_call_details.invocation_metadata).get("authorization", "")
        try:
            if not handler_call_details.method.startswith((f"/{health.SERVICE_NAME}/", *PROBES)):
                check_token(str(header).encode(), self.tokens)
        except RequestRefused as refusal:
            # As a stream, whatever the method is, so that no message is read.
            return grpc.stream_stream_rpc_method_handler(partial(self._refuse, refusal))
        return await continuation(handler_call_details)

    async def _refuse(self, refusal: RequestRefused, _messages: object, context: Context) -> None:
        await abort(context, refusal, self.metrics)
