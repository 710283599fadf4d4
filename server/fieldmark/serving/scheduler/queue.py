"""Start-time fair queueing: which entries form the next batch. Costs are rough microseconds."""

import heapq
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

PARALLEL_COST = 2_500  # From this cost an item is worth a second core at once, as a picture is.


@dataclass(slots=True)
class Caller:
    """A stream, or one unary call."""

    is_stream: bool = False
    finish_times: dict["FairQueue", int] = field(default_factory=dict)  # Virtual, in cost.


@dataclass(slots=True, eq=False)
class Entry:
    """Some items of one request: at most a batch of them."""

    request: Any
    lane: str
    group: Hashable  # Its share of the bounds.
    positions: list[int] = field(default_factory=list)  # In the request.
    cost: int = 0
    size: int = 0  # Bytes.
    isolated_tries: int = 0
    queued_at: float | None = None  # None unless it is in a queue.


class FairQueue:
    """A caller with a backlog waits behind its own work, and a new one for about one batch."""

    def __init__(self, slots: int, batch_cost: int, max_entries: int | None = None) -> None:
        self.slots = slots
        self.depth = self.running = 0  # Items waiting, and batches not yet finished.
        self._batch_cost, self._max_entries = batch_cost, max_entries
        self._heaps: dict[Hashable, list[tuple[int, int, Entry]]] = {}
        self._arrivals = count()
        self._virtual_time = self._cost = 0

    def add(self, entry: Entry, key: Hashable, caller: Caller) -> None:
        """Only entries with the same `key` share a batch."""
        # Later than now, or a flood of new callers would stop the clock and starve the others.
        earliest = self._virtual_time + max(self._batch_cost, entry.cost)
        start = max(caller.finish_times.get(self, 0), earliest)
        caller.finish_times[self] = start + entry.cost
        heapq.heappush(self._heaps.setdefault(key, []), (start, next(self._arrivals), entry))
        entry.queued_at = time.perf_counter()
        self.depth += len(entry.positions)
        self._cost += entry.cost

    def remove(self, entry: Entry) -> None:
        """Its place in the heap is skipped when it comes up."""
        entry.queued_at = None
        self.depth -= len(entry.positions)
        self._cost -= entry.cost

    def take_batch(self) -> tuple[list[Entry], float] | None:
        """If a batch should start now: its entries, and the seconds that the oldest has waited."""
        while self._heaps and self._should_start():
            key, heap = min(self._heaps.items(), key=lambda pair: pair[1][0])
            batch: list[Entry] = []
            cost, oldest = 0, time.perf_counter()
            while heap and len(batch) != self._max_entries:
                start, _, entry = heap[0]
                if batch and cost + entry.cost > self._batch_cost:
                    break
                heapq.heappop(heap)
                if entry.queued_at is not None:
                    self._virtual_time = max(self._virtual_time, start)
                    cost, oldest = cost + entry.cost, min(oldest, entry.queued_at)
                    self.remove(entry)
                    batch.append(entry)
            if not heap:
                del self._heaps[key]
            if batch:
                self.running += 1
                return batch, time.perf_counter() - oldest
        return None

    def _should_start(self) -> bool:
        if not 0 < self.running < self.slots:
            return not self.running
        # A batch has a fixed cost, so a little work is done sooner by the worker about to be free.
        firsts = (heap[0][-1] for heap in self._heaps.values())
        return self._cost >= self._batch_cost // 2 or any(
            first.cost >= PARALLEL_COST * len(first.positions) for first in firsts
        )
