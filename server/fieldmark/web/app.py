"""The web app's HTTP routes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from strawberry.asgi import GraphQL

from fieldmark.api import Classifier
from fieldmark.api.pages import Lookups, shared_assets
from fieldmark.common.errors import FieldmarkError, InvalidInput
from fieldmark.common.origins import origin_refusal
from fieldmark.web import uploads
from fieldmark.web.jobs import Jobs
from fieldmark.web.schema import Services, schema

MAX_QUERY_BYTES, MAX_UPLOAD_BYTES = 16 * 2**20, 8 * 2**30
STATIC = Path(__file__).parent / "static"
POLICY = {"content-security-policy": "default-src 'self'; img-src data:; base-uri 'none'"}
RESPONSE_HEADERS = {
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class OwnOriginOnly:
    """Middleware that keeps other sites' pages from calling, framing or reading the app."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        reason = origin_refusal("http", headers.get("host", ""), headers.get("origin"))
        app = PlainTextResponse(reason, 403) if reason else self._app
        return await app(scope, receive, send_with_headers)


class Api(GraphQL[Services, None]):
    def __init__(self, services: Services) -> None:
        # The in-browser editor would load from a CDN, and any site's page can send a GET.
        super().__init__(schema, graphql_ide=None, allow_queries_via_get=False)
        self._services = services

    async def get_context(self, request: Any, response: Any) -> Services:
        check_length(request, MAX_QUERY_BYTES)
        return self._services


def check_length(request: Request, most: int) -> int:
    """The body's declared length, if it is allowed. The HTTP server holds the body to it."""
    if "transfer-encoding" in request.headers or "content-length" not in request.headers:
        raise HTTPException(411, "the request needs a Content-Length")
    if (length := int(request.headers["content-length"])) > most:
        raise HTTPException(413, f"that is over the limit of {most // 2**20:,} MiB")
    return length


async def receive_upload(request: Request, jobs: Jobs) -> str:
    """Save the body as one file, or with `list` as several, and start its job. Returns its id."""
    length, body = check_length(request, MAX_UPLOAD_BYTES), uploads.Body(request.stream())
    if list_bytes := request.query_params.get("list"):
        entries = await uploads.read_entries(body, list_bytes, length)
    else:
        name = request.query_params.get("name") or "the dump"
        entries = [uploads.Entry(uploads.safe_name(name), length)]
    job = jobs.create(uploads.top_names(entries), "keep" in request.query_params)
    try:
        await uploads.save(body, entries, job.uploads)
    except ClientDisconnect:
        jobs.abandon(job)
        raise
    except BaseException:
        jobs.delete(job)
        raise
    jobs.start(job)
    return job.id


def create_app(connect: Callable[[], Classifier], lookups: Lookups) -> Starlette:
    assets = {f"/{path.name}": path for path in (*STATIC.iterdir(), *shared_assets())}
    assets["/"] = STATIC / "index.html"
    jobs = Jobs(connect)

    async def asset(request: Request) -> Response:
        return FileResponse(assets[request.url.path], headers=POLICY)

    async def upload(request: Request) -> Response:
        try:
            return JSONResponse({"id": await receive_upload(request, jobs)}, 202)
        except InvalidInput as error:
            raise HTTPException(400, str(error)) from None
        except FieldmarkError as error:
            raise HTTPException(429, str(error)) from None
        except (ClientDisconnect, OSError) as error:
            raise HTTPException(507, f"the file could not be kept ({error})") from None

    async def report_file(request: Request) -> Response:
        job, name = jobs.by_id.get(request.path_params["id"]), request.path_params["name"]
        if not (job and (job := job.finished) and name in job.files):
            raise HTTPException(404, "there is no such report; it was deleted, or the app stopped")
        return FileResponse(job.folder / name)

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        try:
            yield
        finally:  # A second Ctrl-C cancels this task.
            jobs.close()

    routes = [
        *(Route(path, asset) for path in assets),
        Route("/graphql", Api(Services(connect, lookups, jobs)), methods=["POST"]),
        Route("/reports", upload, methods=["POST"]),
        Route("/reports/{id}/{name:path}", report_file),
    ]
    return Starlette(routes=routes, middleware=[Middleware(OwnOriginOnly)], lifespan=lifespan)
