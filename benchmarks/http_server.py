"""CPU time per request of Fieldmark's HTTP server and of uvicorn, around the same `HttpService`.

The service checks, parses and records each request as usual, but runs no model. uvicorn has
httptools and uvloop, logs nothing, and is spared the limits and the watch for callers who leave.
"""

import asyncio
import json
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, cast

import psutil
import uvicorn
import uvloop
from servers import START_SECONDS, free_port

from fieldmark.engine.workload import Workload
from fieldmark.serving.codecs.request import ParsedRequest
from fieldmark.serving.core.calls import Reservation
from fieldmark.serving.core.core import Core
from fieldmark.serving.core.state import Wiring
from fieldmark.serving.http.listener import listen_for_http
from fieldmark.serving.http.messages import Head, Request
from fieldmark.serving.http.routes import HttpService
from fieldmark.serving.loadtest.accounts import as_messages, generate
from fieldmark.serving.security import Secrets
from fieldmark.serving.settings import Settings

ROUNDS, SECONDS, CONNECTIONS = 7, 2, 64
RESULT = bytes(400)  # About a profile's.


class CoreWithoutModels(Core):
    async def answer(self, request: ParsedRequest, message: bytes, _: float | None) -> bytes:
        await request.parse(message, lambda _: Workload())
        return request.response([RESULT] * len(request.items))


async def serve_by_fieldmark(core: Core) -> None:
    async with listen_for_http(core):
        await asyncio.Future()


async def serve_by_uvicorn(core: Core) -> None:
    checked: dict[object, Head] = {}  # Fieldmark's server also checks a repeated head only once.
    service, recorder = HttpService(core), core.recorder

    async def app(scope: Any, receive: Any, send: Any) -> None:
        headers = [pair for pair in scope["headers"] if pair[0] != b"content-length"]
        key = scope["method"], scope["raw_path"], *headers
        if not (head := checked.get(key)):
            lines = b"".join(b"%b:%b\n" % pair for pair in headers)
            head = checked[key] = Head(key[0].encode(), key[1], scope["http_version"], lines)
            service.check(head)
        body, event = b"", {"more_body": True}
        while event.get("more_body"):
            body += cast(bytes, (event := await receive()).get("body", b""))
        started = recorder.start(recorder.call_trace(head.headers.items))
        response = await service.respond(Request(head, Reservation(core.calls), body))
        assert head.recorded_as
        recorder.finish(started, head.recorded_as, response.code, response.status)
        length = b"%d" % len(response.body)
        headers = [(b"content-type", response.media_type), (b"content-length", length)]
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        await send({"type": "http.response.body", "body": response.body})

    config = uvicorn.Config(
        app,
        port=core.settings.http_port or 0,
        http="httptools",
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    await uvicorn.Server(config).serve()


SERVERS = {"Fieldmark": serve_by_fieldmark, "uvicorn": serve_by_uvicorn}


@contextmanager
def started(name: str) -> Iterator[tuple[psutil.Process, int]]:
    port, deadline = free_port(), time.monotonic() + START_SECONDS
    with psutil.Popen([sys.executable, __file__, name, str(port)]) as process:
        try:
            while not is_open(port):
                assert process.poll() is None and time.monotonic() < deadline, f"{name} is not up"
                time.sleep(0.1)
            yield process, port
        finally:
            process.kill()


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def microseconds_per_request(folder: Path, server: psutil.Process, port: int) -> float:
    command = [f"{folder}/loadgen", f"-file={folder}/messages", f"-ports={port}", "-warm=0"]
    command += ["-mode=/v1/classify", f"-conns={CONNECTIONS}", f"-seconds={SECONDS}"]
    before = sum(server.cpu_times()[:2])
    load = json.loads(subprocess.check_output(command))
    assert not load["errors"], load
    return 1e6 * (sum(server.cpu_times()[:2]) - before) / float(load["rate"] * SECONDS)


def main() -> None:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory()))
        source = Path(__file__).with_name("loadgen")
        subprocess.run(["go", "build", "-o", folder / "loadgen", "."], cwd=source, check=True)
        messages = as_messages(generate("profile", 1000), 1)
        framed = (struct.pack("<I", len(message)) + message for message in messages)
        (folder / "messages").write_bytes(b"".join(framed))
        servers = [cleanup.enter_context(started(name)) for name in SERVERS]
        rounds = [
            [microseconds_per_request(folder, *server) for server in servers] for _ in range(ROUNDS)
        ]
    for name, times in zip(SERVERS, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {median(times):.1f} µs of CPU time a request")
    ratios = [theirs / ours for ours, theirs in rounds]
    print(f"uvicorn takes {median(ratios):.2f} times as long ({min(ratios):.2f}-{max(ratios):.2f})")


if __name__ == "__main__":
    if sys.argv[1:]:
        wiring = Wiring(Settings(http_port=int(sys.argv[2]), workers=1), [], -1, -1)
        uvloop.run(SERVERS[sys.argv[1]](CoreWithoutModels(0, wiring, Secrets())))
    else:
        main()
