"""Takes requests from every caller, runs their items in batches, and gives each its results.

A batch is formed at the moment that a worker is free for it. So batches grow with load, and a lone
request leaves at once. Items run in lanes by cost, so that cheap ones never wait for costly ones.
The GPU lane has twice the slots, so that a worker decodes one batch while another is on the device.
The large lane is for models so slow that a usual batch would hold only one or two items.
The isolated lane runs one item at a time per process.

Each front has a scheduler. They keep their bounds and slots together, in shared counts.

What is made for every item or request is a `Struct`, which is several times quicker to make than
a dataclass.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from functools import cached_property
from itertools import groupby, repeat
from operator import attrgetter
from time import perf_counter
from typing import Any, NamedTuple

from msgspec import Struct, field

from fieldmark.serving.errors import RequestRefused, WorkerLost
from fieldmark.serving.scheduler.bounds import Bounds, Group
from fieldmark.serving.scheduler.queue import BatchRule, BusyTime, Caller, Entry, Lane
from fieldmark.serving.scheduler.shared_counts import SharedCounts

HEAVY_COST, ISOLATED_COST = 200, 80_000  # The cost from which an item is in that lane.
LARGE_GRAPH_COST = 2_000  # From which an item's graphs would leave a usual batch too small.
PARALLEL_COST = 1_300  # From this cost an item is worth a second core at once, as a picture is.
GATHER_FROM = 8  # Light requests of streams open at once, from which a batch waits for as many.
MAX_REST_SECONDS = 0.25  # Nothing tells a resting front that the others have finished.
ISOLATED_TRIES = 2  # One lost worker may be chance, such as a kill from outside.
DEADLINE_MARGIN = 3  # Costs are rough, and a late answer wastes all the work that went into it.

Results = list[Any]  # One per item: the worker's result, or the `WorkerLost` that it caused.


class Item(Struct, gc=False):
    payload: bytes
    cost: int
    uses_gpu: bool = False
    graph_cost: int = 0  # The part of the cost that is its models' and not of its own making.


class Route(Struct, frozen=True):
    """Where a request runs. Requests share a batch only if their routes are equal."""

    # Given the option, payloads and whether to isolate them, it returns results and statistics.
    run: Callable[[Any, list[bytes], bool], Awaitable[tuple[Results, Any]]]
    option: Hashable  # A choice of models, or a method.


class Limits(NamedTuple):
    items: int
    bytes: int
    batch_cost: int
    slots: int = 1  # Batches at once, in each lane but the isolated one.
    processes: int = 1  # Shared ones, and the most isolated ones.
    large_batch_cost: int = 0  # In the large lane, if it is more than `batch_cost`.


class BatchRun(Struct):
    """One batch that held some of a request. Times are `perf_counter`'s."""

    lane: str
    size: int
    submitted: float
    started: float
    ended: float
    is_lost: bool


# Where the batches of the request that this task is serving go. None unless it is traced.
traced_batches: ContextVar[list[BatchRun] | None] = ContextVar("traced_batches", default=None)


class Request(Struct):
    items: Sequence[Item]
    route: Route
    caller: Caller
    reply: asyncio.Future[Results]
    results: Results
    unanswered: int
    entries: set[Entry] = field(default_factory=set)  # Those queued or running.
    opened: list[tuple[Lane, Group, int]] = field(default_factory=list)  # With each entry's cost.
    traced: list[BatchRun] | None = None
    submitted: float = 0  # Only if it is traced.


