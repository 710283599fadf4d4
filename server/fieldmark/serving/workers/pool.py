"""Runs calls on worker processes, and replaces any that dies or hangs.

Shared workers are always up, and their threads run several calls at once. Isolated workers start
on demand and run one call each, so a call that is slow, crashes or is abandoned harms no other.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import Any, Literal

from fieldmark.errors import FieldmarkError
from fieldmark.serving.errors import WorkerLost
from fieldmark.serving.tasks import first_of
from fieldmark.serving.workers.process import Worker, WorkerSpec

START_WAITS = (0, 1, 5)  # Seconds before each try to start a process.

Supervisor = asyncio.Task[str | None]  # There is one for each process.
PoolEvent = Literal["started", "died", "failed"]  # "failed": a shared worker cannot be replaced.

logger = logging.getLogger(__name__)


class WorkerPool:
    description: Any = None  # What the workers said that they loaded.

    def __init__(
        self,
        shared: WorkerSpec,
        isolated: WorkerSpec,
        max_isolated: int,
        on_event: Callable[[PoolEvent], None],
    ) -> None:
        self._specs = {False: shared, True: isolated}
        self._max_isolated, self._on_event = max_isolated, on_event
        self._workers: dict[Worker, bool] = {}  # Those that are loaded, and if each is isolated.
        self._supervisors: dict[Supervisor, bool] = {}  # Likewise.
        self._changed = asyncio.Event()
        self._has_started = False

    @property
    def is_ready(self) -> bool:
        return False in self._workers.values()

    def set_arguments(self, *arguments: object) -> None:
        """For the loader of every process that starts from now on."""
        self._specs = {
            kind: spec._replace(arguments=arguments) for kind, spec in self._specs.items()
        }

    async def start(self, threads: Sequence[int]) -> None:
        """Add a shared worker for each number of threads. Returns once all have loaded."""
        for count in threads:
            self._add_supervisor(count, False)
        supervisors, self._has_started = list(self._supervisors), False
        while len(self._workers) < len(supervisors):
            await self._next_change()
            if failed := [supervisor for supervisor in supervisors if supervisor.done()]:
                raise FieldmarkError(failed[0].result())
        self._has_started = True

    async def run(self, option: Any, payloads: list[bytes], isolated: bool) -> Any:
        """Call the handler on the least busy worker. Raises `WorkerLost`."""
        supervisor = None
        while True:
            workers = [worker for worker, kind in self._workers.items() if kind == isolated]
            if any(worker.idle_links for worker in workers):
                worker = max(workers, key=lambda worker: len(worker.idle_links))
                return await worker.call(option, payloads)
            if supervisor and supervisor.done() and (error := supervisor.result()):
                raise WorkerLost(f"no worker process could be started: {error}")
            can_add = isolated and sum(self._supervisors.values()) < self._max_isolated
            if can_add and supervisor not in self._supervisors:
                supervisor = self._add_supervisor(1, True)
            await self._next_change()

    async def close(self) -> None:
        for supervisor in self._supervisors:
            supervisor.cancel()
        await asyncio.gather(*self._supervisors, return_exceptions=True)

    async def _next_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _add_supervisor(self, threads: int, is_isolated: bool) -> Supervisor:
        supervisor = asyncio.create_task(self._supervise(threads, is_isolated))
        self._supervisors[supervisor] = is_isolated
        supervisor.add_done_callback(self._supervisors.pop)
        supervisor.add_done_callback(lambda _: self._changed.set())
        return supervisor

    async def _supervise(self, threads: int, is_isolated: bool) -> str | None:
        """Run a process, and if it is shared, its replacements. Returns why none would start."""
        failures = 0
        while True:
            await asyncio.sleep(START_WAITS[failures])
            try:
                await self._run_process(threads, is_isolated)
            except (FieldmarkError, OSError) as error:
                if not self._has_started and not isinstance(error, WorkerLost):
                    return str(error)  # Such as a broken model: another try would be no different.
                logger.error("could not start a worker: %s", error)
                if (failures := failures + 1) == len(START_WAITS):
                    if self._has_started and not is_isolated:
                        self._on_event("failed")
                    return str(error)
            else:
                if is_isolated:
                    return None
                failures = 0

    async def _run_process(self, threads: int, is_isolated: bool) -> None:
        """From a process's start to its end. Raises if it ends before it has loaded."""
        worker = Worker(self._specs[is_isolated], threads, on_free=self._changed.set)

        async def serve() -> str:
            self.description = await worker.load()
            self._workers[worker] = is_isolated
            self._changed.set()
            self._on_event("started")
            await worker.exited()
            return "died"

        try:
            fault = await first_of(serve(), worker.watch())
        finally:
            has_loaded = self._workers.pop(worker, None) is not None
            worker.kill()
            status = await asyncio.to_thread(worker.process.wait)
        if not has_loaded:
            raise WorkerLost(f"it {fault}")
        if fault:
            logger.error("worker %d %s (status %d)", worker.process.pid, fault, status)
            self._on_event("died")
