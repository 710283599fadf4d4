"""One child process, as the supervisor sees it, and its watchdog."""

import asyncio
import logging
import math
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

from fieldmark.common.errors import FieldmarkError
from fieldmark.serving.errors import WorkerLost
from fieldmark.serving.workers.links import Link
from fieldmark.serving.workers.protocol import Heartbeat

STALL_SECONDS = 5  # With no progress, while it has a call or does not answer.
PROGRESS_SECONDS = 0.015  # Of CPU time. Heartbeats alone can add one tick of 0.01.
ABANDONED_SECONDS = 1  # For a call whose caller has left to end by itself, which saves a restart.
# Cores are filled by workers. Libraries' own threads would only spin beside them.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "0"}
# A terminal or systemd signals every process, and the server needs its children to finish.
BLOCKED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

logger = logging.getLogger(__name__)


class ProcessSpec(NamedTuple):
    kind: str  # For the log, and for `ps`.
    module: str  # It is run with the descriptor of a socket to the supervisor.
    setup: Callable[[], Awaitable[object]]  # Gives the first message, once the process has begun.
    descriptors: Sequence[int] = ()  # Those that it inherits.
    call_seconds: float = math.inf  # A call or a heartbeat that takes longer has hung.


class Child:
    description: Any = None  # What it said that it loaded.
    link: Link | None = None  # From when its setup is sent.
    heartbeat = Heartbeat()
    is_loaded = has_died = False
    # The watchdog counts its own ticks, so that a suspended machine is not taken for a hang.
    _now = _last_heard = 0

    def __init__(self, spec: ProcessSpec) -> None:
        self._spec = spec
        self._process, self._socket = spawn(spec.module, spec.kind, spec.descriptors)

    async def run(self, on_loaded: Callable[[], None]) -> None:
        """Set the process up, and watch it until it ends. Raises if it could not load."""
        kind, link, fault = self._spec.kind, None, None
        try:
            link = await Link.over(self._socket)
            fault = await first_of(self._follow(link, on_loaded), self._next_fault())
        finally:
            self._process.kill()  # Before its link closes, on which it exits as if all were well.
            if link:
                link.transport.abort()
            status = await asyncio.to_thread(self._process.wait)
            if fault and status:
                self.has_died = True
                logger.error("%s %d %s (status %d)", kind, self._process.pid, fault, status)
        if not self.is_loaded:
            raise WorkerLost(f"a {kind} process {fault} as it loaded")

    def ask(self, message: object = None) -> asyncio.Future[Heartbeat]:
        """Send a message, and keep the heartbeat that answers it."""

        def keep(reply: asyncio.Future[Heartbeat]) -> None:
            if not reply.cancelled() and not reply.exception():
                self.heartbeat, self._last_heard = reply.result(), self._now

        assert self.link
        reply = self.link.send(message)
        reply.add_done_callback(keep)
        return reply

    async def _follow(self, link: Link, on_loaded: Callable[[], None]) -> str:
        """Send the setup, and ask for a heartbeat every second until the process is lost."""
        setup = await self._spec.setup()
        self.link = link
        with suppress(WorkerLost):
            self.description = await link.send(setup)
            if isinstance(self.description, FieldmarkError):
                raise self.description
            self.is_loaded, self._last_heard = True, self._now
            on_loaded()
            while True:
                await first_of(link.closed.wait(), asyncio.sleep(1))
                await self.ask()
        return "died"

    async def _next_fault(self) -> str | None:
        """Wait until the process hangs, and say how. None if only its call was abandoned."""
        process, progress, stalled = psutil.Process(self._process.pid), 0.0, 0
        started: dict[int, int] = {}  # When each running call was first seen.
        left: dict[int, int] = {}  # When each was first seen to be abandoned.
        while True:
            await asyncio.sleep(1)
            self._now = now = self._now + 1
            started = {serial: started.get(serial, now) for serial in self.heartbeat.calls}
            left = {serial: left.get(serial, now) for serial in self.heartbeat.abandoned}
            silence = now - self._last_heard if self.is_loaded else 0
            is_blocked = started or silence > 2 or process.status() == psutil.STATUS_STOPPED
            cpu_seconds = sum(process.cpu_times()[:2])
            if is_blocked and cpu_seconds < progress + PROGRESS_SECONDS:
                stalled += 1
            else:
                progress, stalled = cpu_seconds, 0
            if stalled >= STALL_SECONDS:
                return f"made no progress for {stalled} s"
            if max(silence, now - min(started.values(), default=now)) > self._spec.call_seconds:
                return "took too long over one call"
            if now - min(left.values(), default=now) >= ABANDONED_SECONDS:
                return None


def spawn(
    module: str, kind: str, descriptors: Sequence[int] = ()
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """Run a module in a new interpreter, since gRPC does not allow a fork. Gives a socket to it."""
    own, theirs = socket.socketpair()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, BLOCKED_SIGNALS)  # The child inherits it.
    try:  # Not asyncio's subprocess, which forks under uvloop.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno()), kind],
            stdin=subprocess.DEVNULL,
            pass_fds=(theirs.fileno(), *descriptors),
            env=ONE_THREAD | os.environ,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        theirs.close()
    return process, own


async def first_of(*coroutines: Coroutine[Any, Any, Any]) -> Any:
    """Run the coroutines until one ends, cancel the others, and return its outcome."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
