"""Worker processes, each replaced if it dies."""

import asyncio
import logging
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fieldmark.errors import FieldmarkError
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.worker import LENGTH, Trade, frame

RESTART_WAITS = (0, 1, 5)  # Seconds before each try.
# Cores are filled by workers. BLAS's own threads would only spin beside them.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

logger = logging.getLogger(__name__)


class WorkerDied(FieldmarkError):
    def __init__(self) -> None:
        super().__init__("a worker process stopped")


class Link(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def exchange(self, value: object) -> Any:
        if self.writer.is_closing():
            raise WorkerDied
        try:
            self.writer.write(frame(value))
            (length,) = LENGTH.unpack(await self.reader.readexactly(LENGTH.size))
            return pickle.loads(await self.reader.readexactly(length))
        except (EOFError, OSError):
            raise WorkerDied from None


class Worker:
    def __init__(self) -> None:
        self.idle: list[Link] = []
        self._links: list[Link] = []

    async def start(self, trade: Trade, threads: int) -> Any:
        """Returns the worker's description of what it loaded."""
        ours, theirs = zip(*(socket.socketpair() for _ in range(threads + 1)), strict=True)
        numbers = [end.fileno() for end in theirs]
        # Not asyncio's subprocess: under uvloop that forks, which gRPC does not allow.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fieldmark.serving.worker", *map(str, numbers)],
            stdin=subprocess.DEVNULL,
            pass_fds=numbers,
            env=ONE_THREAD | dict(os.environ),
        )
        for end in theirs:
            end.close()
        for end in ours:
            self._links.append(Link(*await asyncio.open_unix_connection(sock=end, limit=2**20)))
        description = await self._links[0].exchange(trade)
        if isinstance(description, FieldmarkError):
            raise description
        self.idle = self._links[1:]
        return description

    async def ended(self) -> None:
        await self._links[0].reader.read()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.idle = []
        for link in self._links:
            link.writer.close()


class Pool:
    """`threads` has each process's number of threads. `on_lost` hears if one cannot be replaced."""

    def __init__(
        self, trade: Trade, threads: Sequence[int], metrics: Metrics, on_lost: Callable[[], None]
    ) -> None:
        self._trade = trade
        self._threads = threads
        self._metrics = metrics
        self._on_lost = on_lost
        self._workers: list[Worker] = []
        self._keepers: list[asyncio.Task[None]] = []
        self._freed = asyncio.Event()
        self._closed = False

    async def start(self) -> Any:
        """Returns the workers' description of what they loaded, once all are warm."""
        try:
            async with asyncio.TaskGroup() as group:
                starts = [group.create_task(self._add(threads)) for threads in self._threads]
        except BaseException as error:
            self.close()
            raise error.exceptions[0] if isinstance(error, ExceptionGroup) else error from None
        for start, threads in zip(starts, self._threads, strict=True):
            self._keepers.append(asyncio.create_task(self._keep(start.result()[0], threads)))
        return starts[0].result()[1]

    async def call(self, *arguments: object) -> Any:
        """Run on the least busy worker. Do not cancel it: the answer must be read."""
        while not any(worker.idle for worker in self._workers):
            if self._closed:
                raise WorkerDied
            self._freed.clear()
            await self._freed.wait()
        worker = max(self._workers, key=lambda worker: len(worker.idle))
        link = worker.idle.pop()
        try:
            answer = await link.exchange(arguments)
        except WorkerDied:
            worker.idle = []
            raise
        worker.idle.append(link)
        self._freed.set()
        return answer

    def close(self) -> None:
        self._closed = True
        self._freed.set()
        for keeper in self._keepers:
            keeper.cancel()
        for worker in self._workers.copy():
            self._remove(worker)

    async def _add(self, threads: int) -> tuple[Worker, Any]:
        worker = Worker()
        try:
            description = await worker.start(self._trade, threads)
        except (FieldmarkError, asyncio.CancelledError):
            worker.stop()
            raise
        self._workers.append(worker)
        self._metrics.worker_ids.add(worker.process.pid)
        self._freed.set()
        return worker, description

    def _remove(self, worker: Worker) -> None:
        self._workers.remove(worker)
        self._metrics.worker_ids.discard(worker.process.pid)
        worker.stop()

    async def _keep(self, worker: Worker, threads: int) -> None:
        while True:
            await worker.ended()
            self._remove(worker)
            self._metrics.worker_deaths.inc()
            logger.error("a worker ended with status %d; replacing it", worker.process.returncode)
            for wait in RESTART_WAITS:
                await asyncio.sleep(wait)
                try:
                    worker, _ = await self._add(threads)
                    break
                except (FieldmarkError, OSError) as error:
                    logger.error("could not replace it: %s", error)
            else:
                self._on_lost()
                return
