"""Start a server on loopback, and count what its whole process tree spends."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

import psutil

from fieldmark.serving.loadtest.accounts import as_messages, generate
from fieldmark.serving.loadtest.grpc import Send, connect

START_SECONDS = 90
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
FIELDMARK_SERVE = [sys.executable, "-m", "fieldmark", "serve", "--device=cpu", "--metrics-port=0"]

Connect = Callable[[str], AbstractAsyncContextManager[Send]]


class DidNotStart(Exception):
    pass


@dataclass(frozen=True)
class Server:
    name: str
    command: Sequence[str]  # "{port}" is filled in.
    connect: Connect = connect
    environment: Mapping[str, str] = field(default_factory=dict)
    workers: int | None = None
    connect_callers: Connect | None = None  # For callers with an account each, if that differs.
    first_message: bytes | None = None  # To see if it has started. By default a profile.

    @property
    def title(self) -> str:
        return f"{self.name} x{self.workers}" if self.workers else self.name


def fieldmark_server(*prefix: str) -> Server:
    return Server("Fieldmark", [*prefix, *FIELDMARK_SERVE, "--port", "{port}"])


@dataclass(frozen=True)
class Running:
    server: Server
    address: str
    process: psutil.Process

    def connect(self) -> AbstractAsyncContextManager[Send]:
        return self.server.connect(self.address)

    def cpu_seconds(self) -> float:
        """With that of any process that has ended."""
        return sum(sum(times[:4]) for times in self._cpu_times().values())

    def cpu_seconds_by_process(self) -> dict[int, float]:
        return {pid: sum(times[:2]) for pid, times in self._cpu_times().items()}

    def _cpu_times(self) -> dict[int, Sequence[float]]:
        """Each process's user and system time, then those of its ended children."""
        times: dict[int, Sequence[float]] = {}
        for process in self.tree():
            with suppress(psutil.NoSuchProcess):
                times[process.pid] = process.cpu_times()
        return times

    def memory(self) -> int:
        total = 0
        for process in self.tree():
            with suppress(psutil.NoSuchProcess):  # A worker may end meanwhile.
                total += process.memory_info().rss
        return total

    def tree(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    async def until_idle(self) -> None:
        """Let it finish any backlog, which would otherwise be charged to the next run."""
        for _ in range(200):
            before = self.cpu_seconds()
            await asyncio.sleep(0.2)
            if self.cpu_seconds() - before < 0.05:
                return


@asynccontextmanager
async def started(server: Server, port: int | None = None) -> AsyncIterator[Running]:
    port = port or free_port()
    command = [part.format(port=port) for part in server.command]
    environment = {**os.environ, **ONE_THREAD, **server.environment, "PEER_PORT": str(port)}
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, env=environment, cwd=folder, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):
        running = Running(server, f"127.0.0.1:{port}", psutil.Process(process.pid))
        try:
            deadline = time.monotonic() + START_SECONDS
            while not await answers(running):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise DidNotStart(f"{server.title}:\n{log.read()[-3000:]}")
                await asyncio.sleep(0.2)
            await running.until_idle()
            yield running
        finally:
            with suppress(psutil.NoSuchProcess):
                tree = running.tree()
                process.send_signal(signal.SIGINT)
                for straggler in psutil.wait_procs(tree, timeout=3)[1]:
                    straggler.kill()


@contextmanager
def pinned(cores: Iterable[int]) -> Iterator[None]:
    """Processes that start meanwhile run on these cores, and so do their children."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


async def answers(running: Running) -> bool:
    try:
        async with asyncio.timeout(30), running.connect() as send:
            return bool(await send(running.server.first_message or FIRST_MESSAGE))
    except Exception:  # Each transport has its own way to say "not yet".
        return False


(FIRST_MESSAGE,) = as_messages(generate("profile", 1), 1)
