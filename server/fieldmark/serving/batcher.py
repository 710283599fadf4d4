"""One queue for every caller, drained in batches.

A worker forms its batch at the moment it becomes free. So batches grow with load, a lone
request leaves at once, and there is no timer.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

from fieldmark.inference.engine import Engine, Outcome
from fieldmark.inference.model import Model
from fieldmark.inference.workload import BATCH_COST, split_by_cost
from fieldmark.serving.metrics import Metrics
from fieldmark_client.v1.classifier_pb2 import Account, Result

Reply = asyncio.Future[list[Result]]


@dataclass
class Entry:
    """Part of one request. It carries its own reply, so a caller who leaves harms no other."""

    accounts: list[Account]
    models: tuple[Model, ...]
    cost: int
    reply: Reply
    queued_at: float = field(default_factory=time.perf_counter)


class Queue:
    """Entries wait in one line per choice of models, since a batch runs one choice."""

    def __init__(self) -> None:
        self._lines: dict[tuple[Model, ...], deque[Entry]] = {}
        self.depth = 0

    def __bool__(self) -> bool:
        return bool(self._lines)

    def append(self, entry: Entry) -> None:
        self._lines.setdefault(entry.models, deque()).append(entry)
        self.depth += len(entry.accounts)

    def take_batch(self) -> list[Entry]:
        """As much as fits from the line that has waited longest, less any cancelled entries."""
        models = min(self._lines, key=lambda models: self._lines[models][0].queued_at)
        line = self._lines[models]
        batch: list[Entry] = []
        cost = 0
        while line and (not batch or cost + line[0].cost <= BATCH_COST):
            entry = line.popleft()
            self.depth -= len(entry.accounts)
            if not entry.reply.cancelled():
                batch.append(entry)
                cost += entry.cost
        if not line:
            del self._lines[models]
        return batch


class Batcher:
    def __init__(self, engine: Engine, metrics: Metrics, workers: int) -> None:
        self._engine = engine
        self._metrics = metrics
        self._queue = Queue()
        self._has_work = asyncio.Event()
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="worker")
        self._workers = [asyncio.create_task(self._work()) for _ in range(workers)]
        metrics.queue_depth.set_function(lambda: self._queue.depth)

    def submit(self, accounts: Iterable[Account], models: tuple[Model, ...]) -> list[Reply]:
        """Queue the accounts. The replies hold their results in order; cancel them to withdraw."""
        replies = []
        for part, cost in split_by_cost(accounts):
            replies.append(asyncio.get_running_loop().create_future())
            self._queue.append(Entry(part, models, cost, replies[-1]))
            self._has_work.set()
        return replies

    async def close(self) -> None:
        for worker in self._workers:
            worker.cancel()
        await asyncio.wait(self._workers)
        self._pool.shutdown()

    async def _work(self) -> None:
        while True:
            while not self._queue:
                self._has_work.clear()
                await self._has_work.wait()
            await self._run(self._queue.take_batch())

    async def _run(self, batch: list[Entry]) -> None:
        if not batch:
            return
        self._metrics.queue_seconds.observe(time.perf_counter() - batch[0].queued_at)
        accounts = [account for entry in batch for account in entry.accounts]
        outcome = await asyncio.get_running_loop().run_in_executor(
            self._pool, self._engine.classify, accounts, batch[0].models
        )
        self._record(outcome, batch[0].models)
        results = iter(outcome.results)
        for entry in batch:
            own = list(islice(results, len(entry.accounts)))
            if not entry.reply.cancelled():
                entry.reply.set_result(own)

    def _record(self, outcome: Outcome, models: tuple[Model, ...]) -> None:
        metrics, results = self._metrics, outcome.results
        metrics.batch_size.observe(len(results))
        metrics.featurise_seconds.observe(outcome.featurise_seconds)
        metrics.inference_seconds.observe(outcome.inference_seconds)
        if failed := sum(result.HasField("error") for result in results):
            metrics.errors.labels("internal").inc(failed)
        if set_aside := sum(len(result.warnings) for result in results):
            metrics.errors.labels("unreadable_avatar").inc(set_aside)
        for model in models:
            metrics.accounts.labels(model.name).inc(len(results) - failed)
