"""The HTTP routes: Fieldmark's under `/v1`, KServe's under `/v2`, health and OpenAPI."""

import asyncio
import math
import re
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import unquote

from msgspec.json import encode

from fieldmark.common.origins import LOOPBACK_NAMES, origin_refusal
from fieldmark.serving.codecs.json import JsonRequest
from fieldmark.serving.codecs.protobuf import ProtobufRequest
from fieldmark.serving.codecs.request import ParsedRequest
from fieldmark.serving.core.core import Core
from fieldmark.serving.errors import RequestRefused, malformed
from fieldmark.serving.http.kserve import WINDOW_BITS, HttpInferRequest
from fieldmark.serving.http.messages import BINARY, JSON, Head, Request, Response
from fieldmark.serving.http.openapi import openapi_document
from fieldmark.serving.security import is_loopback
from fieldmark.serving.telemetry.recorder import Method, http_method
from fieldmark_client.messages import model_to_dict


class Route(NamedTuple):
    method: str  # Named as over gRPC. Empty for a path that has no route.
    model: str = ""
    version: str = ""

    @property
    def verbs(self) -> tuple[bytes, ...]:
        return (b"POST",) if self.method in ("Classify", "ModelInfer") else (b"GET", b"HEAD")


CLASSIFY, KSERVE = b"/v1/classify", b"/v2"
PROBES = {  # They need no token, and are not recorded.
    b"/health": Route("Health"),
    b"/v2/health/live": Route("ServerLive"),
    b"/v2/health/ready": Route("ServerReady"),
}
ROUTES = {
    CLASSIFY: Route("Classify"),
    b"/v1/models": Route("ListModels"),
    b"/openapi.json": Route("OpenApi"),
    **dict.fromkeys((b"/v2", b"/v2/"), Route("ServerMetadata")),
    **PROBES,
}
MODEL_PATH = re.compile(rb"/v2/models/([^/]+)(?:/versions/([^/]+))?(|/ready|/config|/infer)")
MODEL_METHODS = {
    b"": "ModelMetadata",
    b"/ready": "ModelReady",
    b"/config": "ModelConfig",
    b"/infer": "ModelInfer",
}
ROUTE_ADVICE = (
    "the routes are POST /v1/classify, GET /v1/models, /openapi.json and /health, "
    "and those under /v2"
)
KSERVE_ROUTE_ADVICE = (
    "the routes are GET /v2, /v2/health/live, /v2/health/ready, /v2/models/NAME, "
    "/v2/models/NAME/ready and /v2/models/NAME/config, and POST /v2/models/NAME/infer"
)
OK = HTTPStatus.OK  # Looking up an enum's member is slow.
FORMS: dict[bytes, type[ParsedRequest]] = {
    JSON: JsonRequest,
    b"application/x-protobuf": ProtobufRequest,
    b"application/protobuf": ProtobufRequest,
}
MORE_HEADERS = {
    HTTPStatus.UNAUTHORIZED: b"www-authenticate: Bearer\r\n",
    HTTPStatus.TOO_MANY_REQUESTS: b"retry-after: 1\r\n",
}


