"""Decides what runs next. It does no I/O and keeps no timer."""

import asyncio
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from fieldmark.inference.model import Model
from fieldmark.inference.workload import BATCH_COST
from fieldmark_client.v1.classifier_pb2 import Account

Reply = asyncio.Future[list[bytes]]

HEAVY = 500  # The cost per account from which compiled code, not Python, takes most of the time.
HEAVY_SHARE = BATCH_COST // 8  # Worth waking another core for.


class Lane(NamedTuple):
    models: tuple[Model, ...]  # A batch runs one choice of models.
    heavy: bool


@dataclass
class Entry:
    """Part of one request. It carries its own reply, so a caller who leaves harms no other."""

    accounts: list[Account]
    cost: int
    reply: Reply
    queued_at: float = field(default_factory=time.perf_counter)


class Batch(NamedTuple):
    lane: Lane
    entries: list[Entry]


class Queue:
    """Heavy batches run one per core. Light ones have a place of their own beside them, so a
    profile never waits for another caller's pictures.
    """

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._waiting: dict[Lane, deque[Entry]] = {}
        self._costs: Counter[Lane] = Counter()
        self._running: Counter[bool] = Counter()
        self.depth = 0

    def append(self, entry: Entry, models: tuple[Model, ...]) -> None:
        lane = Lane(models, entry.cost >= HEAVY * len(entry.accounts))
        self._waiting.setdefault(lane, deque()).append(entry)
        self._costs[lane] += entry.cost
        self.depth += len(entry.accounts)

    def take_batch(self) -> Batch | None:
        """As much as fits from the lane that has waited longest, of those that may start."""
        while ready := [lane for lane in self._waiting if self._may_start(lane)]:
            lane = min(ready, key=lambda lane: self._waiting[lane][0].queued_at)
            if entries := self._take(lane):
                self._running[lane.heavy] += 1
                return Batch(lane, entries)
        return None

    def finish(self, batch: Batch) -> None:
        self._running[batch.lane.heavy] -= 1

    def _may_start(self, lane: Lane) -> bool:
        # A batch has a fixed cost, so a little work is done sooner by the worker that is about
        # to come free than by a second one.
        running = self._running[lane.heavy]
        enough = HEAVY_SHARE if lane.heavy else BATCH_COST // 2
        return not running or (running < self._cores and self._costs[lane] >= enough)

    def _take(self, lane: Lane) -> list[Entry]:
        line = self._waiting[lane]
        entries: list[Entry] = []
        cost = 0
        while line and (not entries or cost + line[0].cost <= BATCH_COST):
            entry = line.popleft()
            self._costs[lane] -= entry.cost
            self.depth -= len(entry.accounts)
            if not entry.reply.cancelled():
                entries.append(entry)
                cost += entry.cost
        if not line:
            del self._waiting[lane], self._costs[lane]
        return entries
