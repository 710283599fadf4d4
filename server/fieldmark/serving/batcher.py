"""One queue for every caller, drained in batches.

A batch is formed at the moment that a worker is free for it. So batches grow with load, a lone
request leaves at once, and there is no timer.
"""

import asyncio
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from fieldmark.inference.engine import Engine, Outcome
from fieldmark.inference.model import Model
from fieldmark.inference.workload import split_by_cost
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.queue import Batch, Entry, Queue, Reply
from fieldmark_client.v1.classifier_pb2 import Account


class Batcher:
    def __init__(self, engine: Engine, metrics: Metrics, workers: int) -> None:
        self._engine = engine
        self._metrics = metrics
        self._queue = Queue(workers)
        self._loop = asyncio.get_running_loop()
        # A set of threads for heavy batches, and one for light.
        self._pool = ThreadPoolExecutor(2 * workers, thread_name_prefix="worker")
        metrics.queue_depth.set_function(lambda: self._queue.depth)

    def submit(self, accounts: Iterable[Account], models: tuple[Model, ...]) -> list[Reply]:
        """Queue the accounts. The replies hold their results in order; cancel them to withdraw."""
        replies = []
        for part, cost in split_by_cost(accounts):
            replies.append(self._loop.create_future())
            self._queue.append(Entry(part, cost, replies[-1]), models)
        self._start_batches()
        return replies

    def close(self) -> None:
        self._pool.shutdown()

    def _start_batches(self) -> None:
        while batch := self._queue.take_batch():
            self._pool.submit(self._run, batch)

    def _run(self, batch: Batch) -> None:
        waited = time.perf_counter() - batch.entries[0].queued_at
        accounts = [account for entry in batch.entries for account in entry.accounts]
        outcome = self._engine.classify(accounts, batch.lane.models)
        self._metrics.record_batch(waited, outcome, batch.lane.models)
        self._loop.call_soon_threadsafe(self._deliver, batch, outcome)

    def _deliver(self, batch: Batch, outcome: Outcome) -> None:
        self._queue.finish(batch)
        self._start_batches()
        results = iter(outcome.serialised)
        for entry in batch.entries:
            own = list(islice(results, len(entry.accounts)))
            if not entry.reply.cancelled():
                entry.reply.set_result(own)
