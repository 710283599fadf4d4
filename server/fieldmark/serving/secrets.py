"""The certificates and tokens in use, which can be read again while the server runs."""

import hmac
import logging
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fieldmark.errors import FieldmarkError
from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.settings import Settings

logger = logging.getLogger(__name__)


class Certificates(NamedTuple):
    context: ssl.SSLContext  # For HTTP. gRPC takes the files' contents.
    cert: bytes
    key: bytes
    client_ca: bytes | None = None


class Secrets:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self.tokens = settings.read_tokens()  # None are needed if there are none.
        self.certificates = read_certificates(settings)

    def reload(self) -> None:
        """Each by itself, so that a bad certificate does not keep a revoked token in use."""
        readers: dict[str, Callable[[], object]] = {
            "tokens": self._settings.read_tokens,
            "certificates": lambda: read_certificates(self._settings),
        }
        for name, read in readers.items():
            if not getattr(self, name):
                continue
            try:
                setattr(self, name, read())
            except (FieldmarkError, OSError) as error:
                self._metrics.secret_reloads.labels(name, "failed").inc()
                logger.error("reload failed, so the old %s stay: %s", name, error)
            else:
                self._metrics.secret_reloads.labels(name, "done").inc()
                logger.info("read the %s again", name)

    def allows(self, authorization: bytes) -> bool:
        scheme, _, given = authorization.partition(b" ")
        is_known = any(hmac.compare_digest(given, token.encode()) for token in self.tokens)
        return not self.tokens or (is_known and scheme.lower() == b"bearer")

    def check_token(self, authorization: bytes) -> None:
        if not self.allows(authorization):
            raise RequestRefused("unauthenticated", "a valid bearer token is needed")


def read_certificates(settings: Settings) -> Certificates | None:
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or client_ca):
        return None
    if not (cert and key):
        raise FieldmarkError("TLS needs both --tls-cert and --tls-key")
    paths = list(filter(None, (cert, key, client_ca)))
    contents = list(map(Path.read_bytes, paths))
    context = tls_context(cert, key, client_ca)
    if contents != list(map(Path.read_bytes, paths)):  # gRPC must get what was just checked.
        raise FieldmarkError(f"{cert}, or a file that goes with it, changed while it was read")
    return Certificates(context, *contents)


def tls_context(cert: Path, key: Path, client_ca: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert, key, password="")
    except OSError:
        raise FieldmarkError(
            f"{cert} and {key} are not a PEM certificate and its unencrypted key"
        ) from None
    if client_ca:
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_verify_locations(client_ca)
        except OSError:
            raise FieldmarkError(f"{client_ca} is not a PEM certificate") from None
    return context
