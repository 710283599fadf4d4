"""One bound on items and one on bytes, for all the work that is queued or running."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Hashable

from fieldmark.serving.scheduler.queue import Entry

# A group may hold this many times the room that is still free. So one group alone can fill 80% of
# the bounds, and a flood in one leaves room for the others.
FREE_ROOM_FACTOR = 4
ENTRIES_PER_BOUND = 32  # Entries are cut this small, so that they fit in that room.


class Bounds:
    def __init__(self, max_items: int, max_bytes: int) -> None:
        self.entry_items = max(max_items // ENTRIES_PER_BOUND, 1)
        self.entry_bytes = max_bytes // ENTRIES_PER_BOUND
        self._items: Counter[Hashable] = Counter()  # By group, as are the next three.
        self._bytes: Counter[Hashable] = Counter()
        self._waiting: Counter[Hashable] = Counter()
        self._locks: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._free_items, self._free_bytes = max_items, max_bytes
        self._released = asyncio.Event()

    def has_room(self, group: Hashable, items: int = 1, size: int = 0) -> bool:
        return not self._waiting[group] and self._fits(group, items, size)

    async def wait_for_room(self, group: Hashable, items: int, size: int) -> None:
        """In order of arrival within the group."""
        self._waiting[group] += 1
        try:
            async with self._locks[group]:
                while not self._fits(group, items, size):
                    self._released.clear()
                    await self._released.wait()
        finally:
            self._waiting[group] -= 1

    def add(self, entry: Entry, sign: int = 1) -> None:
        items, size = sign * len(entry.positions), sign * entry.size
        self._items[entry.group] += items
        self._bytes[entry.group] += size
        self._free_items -= items
        self._free_bytes -= size

    def release(self, entry: Entry) -> None:
        self.add(entry, sign=-1)
        self._released.set()

    def _fits(self, group: Hashable, items: int, size: int) -> bool:
        return self._items[group] <= FREE_ROOM_FACTOR * (self._free_items - items) and (
            self._bytes[group] <= FREE_ROOM_FACTOR * (self._free_bytes - size)
            or self._bytes[group] < self.entry_bytes  # Or a very large item would never fit.
        )
