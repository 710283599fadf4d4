"""Decides what runs next. It does no I/O and keeps no timer."""

import asyncio
import heapq
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from fieldmark.inference.workload import BATCH_COST, PICTURE_COST

HEAVY = 500  # The cost per account from which compiled code, not Python, takes most of the time.


class Lane(NamedTuple):
    models: tuple[str, ...]  # A batch runs one choice of models.
    heavy: bool


@dataclass(slots=True)
class Entry:
    """Part of one request. It carries its own reply, so a caller who leaves harms no other."""

    request: bytes
    accounts: int
    cost: int
    reply: asyncio.Future[bytes]
    queued_at: float = field(default_factory=time.perf_counter)

    def withdraw(self) -> None:
        self.reply.cancel()
        self.request = b""


class Batch(NamedTuple):
    lane: Lane
    entries: list[Entry]


@dataclass
class Caller:
    """A stream, or one unary call. For light and for heavy work, the turn that it has reached."""

    turns: list[int] = field(default_factory=lambda: [0, 0])


class Queue:
    """Heavy batches run one per core. Light ones have a place of their own beside them, so a
    profile never waits for another caller's pictures.

    Callers share by fair queueing: turns are measured in cost, and a newcomer's comes one batch
    after the present one. A caller with a backlog waits behind its own work.
    """

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._waiting: dict[Lane, list[tuple[int, int, Entry]]] = {}
        self._arrivals = count()
        self._present = Caller()
        self._costs: Counter[Lane] = Counter()
        self._running: Counter[bool] = Counter()
        self.depth = 0

    def append(self, entry: Entry, models: tuple[str, ...], caller: Caller) -> None:
        heavy = entry.cost >= HEAVY * entry.accounts
        turn = max(caller.turns[heavy], self._present.turns[heavy] + BATCH_COST)
        caller.turns[heavy] = turn + entry.cost
        lane = Lane(models, heavy)
        heapq.heappush(self._waiting.setdefault(lane, []), (turn, next(self._arrivals), entry))
        self._costs[lane] += entry.cost
        self.depth += entry.accounts

    def take_batch(self) -> Batch | None:
        """As much as fits from the lane whose turn it is, of those that may start."""
        while ready := [lane for lane in self._waiting if self._may_start(lane)]:
            lane = min(ready, key=lambda lane: self._waiting[lane][0])
            if entries := self._take(lane):
                self._running[lane.heavy] += 1
                return Batch(lane, entries)
        return None

    def finish(self, batch: Batch) -> None:
        self._running[batch.lane.heavy] -= 1

    def _may_start(self, lane: Lane) -> bool:
        # A batch has a fixed cost, in Python, so a little text is done sooner by the worker that
        # is about to come free than by a second one. A picture is worth a core at once.
        # Lanes of one weight are judged together, or a busy one would starve a quiet one.
        running = self._running[lane.heavy]
        alike = [other for other in self._waiting if other.heavy == lane.heavy]
        firsts = (self._waiting[other][0][-1] for other in alike)
        enough = sum(self._costs[other] for other in alike) >= BATCH_COST // 2 or any(
            first.cost >= PICTURE_COST * first.accounts for first in firsts
        )
        return not running or (running < self._cores and enough)

    def _take(self, lane: Lane) -> list[Entry]:
        line = self._waiting[lane]
        entries: list[Entry] = []
        cost = 0
        while line and (not entries or cost + line[0][-1].cost <= BATCH_COST):
            turn, _, entry = heapq.heappop(line)
            self._present.turns[lane.heavy] = max(turn, self._present.turns[lane.heavy])
            self._costs[lane] -= entry.cost
            self.depth -= entry.accounts
            if not entry.reply.cancelled():
                entries.append(entry)
                cost += entry.cost
        if not line:
            del self._waiting[lane], self._costs[lane]
        return entries
