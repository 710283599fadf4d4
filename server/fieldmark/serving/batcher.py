"""One queue for every caller, drained in batches.

A batch is formed at the moment that a worker is free for it. So batches grow with load, a lone
request leaves at once, and there is no timer.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from grpc import StatusCode

from fieldmark.serving.metrics import Metrics
from fieldmark.serving.pool import Pool, WorkerDied
from fieldmark.serving.queue import Batch, Caller, Entry, Queue
from fieldmark.serving.reports import Report, ServedModel
from fieldmark_client.messages import error_of
from fieldmark_client.v1.classifier_pb2 import Account, ClassifyRequest, ClassifyResponse, Result


class Batcher:
    def __init__(
        self, pool: Pool, models: Mapping[str, ServedModel], metrics: Metrics, workers: int
    ) -> None:
        self.models = models
        self.queue = Queue(workers)
        self._pool = pool
        self._metrics = metrics
        self._running: set[asyncio.Task[None]] = set()
        self._quarantine = asyncio.Lock()

    def submit(self, entries: Iterable[Entry], models: tuple[str, ...], caller: Caller) -> None:
        for entry in entries:
            self.queue.append(entry, models, caller)
        self._start_batches()

    async def drained(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    def close(self) -> None:
        for task in self._running:
            task.cancel()
        self._pool.close()

    def _start_batches(self) -> None:
        while batch := self.queue.take_batch():
            task = asyncio.create_task(self._run(batch))
            self._running.add(task)
            task.add_done_callback(self._running.discard)

    async def _run(self, batch: Batch) -> None:
        models = batch.lane.models
        waited = time.perf_counter() - min(entry.queued_at for entry in batch.entries)
        entries = [entry for entry in batch.entries if not entry.reply.cancelled()]
        requests = b"".join([entry.request for entry in entries])
        counts = [entry.accounts for entry in entries]
        try:
            report = await self._pool.call(requests, counts, models)
        except WorkerDied:
            report = await self._recover(requests, counts, models)
        self.queue.finish(batch)
        self._start_batches()
        self._metrics.record_batch(sum(counts), waited, report, models)
        for entry, response in zip(entries, report.responses, strict=True):
            if not entry.reply.cancelled():
                entry.reply.set_result(response)

    async def _recover(
        self, requests: bytes, counts: Sequence[int], models: tuple[str, ...]
    ) -> Report:
        """Run a batch again after its worker died, and fail only an account that kills workers.

        Suspect batches run one at a time, so that none is blamed for another's crash.
        """
        troubles: Counter[str] = Counter()

        async def narrow(accounts: Sequence[Account]) -> list[bytes]:
            request = ClassifyRequest(accounts=accounts).SerializeToString()
            with suppress(WorkerDied):
                report: Report = await self._pool.call(request, [1] * len(accounts), models)
                troubles.update(report.troubles)
                return report.responses
            if half := len(accounts) // 2:
                return await narrow(accounts[:half]) + await narrow(accounts[half:])
            troubles["internal"] += 1
            error = error_of(StatusCode.INTERNAL, "this account made a worker process stop")
            failure = Result(id=accounts[0].id, error=error)
            return [ClassifyResponse(results=[failure]).SerializeToString()]

        async with self._quarantine:
            accounts = ClassifyRequest.FromString(requests).accounts
            answers = iter(await narrow(accounts) if accounts else ())
        return Report([b"".join(islice(answers, count)) for count in counts], troubles)
