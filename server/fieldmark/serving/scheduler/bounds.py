"""One bound on items and one on bytes, for all the work that is queued or running."""

import asyncio
from dataclasses import dataclass, field

# A group may hold this many times the room that is still free. So one group alone can fill 80% of
# the bounds, and a flood in one leaves room for the others.
FREE_ROOM_FACTOR = 4
ENTRIES_PER_BOUND = 32  # Entries are cut this small, so that they fit in that room.


@dataclass(slots=True)
class Group:
    """One lane's streams, or its unary calls, and what they hold of the bounds."""

    items: int = 0
    size: int = 0  # Bytes.
    # Of whole requests until they close: as callers take turns, all of it delays a new one.
    open_cost: int = 0
    waiting: int = 0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Bounds:
    def __init__(self, max_items: int, max_bytes: int) -> None:
        self.entry_items = max(max_items // ENTRIES_PER_BOUND, 1)
        self.entry_bytes = max_bytes // ENTRIES_PER_BOUND
        self._free_items, self._free_bytes = max_items, max_bytes
        self._released = asyncio.Event()

    def fits(self, group: Group, items: int, size: int) -> bool:
        return group.items <= FREE_ROOM_FACTOR * (self._free_items - items) and (
            group.size <= FREE_ROOM_FACTOR * (self._free_bytes - size)
            or group.size < self.entry_bytes  # Or a very large item would never fit.
        )

    async def wait_for_room(self, group: Group, items: int, size: int) -> None:
        """In order of arrival within the group."""
        group.waiting += 1
        try:
            async with group.turn:
                while not self.fits(group, items, size):
                    self._released.clear()
                    await self._released.wait()
        finally:
            group.waiting -= 1

    def add(self, group: Group, items: int, size: int) -> None:
        group.items += items
        group.size += size
        self._free_items -= items
        self._free_bytes -= size

    def release(self, group: Group, items: int, size: int) -> None:
        self.add(group, -items, -size)
        self._released.set()
