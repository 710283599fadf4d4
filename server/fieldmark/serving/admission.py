"""Bounds on the work that has been accepted and not yet done."""

import asyncio
from typing import NamedTuple

from grpc import StatusCode

from fieldmark.serving.settings import Settings

SECONDS_PER_COST = 1e-6
CAUTION = 3  # Costs are rough, and a late answer wastes all the work that went into it.


class Refusal(Exception):
    """A request that is turned away as a whole. `cause` labels it in the metrics."""

    def __init__(self, cause: str, code: StatusCode, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause
        self.code = code


class Load(NamedTuple):
    items: int
    size: int
    cost: int = 0


class Room:
    """It takes any request while it is under its bounds, so a large one is not shut out."""

    def __init__(self, settings: Settings) -> None:
        self._most_items, self._most_size = settings.queue_accounts, settings.queue_mib * 2**20
        self._workers = settings.workers
        self._items = self._size = self._cost = 0
        self._line = asyncio.Lock()
        self._freed = asyncio.Event()

    @property
    def full(self) -> bool:
        return self._items >= self._most_items or self._size >= self._most_size

    def check(self, seconds_left: float | None) -> None:
        """Refuse a call for which there is no room, or whose deadline would pass as it waited."""
        wait = CAUTION * SECONDS_PER_COST * self._cost / self._workers
        if self.full or (seconds_left is not None and wait > seconds_left):
            reason = "the server is overloaded; try again later, or use a stream, which waits"
            raise Refusal("overloaded", StatusCode.RESOURCE_EXHAUSTED, reason)

    async def wait(self) -> None:
        """Return once there is room, in order of arrival."""
        if self.full or self._line.locked():
            async with self._line:
                while self.full:
                    self._freed.clear()
                    await self._freed.wait()

    def enter(self, load: Load) -> None:
        self._items += load.items
        self._size += load.size
        self._cost += load.cost

    def leave(self, load: Load) -> None:
        self._items -= load.items
        self._size -= load.size
        self._cost -= load.cost
        self._freed.set()
