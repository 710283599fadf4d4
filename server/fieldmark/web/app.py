"""The web app's HTTP routes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route
from strawberry.asgi import GraphQL

from fieldmark.api import Classifier
from fieldmark.errors import FieldmarkError
from fieldmark.lookup.networks import Lookups
from fieldmark.report import page
from fieldmark.report.folder import REPORT, TABLES
from fieldmark.web.guards import OwnOriginOnly
from fieldmark.web.jobs import Jobs, Stage
from fieldmark.web.schema import Services, schema

MAX_QUERY_BYTES, MAX_UPLOAD_BYTES = 16 * 2**20, 8 * 2**30
STATIC = Path(__file__).parent / "static"
ASSETS = {
    "/": STATIC / "index.html",
    **{f"/{name}": STATIC / name for name in ("app.js", "app.css")},
    **{f"/{name}": page.HERE / name for name in ("shared.js", "theme.css")},
}
POLICY = {"content-security-policy": "default-src 'self'; img-src data:; base-uri 'none'"}
REPORT_FILES = (REPORT, *(f"{table}.csv" for table in TABLES))


class Api(GraphQL[Services, None]):
    def __init__(self, services: Services) -> None:
        # The in-browser editor would load from a CDN, and any site's page can send a GET.
        super().__init__(schema, graphql_ide=None, allow_queries_via_get=False)
        self._services = services

    async def get_context(self, request: Any, response: Any) -> Services:
        check_length(request, MAX_QUERY_BYTES)
        return self._services


def check_length(request: Request, most: int) -> None:
    """The HTTP server holds a body to its declared length, so nothing need be read to refuse it."""
    if "transfer-encoding" in request.headers or "content-length" not in request.headers:
        raise HTTPException(411, "the request needs a Content-Length")
    if int(request.headers["content-length"]) > most:
        raise HTTPException(413, f"that is over the limit of {most // 2**20:,} MiB")


def create_app(connect: Callable[[], Classifier], lookups: Lookups) -> Starlette:
    page.plotting_library()  # A missing extra is found now, and not after an upload.
    jobs = Jobs(connect)

    async def asset(request: Request) -> Response:
        return FileResponse(ASSETS[request.url.path], headers=POLICY)

    async def upload(request: Request) -> Response:
        check_length(request, MAX_UPLOAD_BYTES)
        try:
            job = jobs.create(request.query_params.get("name", "the dump")[:200])
        except FieldmarkError as error:
            raise HTTPException(429, str(error)) from None
        try:
            with job.upload.open("wb") as file:
                async for piece in request.stream():
                    file.write(piece)
        except (ClientDisconnect, OSError) as error:
            jobs.discard(job)
            raise HTTPException(507, f"the file could not be kept ({error})") from None
        jobs.start(job)
        return JSONResponse({"id": job.id}, 202)

    async def report_file(request: Request) -> Response:
        job, name = jobs.by_id.get(request.path_params["id"]), request.path_params["name"]
        if not job or job.stage != Stage.DONE or name not in REPORT_FILES:
            raise HTTPException(404, "there is no such report; they last until the app stops")
        return FileResponse(job.folder / name)

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        try:
            yield
        finally:  # A second Ctrl-C cancels this task.
            jobs.close()

    routes = [
        *(Route(path, asset) for path in ASSETS),
        Route("/graphql", Api(Services(connect, lookups, jobs)), methods=["POST"]),
        Route("/reports", upload, methods=["POST"]),
        Route("/reports/{id}/{name}", report_file),
    ]
    return Starlette(routes=routes, middleware=[Middleware(OwnOriginOnly)], lifespan=lifespan)
