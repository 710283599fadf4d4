"""TLS, bearer tokens, and the rule for listening beyond loopback."""

import hmac
import ipaddress
import socket
import ssl
from collections.abc import Sequence

from fieldmark.errors import FieldmarkError
from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.settings import Settings


def is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError) as error:
        raise FieldmarkError(f"cannot listen on {host!r}: {error}") from None
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)


def check_exposure(settings: Settings) -> None:
    is_secured = settings.tls_cert and (settings.tokens or settings.tls_client_ca)
    if not (settings.insecure or is_secured or is_loopback(settings.host)):
        raise FieldmarkError(
            f"other machines can reach {settings.host}. Give --tls-cert and --tls-key, with "
            "--token-file or --tls-client-ca; or, on a network that you trust, --insecure"
        )


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or client_ca):
        return None
    if not (cert and key):
        raise FieldmarkError("TLS needs both --tls-cert and --tls-key")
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


def check_token(authorization: bytes, tokens: Sequence[str]) -> None:
    scheme, _, given = authorization.partition(b" ")
    is_known = any(hmac.compare_digest(given, token.encode()) for token in tokens)
    if not is_known or scheme.lower() != b"bearer":
        raise RequestRefused("unauthenticated", "a valid bearer token is needed")