class HttpService:
    def __init__(self, core: Core) -> None:
        self.core, settings = core, core.settings
        self._scheme = "https" if settings.tls_cert else "http"
        own_name = settings.address(0).removesuffix(":0").lower()
        names = dict.fromkeys((*LOOPBACK_NAMES, own_name))
        self._host_names = names if is_loopback(settings.host) else None  # None allows any.

    def check(self, head: Head) -> None:
        """Refuse a request by its head, if that is enough, before its body is read."""
        headers, path = head.headers, head.path
        head.recorded_as = recorded_as(head.method, path)
        head.check()
        if self._host_names:
            # A browser always names a host, and a balancer's HTTP/1.0 probe may not.
            host, origin = (head.host or b"localhost").decode(), headers.get(b"origin")
            page = None if origin is None else origin.decode("latin-1")
            if reason := origin_refusal(self._scheme, host, page, self._host_names):
                raise RequestRefused("other_origin", reason)
        if path not in PROBES:
            self.core.secrets.check_token(headers.get(b"authorization", b""))
        route, is_kserve = route_of(path), path.startswith(KSERVE)
        if not route.method or head.method not in route.verbs:
            status = HTTPStatus.METHOD_NOT_ALLOWED if route.method else HTTPStatus.NOT_FOUND
            advice = KSERVE_ROUTE_ADVICE if is_kserve else ROUTE_ADVICE
            raise RequestRefused("unknown_method", advice, status)
        if reason := unsupported_body(head, is_kserve):
            raise malformed(reason, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)

    async def respond(self, request: Request) -> Response:
        core, head, refusal = self.core, request.head, request.refusal
        if not head.recorded_as:  # A probe. Not noted in `check`, which a repeated head skips.
            core.calls.note_probe()
        route, is_kserve = route_of(head.path), head.path.startswith(KSERVE)
        media_type = head.media_type if head.media_type in FORMS and not is_kserve else JSON
        parsed = (
            HttpInferRequest(core.models.find, route.model, route.version, request)
            if is_kserve
            else FORMS[media_type]()
        )
        if not refusal:
            try:
                if head.method != b"POST":
                    return self._describe(route)
                if (timeout := head.headers.get(b"fieldmark-timeout")) is None:
                    body = await core.answer(parsed, request.body, None)
                else:
                    body = await self._answer_within(timeout_seconds(timeout), parsed, request.body)
                if type(parsed) is HttpInferRequest:
                    return await parsed.http_response(body)
                return Response(OK, media_type, body)
            except RequestRefused as error:
                refusal = error.with_traceback(None)  # Or a cycle would keep the body in memory.
        core.refuse(parsed, refusal)
        headers = MORE_HEADERS.get(status := refusal.http_status, b"")
        if status == HTTPStatus.METHOD_NOT_ALLOWED:
            headers = b"allow: %b\r\n" % b", ".join(route.verbs)
        return Response(status, media_type, parsed.response([]), headers, refusal.code)

    def _describe(self, route: Route) -> Response:
        """Answer a GET: a health check, or a question about the server or a model."""
        core, body = self.core, dict[str, Any]()
        if route.method == "Health":
            body["status"] = "SERVING" if core.is_serving else "NOT_SERVING"
        elif route.method == "ListModels":
            body["models"] = list(map(model_to_dict, core.models.infos.values()))
        elif route.method == "OpenApi":
            body = openapi_document(bool(core.secrets.tokens))
        else:
            body = core.describe(*route)
        is_ready = core.is_serving or not body.keys() & {"status", "ready"}
        return Response(OK if is_ready else HTTPStatus.SERVICE_UNAVAILABLE, JSON, encode(body))

    async def _answer_within(self, seconds: float, parsed: ParsedRequest, message: bytes) -> bytes:
        if seconds > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    return await self.core.answer(parsed, message, seconds)
        raise RequestRefused("timed_out", f"no answer within {seconds:g} s")


def route_of(path: bytes) -> Route:
    if route := ROUTES.get(path):
        return route
    if found := MODEL_PATH.fullmatch(path):
        model, version, ending = found.groups(b"")
        return Route(MODEL_METHODS[ending], unquote(model), unquote(version))
    return Route("")


def unsupported_body(head: Head, is_kserve: bool) -> str | None:
    """What is wrong with the body's type or encoding, if anything is."""
    if not is_kserve:
        if head.path == CLASSIFY and head.media_type not in FORMS:
            return "Content-Type must be application/json or application/x-protobuf"
        return "the body must not be compressed" if head.encoding != b"identity" else None
    # tritonclient sends no Content-Type. A web page must, as another site's cannot send these two.
    is_from_page = head.method == b"POST" and b"origin" in head.headers
    if is_from_page and head.media_type not in (JSON, BINARY):
        return "Content-Type must be application/json or application/octet-stream"
    if head.encoding not in (b"identity", *WINDOW_BITS):
        return "Content-Encoding must be gzip or deflate"
    return None


def recorded_as(verb: bytes, path: bytes) -> Method | None:
    """The request's name in metrics and traces, or None for a probe."""
    if verb == b"POST" and path == CLASSIFY:
        return http_method("POST", "/v1/classify")
    if verb == b"POST" and path.startswith(KSERVE) and path.endswith(b"/infer"):
        return http_method("POST", "/v2/models/{model}/infer")
    if verb in (b"GET", b"HEAD") and path in PROBES:
        return None
    if verb == b"GET" and path.startswith(KSERVE):
        return http_method("GET", "/v2/*")
    if verb == b"GET" and path in ROUTES and path != CLASSIFY:
        return http_method("GET", path.decode())
    return http_method(verb.decode())


def timeout_seconds(header: bytes) -> float:
    with suppress(ValueError):
        if math.isfinite(seconds := float(header)):
            return seconds
    raise malformed("Fieldmark-Timeout must be seconds, such as 0.5")
