"""Takes requests from every caller, runs their items in batches, and gives each its results.

A batch is formed at the moment that a worker is free for it. So batches grow with load, a lone
request leaves at once, and there is no timer. Items run in one of three lanes by cost, so that
cheap ones never wait for costly ones. The isolated lane runs one item at a time per process.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fieldmark.serving.errors import RequestRefused, WorkerLost
from fieldmark.serving.scheduler.bounds import Bounds
from fieldmark.serving.scheduler.queue import Caller, Entry, FairQueue

HEAVY_COST, ISOLATED_COST = 500, 100_000  # The cost from which an item is in that lane.
ISOLATED_TRIES = 2  # One lost worker may be chance, such as a kill from outside.
DEADLINE_MARGIN = 3  # Costs are rough, and a late answer wastes all the work that went into it.

Results = list[Any]  # One per item: the worker's result, or the `WorkerLost` that it caused.


class Item(NamedTuple):
    payload: bytes
    cost: int


class Route(NamedTuple):
    """Where a request runs. Requests share a batch only if their routes are equal."""

    # Given the option, payloads and whether to isolate them, it returns results and statistics.
    run: Callable[[Any, list[bytes], bool], Awaitable[tuple[Results, Any]]]
    option: Hashable  # A choice of models, or a method.


class Limits(NamedTuple):
    items: int
    bytes: int
    batch_cost: int
    slots: int = 1  # Batches at once, in each of the light and heavy lanes.
    isolated_slots: int = 1


@dataclass(slots=True)
class Request:
    items: Sequence[Item]
    route: Route
    caller: Caller
    reply: asyncio.Future[Results]
    results: dict[int, Any] = field(default_factory=dict)  # By position.
    entries: set[Entry] = field(default_factory=set)  # Those queued or running.
    costs: dict[Hashable, int] = field(default_factory=dict)  # By group.


class Scheduler:
    def __init__(self, limits: Limits, on_batch: Callable[[Any, float, Any], None]) -> None:
        """`on_batch` is given each finished batch's option, seconds in the queue and statistics."""
        self._batch_cost = limits.batch_cost
        self._on_batch = on_batch
        self._bounds = Bounds(limits.items, limits.bytes)
        self._queues = {
            "light": FairQueue(limits.slots, limits.batch_cost),
            "heavy": FairQueue(limits.slots, limits.batch_cost),
            "isolated": FairQueue(limits.isolated_slots, limits.batch_cost, max_entries=1),
        }
        # Of whole requests until they close: as callers take turns, all of it delays a new one.
        self._open_costs: Counter[Hashable] = Counter()
        self._requests: dict[asyncio.Future[Results], Request] = {}
        self._tasks: dict[Entry, asyncio.Task[None]] = {}  # By each running batch's first entry.

    @property
    def depth(self) -> int:
        return sum(queue.depth for queue in self._queues.values())

    def check_room(self, items: Sequence[Item], seconds_left: float | None = None) -> None:
        """Refuse a unary call if one of its lanes is full, or it would miss its deadline there."""
        for lane in {lane_for(item.cost) for item in items}:
            wait = self._open_costs[lane, False] / 1e6 / self._queues[lane].slots
            is_late = seconds_left is not None and DEADLINE_MARGIN * wait > seconds_left
            if is_late or not self._bounds.has_room((lane, False)):
                reason = "the server is overloaded; try again later, or use a stream, which waits"
                raise RequestRefused("overloaded", reason)

    async def submit(
        self, items: Sequence[Item], route: Route, caller: Caller
    ) -> asyncio.Future[Results]:
        """Returns once the bounds have let all the items in. Cancel the future to withdraw them."""
        reply = asyncio.get_running_loop().create_future()
        request = self._requests[reply] = Request(items, route, caller, reply)
        reply.add_done_callback(self._close)
        try:
            for entry in self._split(request):
                request.costs[entry.group] = request.costs.get(entry.group, 0) + entry.cost
                self._open_costs[entry.group] += entry.cost
                needs = entry.group, len(entry.positions), entry.size
                if not self._bounds.has_room(*needs):
                    self._start_batches()
                    await self._bounds.wait_for_room(*needs)
                self._bounds.add(entry)
                self._enqueue(entry)
        except asyncio.CancelledError:
            reply.cancel()
            raise
        self._start_batches()
        if not items:
            reply.set_result([])
        return reply

    async def drained(self, run: object = None) -> None:
        """Returns once every request so far, or each routed to `run`, is answered or withdrawn."""
        requests = self._requests.values()
        if replies := [each.reply for each in requests if run in (None, each.route.run)]:
            await asyncio.wait(replies)

    def _split(self, request: Request) -> list[Entry]:
        """Entries of one lane each, small enough for a batch and for the bounds."""
        entries: list[Entry] = []
        latest: dict[str, Entry] = {}
        for position, (payload, cost) in enumerate(request.items):
            entry = latest.get(lane := lane_for(cost))
            if (
                entry is None
                or entry.cost + cost > self._batch_cost
                or entry.size + len(payload) > self._bounds.entry_bytes
                or len(entry.positions) == self._bounds.entry_items
            ):
                # Streams wait for room and unary calls cannot, so they do not compete for it.
                entry = latest[lane] = Entry(request, lane, (lane, request.caller.is_stream))
                entries.append(entry)
            entry.positions.append(position)
            entry.cost += cost
            entry.size += len(payload)
        return entries

    def _enqueue(self, entry: Entry) -> None:
        entry.request.entries.add(entry)
        self._queues[entry.lane].add(entry, entry.request.route, entry.request.caller)

    def _start_batches(self) -> None:
        for queue in self._queues.values():
            while taken := queue.take_batch():
                self._tasks[taken[0][0]] = asyncio.create_task(self._run(*taken))

    async def _run(self, batch: list[Entry], waited: float) -> None:
        lane, (run, option) = batch[0].lane, batch[0].request.route
        payloads = [each.request.items[n].payload for each in batch for n in each.positions]
        try:
            results, statistics = await run(option, payloads, lane == "isolated")
        except WorkerLost as error:
            for entry in batch:
                self._retry(entry, error)
        except asyncio.CancelledError:
            if lane != "isolated" or not batch[0].request.reply.cancelled():
                raise  # The event loop is closing.
            self._bounds.release(batch[0])
        else:
            self._on_batch(option, waited, statistics)
            remaining = iter(results)
            for entry in batch:
                self._answer(entry, [next(remaining) for _ in entry.positions])
        del self._tasks[batch[0]]
        self._queues[lane].running -= 1
        self._start_batches()

    def _answer(self, entry: Entry, results: Results) -> None:
        request = entry.request
        request.entries.discard(entry)
        request.results.update(zip(entry.positions, results, strict=True))
        self._bounds.release(entry)
        if len(request.results) == len(request.items) and not request.reply.done():
            request.reply.set_result([request.results[n] for n in range(len(request.items))])

    def _retry(self, entry: Entry, error: WorkerLost) -> None:
        """Run each item again in isolation, where a lost worker can have no other cause."""
        request, tries = entry.request, entry.isolated_tries + (entry.lane == "isolated")
        if tries == ISOLATED_TRIES or request.reply.done():
            self._answer(entry, [error] * len(entry.positions))
            return
        request.entries.discard(entry)
        for n in entry.positions:
            payload, cost = request.items[n]
            self._enqueue(Entry(request, "isolated", entry.group, [n], cost, len(payload), tries))

    def _close(self, reply: asyncio.Future[Results]) -> None:
        """If the caller left, drop what is queued, and stop what runs in isolation."""
        request = self._requests.pop(reply)
        self._open_costs.subtract(request.costs)
        for entry in request.entries:
            if entry.queued_at is not None:
                self._queues[entry.lane].remove(entry)
                self._bounds.release(entry)
                entry.request = None  # Frees its items now, though the queue keeps its place.
            elif entry.lane == "isolated":
                # Not at once: a task that is cancelled before it starts never frees its slot.
                reply.get_loop().call_soon(self._tasks[entry].cancel)


def lane_for(cost: int) -> str:
    return "light" if cost < HEAVY_COST else "heavy" if cost < ISOLATED_COST else "isolated"