class Scheduler:
    def __init__(
        self,
        limits: Limits,
        on_batch: Callable[[Any, float, Any], None],
        counts: SharedCounts,
        gather_seconds: float = 0,
    ) -> None:
        """Set up the lanes. A small batch waits at most `gather_seconds` for more requests.

        `on_batch` is given each finished batch's option, seconds in the queue and statistics.
        """
        items, size, cost, slots, processes, large_cost = limits
        self._entry_cost, self._on_batch, self._gather_seconds = cost, on_batch, gather_seconds
        self.busy_time = BusyTime(slots, counts.new())
        self._bounds = Bounds(items, size, counts)
        light = BatchRule(slots, cost, items, cost // 2, processes=processes)
        self._light = Lane("light", light, counts)
        self._heavy = Lane("heavy", light._replace(parallel_item_cost=PARALLEL_COST), counts)
        self._gpu = Lane("gpu", light._replace(slots=2 * slots, parallel_cost=cost // 4), counts)
        large = light._replace(max_cost=max(large_cost, cost), min_cost=cost, parallel_cost=1)
        self._large = Lane("large", large, counts)
        self._isolated = Lane("isolated", BatchRule(processes, cost, 1, 1), counts)
        self._lanes = self._light, self._heavy, self._gpu, self._large, self._isolated
        self._requests: dict[asyncio.Future[Results], Request] = {}
        self._tasks: dict[Entry, asyncio.Task[None]] = {}  # By each running batch's first entry.

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()  # Each call of this makes a system call.

    @property
    def depth(self) -> int:
        return sum(lane.depth for lane in self._lanes)

    def check_room(self, items: Sequence[Item], seconds_left: float | None = None) -> None:
        """Refuse a unary call if one of its lanes is full, or it would miss its deadline there."""
        for lane in set(map(self._lane_for, items)):
            group = lane.unary_calls
            is_late = seconds_left is not None and (
                DEADLINE_MARGIN * group.open_cost.total() / 1e6 / lane.rule.slots > seconds_left
            )
            if is_late or group.waiting.total() or not self._bounds.fits(group, 1, 0):
                reason = "the server is overloaded; try again later, or use a stream, which waits"
                raise RequestRefused("overloaded", reason)

    async def submit(
        self, items: Sequence[Item], route: Route, caller: Caller
    ) -> asyncio.Future[Results]:
        """Queue the items, waiting for room if need be. Cancel the future to withdraw them."""
        reply: asyncio.Future[Results] = self._loop.create_future()
        request = Request(items, route, caller, reply, [None] * len(items), len(items))
        if (traced := traced_batches.get()) is not None:
            request.traced, request.submitted = traced, perf_counter()
        self._requests[reply] = request
        reply.add_done_callback(self._close)
        entries = self._split(request)
        try:
            for entry in entries:
                group, count = entry.group, len(entry.positions)
                request.opened.append((entry.lane, group, entry.cost))
                group.open_cost.add(entry.cost)
                entry.lane.count_open(caller, 1)
                if group.waiting.total() or not self._bounds.fits(group, count, entry.size):
                    self._start_batches()
                    await self._bounds.wait_for_room(group, count, entry.size)
                self._bounds.add(group, count, entry.size)
                request.entries.add(entry)
                entry.lane.add(entry, route, caller)
        except asyncio.CancelledError:
            reply.cancel()
            raise
        for entry in entries:
            if entry.lane.should_start():
                self._start_batches()
        if not items:
            reply.set_result([])
        return reply

    def is_routing_to(self, run: object) -> bool:
        """Whether any open request has `run` in its route."""
        return any(request.route.run == run for request in self._requests.values())

    async def drained(self) -> None:
        """Wait until every request so far is answered or withdrawn."""
        if self._requests:
            await asyncio.wait(self._requests)

    def _lane_for(self, item: Item) -> Lane:
        if item.cost - item.graph_cost >= ISOLATED_COST:
            return self._isolated
        if item.uses_gpu:
            return self._gpu
        if item.graph_cost >= LARGE_GRAPH_COST:
            return self._large
        return self._light if item.cost < HEAVY_COST else self._heavy

    def _split(self, request: Request) -> list[Entry]:
        """Cut a request into entries of one lane each, small enough for a batch and the bounds."""
        entries: list[Entry] = []
        latest: dict[Lane, Entry] = {}
        for position, item in enumerate(request.items):
            lane, size = self._lane_for(item), len(item.payload)
            if (
                (entry := latest.get(lane))
                and entry.cost + item.cost <= self._entry_cost
                and entry.size + size <= self._bounds.entry_bytes
                and len(entry.positions) < self._bounds.entry_items
            ):
                entry.positions.append(position)
                entry.cost += item.cost
                entry.size += size
            else:
                group = lane.streams if request.caller.is_stream else lane.unary_calls
                entry = latest[lane] = Entry(request, lane, group, [position], item.cost, size)
                entries.append(entry)
        return entries

    def _start_batches(self) -> None:
        for lane in self._lanes:
            while lane.should_start():
                batch, waited = lane.take_batch()
                if batch:
                    lane.running.add(1)
                    self._tasks[batch[0]] = asyncio.create_task(self._run(batch, waited))
                    self.busy_time.add_batches(1)

    async def _run(self, batch: list[Entry], waited: float) -> None:
        first = batch[0]
        route, is_isolated = first.request.route, first.lane is self._isolated
        payloads = [each.request.items[n].payload for each in batch for n in each.positions]
        started = perf_counter()
        try:
            results, statistics = await route.run(route.option, payloads, is_isolated)
        except WorkerLost as error:
            trace_batch(batch, len(payloads), started, is_lost=True)
            for entry in batch:
                self._retry(entry, error)
        except asyncio.CancelledError:
            if not (is_isolated and first.request.reply.cancelled()):
                raise  # The event loop is closing.
            self._bounds.release(first.group, 1, first.size)
        else:
            self._on_batch(route.option, waited, statistics)
            trace_batch(batch, len(payloads), started, is_lost=False)
            self._answer(batch, iter(results))
        del self._tasks[first]
        self.busy_time.add_batches(-1)
        first.lane.running.add(-1)
        self._rest(first.lane, perf_counter() - started)
        is_light_stream = first.group is self._light.streams
        self._gather(first.lane, len(batch) + first.lane.entries if is_light_stream else 0)
        self._start_batches()

    def _rest(self, lane: Lane, batch_seconds: float) -> None:
        """Leave a gap before the next batch, if this front's share is less than one slot."""
        if 0 < (share := lane.share()) < 1 and not lane.is_resting:
            lane.is_resting = True
            seconds = min(batch_seconds * (1 / share - 1), MAX_REST_SECONDS)
            self._loop.call_later(seconds, self._stop_resting, lane)

    def _stop_resting(self, lane: Lane) -> None:
        lane.is_resting = False
        self._start_batches()

    def _gather(self, lane: Lane, open_requests: int) -> None:
        """When streams send many small requests, wait briefly for as many as were just open.

        A worker is quicker than a stream can be read, so it would otherwise take two or three at a
        time, and spend most of a core on the fixed cost of its batches. Unary calls are read many
        at once, and heavy items outweigh that cost, so waiting would only delay those.
        """
        if lane.gather_timer:
            lane.gather_timer.cancel()
        lane.expected_entries, lane.gather_timer = 0, None
        if open_requests >= GATHER_FROM and self._gather_seconds:
            lane.expected_entries = open_requests
            lane.gather_timer = self._loop.call_later(
                self._gather_seconds, self._stop_gathering, lane
            )

    def _stop_gathering(self, lane: Lane) -> None:
        lane.expected_entries = 0
        self._start_batches()

    def _answer(self, entries: list[Entry], results: Iterator[Any]) -> None:
        for group, run in groupby(entries, attrgetter("group")):
            items = size = 0
            for entry in run:
                request, count = entry.request, len(entry.positions)
                request.entries.discard(entry)
                for position in entry.positions:
                    request.results[position] = next(results)
                request.unanswered -= count
                items, size = items + count, size + entry.size
                if not request.unanswered and not (reply := request.reply).done():
                    reply.remove_done_callback(self._close)  # A direct call costs less.
                    reply.set_result(request.results)
                    self._close(reply)
            self._bounds.release(group, items, size)

    def _retry(self, entry: Entry, error: WorkerLost) -> None:
        """Run each item again in isolation, where a lost worker can have no other cause."""
        request, lane = entry.request, self._isolated
        tries = entry.isolated_tries + (entry.lane is lane)
        if tries == ISOLATED_TRIES or request.reply.done():
            self._answer([entry], repeat(error))
            return
        request.entries.discard(entry)
        for position in entry.positions:
            item = request.items[position]
            alone = Entry(
                request, lane, entry.group, [position], item.cost, len(item.payload), tries
            )
            request.entries.add(alone)
            lane.add(alone, request.route, request.caller)

    def _close(self, reply: asyncio.Future[Results]) -> None:
        """Forget a request. If its caller left, drop what is queued and stop what is isolated."""
        request = self._requests.pop(reply)
        for lane, group, cost in request.opened:
            group.open_cost.add(-cost)
            lane.count_open(request.caller, -1)
        for entry in request.entries:
            if entry.queued_at is not None:
                entry.lane.remove(entry)
                self._bounds.release(entry.group, len(entry.positions), entry.size)
                entry.request = None  # Frees its items now, though the queue keeps its place.
            elif entry.lane is self._isolated:
                # Not at once: a task that is cancelled before it starts never frees its slot.
                self._loop.call_soon(self._tasks[entry].cancel)


def trace_batch(batch: list[Entry], size: int, started: float, is_lost: bool) -> None:
    """Note a batch in each traced request that it held, once however many entries that had."""
    traced = {id(each.request): each.request for each in batch if each.request.traced is not None}
    for request in traced.values():
        run = BatchRun(
            batch[0].lane.name, size, request.submitted, started, perf_counter(), is_lost
        )
        request.traced.append(run)
