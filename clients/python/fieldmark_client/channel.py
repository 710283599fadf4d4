"""Open a channel to a server, with TLS and a token if it needs them."""

import json
import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

import grpc

from fieldmark_client.messages import MAX_MESSAGE_BYTES, RequestError

TOKEN = re.compile(r"[!-~]+")
SERVICE = "fieldmark.v1.ClassifierService"
CLASSIFY, CLASSIFY_STREAM = f"/{SERVICE}/Classify", f"/{SERVICE}/ClassifyStream"
SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            "name": [{"service": SERVICE, "method": name} for name in ("Classify", "ListModels")],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.1s",
                "maxBackoff": "1s",
                "backoffMultiplier": 2,
                # A server that is closing its port cancels the calls that it has not yet seen.
                "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED"],
            },
        }
    ],
    # A failed attempt costs a token, a success earns `tokenRatio`, and retries stop at half of
    # `maxTokens`. So 49 calls can lose a replica at once and all be retried, while lasting
    # overload gets at most one retry for every five successes.
    "retryThrottling": {"maxTokens": 100, "tokenRatio": 0.2},
}
# For a caller that does its own retrying, or must see every failure.
PLAIN_OPTIONS = (
    ("grpc.max_receive_message_length", 2 * MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 30_000),  # Detects a dead connection that was never closed.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
)
RETRY_OPTIONS = (
    *PLAIN_OPTIONS,
    ("grpc.service_config", json.dumps(SERVICE_CONFIG)),
    # gRPC retries only calls whose request and metadata fit in this. Its default is 256 KiB.
    ("grpc.per_rpc_retry_buffer_size", 2 * MAX_MESSAGE_BYTES),
)

Metadata = tuple[tuple[str, str], ...]


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """`ca`, `cert` and `key` are paths of PEM files, and any of them turns `tls` on."""

    tls: bool = False
    ca: str | Path | None = None
    cert: str | Path | None = None
    key: str | Path | None = None
    token: str | None = field(default=None, repr=False)
    insecure: bool = False  # Allows the token to go to another machine without TLS.

    def tls_credentials(self) -> grpc.ChannelCredentials | None:
        if bool(self.cert) != bool(self.key):
            raise bad_credentials("a client certificate and its key go together")
        files = (self.ca, self.key, self.cert)
        if not self.tls and not any(files):
            return None
        return grpc.ssl_channel_credentials(*(Path(f).read_bytes() if f else None for f in files))

    def metadata(self, address: str) -> Metadata:
        if self.token is None:
            return ()
        if not TOKEN.fullmatch(token := self.token.strip()):
            raise bad_credentials("a token must be ASCII with no spaces")
        if not (self.insecure or is_loopback(address) or self.tls_credentials()):
            raise bad_credentials(
                f"the token would go to {address} in clear; use TLS, or allow insecure"
            )
        return (("authorization", f"Bearer {token}"),)

    def channel(self, address: str) -> grpc.Channel:
        if tls := self.tls_credentials():
            return grpc.secure_channel(address, tls, RETRY_OPTIONS)
        return grpc.insecure_channel(address, RETRY_OPTIONS)

    def aio_channel(self, address: str) -> grpc.aio.Channel:
        if tls := self.tls_credentials():
            return grpc.aio.secure_channel(address, tls, RETRY_OPTIONS)
        return grpc.aio.insecure_channel(address, RETRY_OPTIONS)


NO_CREDENTIALS = Credentials()


def bad_credentials(reason: str) -> RequestError:
    return RequestError(grpc.StatusCode.UNAUTHENTICATED, reason)


def is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
