"""Start-time fair queueing: which entries form the next batch. Costs are rough microseconds."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Hashable
from heapq import heappop, heappush
from itertools import count
from time import perf_counter
from typing import Any, NamedTuple

from msgspec import Struct, field

from fieldmark.serving.scheduler.bounds import Group
from fieldmark.serving.scheduler.shared_counts import SharedCount, SharedCounts

SPREAD_COST = 2_000  # Several times a batch's fixed cost.


class BatchRule(NamedTuple):
    """How one lane forms its batches."""

    slots: int  # Batches at once, over all the fronts.
    max_cost: int
    max_items: int
    # A batch has a fixed cost, so less work than this is done sooner by a worker that is about to
    # be free than by a second one.
    parallel_cost: int
    parallel_item_cost: float = math.inf  # Unless its items cost this much each.
    # While fewer batches than this run, a worker process is idle, and `SPREAD_COST` is enough.
    processes: int = 1
    # If it is set, a batch takes only one slot's share of what waits, but at least this much.
    min_cost: int | None = None


class Caller(Struct):
    """A stream, or one unary call."""

    is_stream: bool = False
    finish_times: dict["Lane", int] = field(default_factory=dict)  # Virtual, in cost.
    open_entries: dict["Lane", int] = field(default_factory=dict)  # Of its unfinished requests.


class Entry(Struct, eq=False):
    """Some items of one request: at most a batch of them."""

    request: Any
    lane: "Lane"
    group: Group
    positions: list[int]  # In the request.
    cost: int
    size: int  # Bytes.
    isolated_tries: int = 0
    queued_at: float | None = None  # None unless it is in a queue.


class Lane:
    """A fair queue. A caller with a backlog waits for its own work, a new one for about a batch."""

    def __init__(self, name: str, rule: BatchRule, counts: SharedCounts) -> None:
        self.name, self.rule = name, rule
        # Streams wait for room and unary calls cannot, so they do not compete for it.
        self.streams, self.unary_calls = Group(counts), Group(counts)
        self.running = counts.new()  # Batches not yet finished.
        self.depth = self.entries = 0  # Items and entries waiting.
        self._callers = counts.new()  # Those with a request open here.
        self.expected_entries = 0  # While it gathers, a small batch does not start with fewer.
        self.gather_timer: asyncio.TimerHandle | None = None
        self.is_resting = False  # Between batches, if its share is less than one slot.
        self._heaps: dict[Hashable, list[tuple[int, int, Entry]]] = defaultdict(list)
        self._arrivals = count()
        self._virtual_time = self._cost = 0

    def count_open(self, caller: Caller, change: int) -> None:
        """Add one to the caller's open entries, or take one away."""
        before = caller.open_entries.get(self, 0)
        caller.open_entries[self] = before + change
        if not (before and before + change):
            self._callers.add(change)

    def add(self, entry: Entry, key: Hashable, caller: Caller) -> None:
        """Queue an entry. Only entries with the same `key` share a batch."""
        # Later than now, or a flood of new callers would stop the clock and starve the others.
        earliest = self._virtual_time + self.rule.max_cost
        start = max(caller.finish_times.get(self, 0), earliest, self._virtual_time + entry.cost)
        caller.finish_times[self] = start + entry.cost
        heappush(self._heaps[key], (start, next(self._arrivals), entry))
        entry.queued_at = perf_counter()
        self.entries += 1
        self.depth += len(entry.positions)
        self._cost += entry.cost

    def remove(self, entry: Entry) -> None:
        """Take an entry out of the queue. Its place in the heap is skipped when it comes up."""
        entry.queued_at = None
        self.entries -= 1
        self.depth -= len(entry.positions)
        self._cost -= entry.cost

    def should_start(self) -> bool:
        if not self._heaps:
            return False
        rule, own, running = self.rule, self.running.own, self.running.total()
        if running >= rule.slots and (self.is_resting or own >= max(round(self.share()), 1)):
            return False
        if self._cost >= rule.parallel_cost or self._cost >= rule.parallel_item_cost * self.depth:
            return True
        if own:
            return running < rule.processes and self._cost >= SPREAD_COST
        return self.entries >= self.expected_entries

    def share(self) -> float:
        """The slots due to this front's callers, which it takes even while others have too many."""
        return self.rule.slots * self._callers.own / max(self._callers.total(), 1)

    def take_batch(self) -> tuple[list[Entry], float]:
        """Take the next batch, which may be empty, and the seconds that its oldest entry waited."""
        key, heap = min(self._heaps.items(), key=lambda pair: pair[1][0])
        batch: list[Entry] = []
        spare_cost, spare_items = self.rule.max_cost, self.rule.max_items
        if self.rule.min_cost:
            spare_cost = min(spare_cost, max(self._cost // self.rule.slots, self.rule.min_cost))
        now = oldest = perf_counter()
        while heap:
            start, _, entry = heap[0]
            if entry.queued_at is not None:
                spare_cost -= entry.cost
                spare_items -= len(entry.positions)
                if batch and (spare_cost < 0 or spare_items < 0):
                    break
                if start > self._virtual_time:
                    self._virtual_time = start
                if entry.queued_at < oldest:
                    oldest = entry.queued_at
                self.remove(entry)
                batch.append(entry)
            heappop(heap)
        if not heap:
            del self._heaps[key]
        return batch, now - oldest


class BusyTime:
    """Seconds of work per slot, for an autoscaler. It counts only this front's batches."""

    def __init__(self, slots: int, batches: SharedCount) -> None:
        self._slots, self._batches, self._share = slots, batches, 0.0
        self._seconds, self._since = 0.0, perf_counter()

    def add_batches(self, count: int) -> None:
        """Count batches that start or end. Lanes share cores, so any past the slots add nothing."""
        self._batches.add(count)
        now = perf_counter()
        self._seconds += self._share * (now - self._since)
        self._since, self._share = now, self._batches.own / max(self._batches.total(), self._slots)

    def seconds(self) -> float:
        self.add_batches(0)
        return self._seconds
