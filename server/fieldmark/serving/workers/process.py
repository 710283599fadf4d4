"""One worker process, as the front process sees it, and its watchdog."""

import asyncio
import math
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import psutil

from fieldmark.errors import FieldmarkError
from fieldmark.serving.errors import WorkerLost
from fieldmark.serving.workers.link import Link

STALL_SECONDS = 5  # With no CPU time used, while it has a call or is stopped.
ABANDONED_SECONDS = 1  # For a call whose caller has left to end by itself, which saves a restart.
# Cores are filled by workers. BLAS's own threads would only spin beside them.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# A terminal or systemd signals every process, and the server needs its workers to finish.
BLOCKED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class WorkerSpec(NamedTuple):
    loader: str  # "module:function", which returns a description and the handler to call.
    arguments: tuple[Any, ...] = ()
    log_format: str = "text"
    call_seconds: float = math.inf  # A call that takes longer has hung.
    idle_seconds: float = math.inf  # Then the process ends, which frees its memory.


class Worker:
    def __init__(self, spec: WorkerSpec, threads: int, on_free: Callable[[], None]) -> None:
        self.idle_links: list[Link] = []  # One for each thread that is free.
        self._spec, self._on_free = spec, on_free
        self._links: list[Link] = []
        # The watchdog counts its own ticks, so that a suspended machine is not taken for a hang.
        self._now = self._last_used = 0
        self._deadlines: dict[Link, float] = {}
        self._sockets, theirs = zip(*(socket.socketpair() for _ in range(threads + 1)), strict=True)
        numbers = [end.fileno() for end in theirs]
        command = [sys.executable, "-P", "-m", f"{__package__}.main", *map(str, numbers)]
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, BLOCKED_SIGNALS)  # The child inherits it.
        try:  # Not asyncio's subprocess: under uvloop that forks, which gRPC does not allow.
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=numbers, env=ONE_THREAD | os.environ
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            for end in theirs:
                end.close()

    async def load(self) -> Any:
        """Returns the worker's description of what it loaded."""
        connect = asyncio.get_running_loop().create_unix_connection
        for end in self._sockets:
            self._links.append((await connect(lambda: Link(self._on_reply), sock=end))[1])
        description = await self._links[0].exchange(self._spec[:3])
        if isinstance(description, FieldmarkError):
            raise description
        self.idle_links, self._last_used = self._links[1:], self._now
        return description

    async def call(self, *arguments: object) -> Any:
        link = self.idle_links.pop()
        self._deadlines[link] = self._now + self._spec.call_seconds
        try:
            return await link.exchange(arguments)
        except asyncio.CancelledError:
            if link.is_abandoned:
                self._deadlines[link] = self._now + ABANDONED_SECONDS
            raise
        except WorkerLost:
            self.idle_links = []
            raise

    async def exited(self) -> None:
        await self._links[0].closed.wait()

    async def watch(self) -> str | None:
        """Returns when the process should be killed: with its fault, if it has one."""
        process, cpu_seconds, stalled = psutil.Process(self.process.pid), 0.0, 0
        while True:
            await asyncio.sleep(1)
            self._now += 1
            before, cpu_seconds = cpu_seconds, sum(process.cpu_times()[:2])
            is_blocked = self._deadlines or process.status() == psutil.STATUS_STOPPED
            stalled = stalled + 1 if is_blocked and cpu_seconds == before else 0
            if stalled >= STALL_SECONDS:
                return f"made no progress for {stalled} s"
            for link, deadline in self._deadlines.items():
                if self._now > deadline:
                    return None if link.is_abandoned else "took too long over one call"
            if self.idle_links and self._now > self._last_used + self._spec.idle_seconds:
                return None

    def kill(self) -> None:
        """Its calls raise `WorkerLost`."""
        self.idle_links = []
        self.process.kill()
        for link in self._links:
            link.transport.abort()

    def _on_reply(self, link: Link) -> None:
        if self._deadlines.pop(link, None) is not None:  # The first link has no calls.
            self._last_used = self._now
            self.idle_links.append(link)
            self._on_free()
