"""Closed-loop and open-loop load, and the search for the highest rate under a latency bound."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from random import Random

import numpy as np

from fieldmark.loadtest.target import Send
from fieldmark_client.v1.classifier_pb2 import ClassifyResponse

GRACE_SECONDS = 10  # After a run's end. What is still unanswered then counts as an error.
MAX_IN_FLIGHT = 20_000  # Messages. Further ones are not sent, and count as errors.
MAX_GENERATOR_CORES = 0.85
TIMER_RESOLUTION = 0.002  # Seconds. The event loop cannot wake more exactly.
SEARCH_STEPS = 6


@dataclass(frozen=True)
class Measurement:
    """Rates are accounts per second. Latencies are per message, in milliseconds."""

    offered_rate: float | None  # None for a closed loop.
    rate: float
    accounts: int
    errors: int
    p50: float | None
    p95: float | None
    p99: float | None
    generator_cores: float
    generator_limited: bool

    def keeps_up(self, p99_bound: float) -> bool:
        return not self.errors and self.p99 is not None and self.p99 <= p99_bound


class Run:
    """One measurement in progress. Every message holds `size` accounts."""

    def __init__(self, send: Send, messages: Sequence[bytes], size: int) -> None:
        self._send = send
        self._messages = cycle(messages)
        self._size = size
        self._sent = self._answered = 0
        self._latencies: list[float] = []
        self._started, self._started_cpu = time.perf_counter(), time.process_time()

    async def closed_loop(self, in_flight: int, seconds: float) -> Measurement:
        """Each of `in_flight` callers sends again as soon as it is answered."""

        async def caller() -> None:
            while (now := time.perf_counter()) < self._started + seconds:
                self._sent += self._size
                if not await self._exchange(now):
                    await asyncio.sleep(0.01)  # A dead server fails at once; do not spin on it.

        callers = [asyncio.create_task(caller()) for _ in range(in_flight)]
        await finish(callers, seconds + GRACE_SECONDS)
        return self._measurement(None, [0])

    async def open_loop(self, rate: float, seconds: float, seed: int = 0) -> Measurement:
        """Poisson arrivals. Latency counts from the planned time, to avoid coordinated omission."""
        random = Random(seed)
        in_flight: set[asyncio.Task[bool]] = set()
        lags: list[float] = []
        planned = self._started
        while planned < self._started + seconds:
            if (wait := planned - time.perf_counter()) > 0 or len(lags) % 16 == 0:
                await asyncio.sleep(wait)
            lags.append(time.perf_counter() - planned)
            self._sent += self._size
            if len(in_flight) < MAX_IN_FLIGHT:
                task = asyncio.create_task(self._exchange(planned))
                in_flight.add(task)
                task.add_done_callback(in_flight.discard)
            planned += random.expovariate(rate / self._size)
            if time.perf_counter() > self._started + seconds + GRACE_SECONDS:
                break
        await asyncio.sleep(self._started + seconds - time.perf_counter())
        await finish(in_flight, GRACE_SECONDS)
        return self._measurement(rate, lags)

    async def _exchange(self, since: float) -> bool:
        try:
            response = await self._send(next(self._messages))
        except Exception:  # Whatever the transport raises, these accounts went unanswered.
            return False
        self._latencies.append(time.perf_counter() - since)
        results = ClassifyResponse.FromString(response).results
        self._answered += sum(not result.HasField("error") for result in results)
        return True

    def _measurement(self, offered_rate: float | None, lags: Sequence[float]) -> Measurement:
        elapsed = time.perf_counter() - self._started
        cores = (time.process_time() - self._started_cpu) / elapsed
        p50 = p95 = p99 = None
        late = False
        if self._latencies:
            p50, p95, p99 = (1e3 * np.percentile(self._latencies, [50, 95, 99])).tolist()
            late = bool(np.percentile(lags, 99) > max(p99 / 1e3 / 2, 2 * TIMER_RESOLUTION))
        return Measurement(
            offered_rate=offered_rate,
            rate=self._answered / elapsed,
            accounts=self._answered,
            errors=self._sent - self._answered,
            p50=p50,
            p95=p95,
            p99=p99,
            generator_cores=cores,
            generator_limited=late or cores > MAX_GENERATOR_CORES,
        )


async def finish(tasks: Iterable[asyncio.Task[object]], seconds: float) -> None:
    if waiting := set(tasks):
        _, late = await asyncio.wait(waiting, timeout=seconds)
        for task in late:
            task.cancel()


async def search(
    measure: Callable[[float], Awaitable[Measurement]], peak: float, p99_bound: float
) -> list[Measurement]:
    """Bisect for the highest rate that keeps p99 under the bound, as MLPerf's server scenario."""
    low, high = 0.0, 1.2 * peak
    tried = []
    for _ in range(SEARCH_STEPS):
        rate = (low + high) / 2
        tried.append(await measure(rate))
        low, high = (rate, high) if tried[-1].keeps_up(p99_bound) else (low, rate)
    return tried
