"""The scheduler alone, with workers that the test plays."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from random import Random

import pytest

from fieldmark.serving.errors import RequestRefused, WorkerLost
from fieldmark.serving.scheduler.queue import Caller
from fieldmark.serving.scheduler.scheduler import (
    HEAVY_COST,
    ISOLATED_COST,
    Item,
    Limits,
    Route,
    Scheduler,
)
from fieldmark.serving.scheduler.shared_counts import ROW_BYTES, SharedCounts
from fieldmark.serving.workers.links import memory_file

PROFILE, TIMELINE, PICTURE, BATCH = 100, 900, 3_000, 25_000


@dataclass(eq=False)
class Batch:
    option: str
    payloads: list
    isolated: bool
    reply: asyncio.Future

    def finish(self):
        self.reply.set_result(([(self.option, payload) for payload in self.payloads], None))

    def crash(self):
        self.reply.set_exception(WorkerLost())


class Workers:
    def __init__(self, items=4096, size=2**26, slots=1, processes=1, gather_seconds=0, counts=None):
        self.limits = Limits(items, size, BATCH, slots, processes, 500_000)
        self.counts = counts or SharedCounts()
        self.scheduler = Scheduler(self.limits, lambda *_: None, self.counts, gather_seconds)
        self.running, self.started = [], []

    async def run(self, option, payloads, isolated):
        batch = Batch(option, payloads, isolated, asyncio.get_running_loop().create_future())
        self.running.append(batch)
        self.started.append(batch)
        try:
            return await batch.reply
        finally:
            self.running.remove(batch)

    async def submit(self, name, costs, caller=None, option="role"):
        items = [Item(f"{name} {n}".encode(), cost) for n, cost in enumerate(costs)]
        reply = await self.scheduler.submit(items, Route(self.run, option), caller or Caller())
        await settle()
        return reply

    async def finish(self, count=1):
        for _ in range(count):
            self.running[0].finish()
            await settle()


async def settle():
    for _ in range(8):
        await asyncio.sleep(0)


def lane_for(cost):
    return "light" if cost < HEAVY_COST else "heavy" if cost < ISOLATED_COST else "isolated"


def run_async(test):
    """Pytest passes arguments by the signature, which `__wrapped__` keeps."""

    def wrapper(**arguments):
        asyncio.run(test(**arguments))

    wrapper.__wrapped__ = test
    return wrapper


@pytest.mark.parametrize("costs", [[PICTURE] * 40, [PROFILE] * 900], ids=["pictures", "profiles"])
@run_async
async def test_one_request_fills_every_worker(costs):
    workers = Workers(slots=3)
    await workers.submit("a", costs)
    assert len(workers.running) == 3


@run_async
async def test_a_little_work_waits_for_the_running_batch_but_a_picture_does_not():
    workers = Workers(slots=2)
    for costs in ([PROFILE], [PROFILE], [PICTURE], [PICTURE]):
        await workers.submit(costs[0], costs)
    assert [batch.payloads for batch in workers.running] == [[b"100 0"], [b"3000 0"], [b"3000 0"]]


@run_async
async def test_only_a_flood_of_requests_makes_a_batch_wait_for_more():
    workers = Workers(gather_seconds=3600)

    async def send(count):
        for _ in range(count):
            await workers.submit("a", [PROFILE], Caller(is_stream=True))

    await send(3)
    await workers.finish(2)
    await send(1 + 10)
    await workers.finish()
    assert not workers.running  # It saw eleven open at once.
    await send(1)
    assert [len(batch.payloads) for batch in workers.started] == [1, 2, 1, 11]


@pytest.mark.parametrize(("cost", "is_stream"), [(PROFILE, False), (HEAVY_COST, True)])
@run_async
async def test_unary_calls_and_heavy_items_never_wait_for_more(cost, is_stream):
    workers = Workers(gather_seconds=3600)
    for _ in range(11):
        await workers.submit("a", [cost], Caller(is_stream))
    await workers.finish()
    assert workers.running


@run_async
async def test_a_batch_waits_for_more_only_briefly():
    workers = Workers(gather_seconds=0.001)
    replies = [await workers.submit("a", [PROFILE], Caller(is_stream=True)) for _ in range(10)]
    await workers.finish()
    async with asyncio.timeout(60):
        while not workers.running:
            await asyncio.sleep(0.001)
    await workers.finish()
    assert all(reply.done() for reply in replies)


@pytest.mark.parametrize("option", ["role", "bot"])
@run_async
async def test_a_greedy_stream_does_not_delay_a_later_caller(option):
    workers = Workers(slots=2)
    await workers.submit("greedy", [PICTURE] * 400, Caller(is_stream=True))
    reply = await workers.submit("modest", [PICTURE] * 3, option=option)
    await workers.finish(5)
    assert reply.done()


@pytest.mark.parametrize("cost", [PROFILE, PICTURE, 4 * ISOLATED_COST])
@run_async
async def test_a_flood_of_new_callers_does_not_starve_a_stream(cost):
    workers, per_batch = Workers(), max(BATCH // cost, 1)
    reply = await workers.submit("stream", [cost] * per_batch * 4, Caller(is_stream=True))
    for _ in range(30):
        while workers.scheduler.depth < 6 * per_batch:
            await workers.submit("unary", [cost] * per_batch)
        await workers.finish()
    assert reply.done()


@run_async
async def test_a_call_that_would_miss_its_deadline_is_refused_only_in_the_slow_lane():
    workers = Workers()
    await workers.submit("backlog", [PICTURE] * 1000)
    workers.scheduler.check_room([Item(b"", PROFILE)], seconds_left=5)
    workers.scheduler.check_room([Item(b"", PICTURE)], seconds_left=50)
    await workers.finish(100)  # Most of it, but a request counts whole until it is answered.
    with pytest.raises(RequestRefused, match="overloaded"):
        workers.scheduler.check_room([Item(b"", PROFILE), Item(b"", PICTURE)], seconds_left=5)
    await workers.finish(25)
    workers.scheduler.check_room([Item(b"", PICTURE)], seconds_left=0.001)


@run_async
async def test_an_item_larger_than_the_byte_bound_runs_and_shuts_out_no_other_lane():
    workers = Workers(size=1000)
    large = await workers.submit("x" * 5000, [PICTURE])
    with pytest.raises(RequestRefused):
        workers.scheduler.check_room([Item(b"", PICTURE)])
    workers.scheduler.check_room([Item(b"", PROFILE)])
    small = await workers.submit("small", [PROFILE])
    await workers.finish(2)
    assert large.done() and small.done()


@run_async
async def test_one_lost_isolated_worker_is_not_blamed_on_its_item():
    workers = Workers()
    reply = await workers.submit("a", [PROFILE])
    for _ in range(2):
        workers.running[0].crash()
        await settle()
    await workers.finish()
    assert reply.result() == [("role", b"a 0")]


@run_async
async def test_an_abandoned_isolated_item_is_stopped():
    workers = Workers()
    abandoned, waiting = [await workers.submit(name, [ISOLATED_COST]) for name in "ab"]
    abandoned.cancel()
    await settle()
    assert workers.started[0].reply.cancelled()
    await workers.finish()
    assert waiting.result() == [("role", b"b 0")]


def two_fronts(**limits):
    file = memory_file(2 * ROW_BYTES)
    return [Workers(counts=SharedCounts(file, 2, row), **limits) for row in range(2)]


@run_async
async def test_fronts_share_the_slots_by_their_callers():
    greedy, other = fronts = two_fronts(slots=8)
    await greedy.submit("greedy", [PICTURE] * 900, Caller(is_stream=True))
    assert len(greedy.running) == 8
    for name in "abc":
        await other.submit(name, [PICTURE] * 300, Caller(is_stream=True))
        assert other.running  # It does not wait for the other front's batches.
    for _ in range(8):
        for front in fronts:
            await front.finish()
    assert [len(front.running) for front in fronts] == [2, 6]


@run_async
async def test_a_front_with_a_share_of_under_one_slot_rests_between_batches():
    crowded, lone = two_fronts(slots=1)
    for name in "abcd":
        await crowded.submit(name, [PICTURE] * 100, Caller(is_stream=True))
    await lone.submit("lone", [PICTURE] * 100, Caller(is_stream=True))
    await asyncio.sleep(0.05)
    await lone.finish()
    assert (len(crowded.running), len(lone.running)) == (1, 0)
    await asyncio.sleep(0.3)
    assert len(lone.running) == 1


@run_async
async def test_fronts_share_the_bounds_by_their_waiting_streams():
    fronts, held, floods = two_fronts(items=320, slots=4), [0, 0], []
    for front in (fronts[0], *[fronts[1]] * 3):
        floods.append(asyncio.create_task(front.submit("a", [PICTURE] * 9000, Caller(True))))
        await settle()
    for _ in range(60):
        for front in fronts:
            await front.finish(bool(front.running))
        await asyncio.sleep(0.005)
        for number, front in enumerate(fronts):
            held[number] = front.scheduler.depth + sum(len(each.payloads) for each in front.running)
        assert sum(held) <= 0.8 * 320 + 10
    assert 2 < held[1] / held[0] < 4.5
    for flood in floods:
        flood.cancel()


@run_async
async def test_a_little_work_spreads_only_to_idle_processes():
    workers = Workers(slots=4, processes=2)
    for name in "abc":
        await workers.submit(name, [PROFILE] * 30)
    assert len(workers.running) == 2


@run_async
async def test_the_gpu_lane_has_two_batches_for_each_core():
    workers = Workers(slots=2)
    items = [Item(b"picture", PICTURE, uses_gpu=True)] * 100
    await workers.scheduler.submit(items, Route(workers.run, "role"), Caller())
    await workers.submit("timeline", [TIMELINE])
    assert [len(batch.payloads) for batch in workers.running] == [8, 8, 8, 8, 1]


@run_async
async def test_a_slow_models_accounts_share_batches_and_cores_and_hold_up_no_others():
    workers, slow = Workers(slots=2), ISOLATED_COST + PROFILE
    for count, sizes in ((6, [3, 1]), (40, [6, 6])):
        items = [Item(b"text", slow, graph_cost=ISOLATED_COST)] * count
        await workers.scheduler.submit(items, Route(workers.run, "large"), Caller())
        await workers.submit("profile", [PROFILE])
        assert [len(batch.payloads) for batch in workers.running] == [*sizes, 1]
        assert not any(batch.isolated for batch in workers.running)
        while workers.running:
            await workers.finish()


class Simulation:
    """Random callers, sizes, cancellations and worker failures. Each step checks the rules."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        items, size = random.choice([1, 3, 40, 100, 4096]), random.choice([300, 4000, 2**26])
        self.workers = Workers(items, size, random.randint(1, 3), random.randint(1, 2))
        self.costs, self.poison, self.withdrawn = {}, set(), set()
        self.successes, self.outcomes = Counter(), Counter()
        self.killed_alone = set()

    def make_items(self):
        random, items = self.random, []
        mix = random.sample([PROFILE, PROFILE, TIMELINE, PICTURE, 30_000, ISOLATED_COST], 2)
        for _ in range(random.choice([0, 1, 1, 3, 12, 45])):
            payload = f"{len(self.costs)} ".encode().ljust(random.choice([8, 8, 8, 100]))
            self.costs[payload] = random.choice(mix)
            items.append(Item(payload, self.costs[payload]))
            if random.random() < 0.01:
                self.poison.add(payload)
        return items

    async def request(self, caller, submitted):
        items, option = self.make_items(), self.random.choice(["role", "role", "bot"])
        scheduler = self.workers.scheduler
        try:
            if not caller.is_stream:
                scheduler.check_room(items)
            reply = await scheduler.submit(items, Route(self.workers.run, option), caller)
            submitted.set()
            results = await reply
        except RequestRefused:
            self.outcomes["refused"] += 1
            self.withdrawn.update(item.payload for item in items)
        except asyncio.CancelledError:
            self.outcomes["cancelled"] += 1
            self.withdrawn.update(item.payload for item in items)
        else:
            self.outcomes["answered"] += 1
            for payload, result in zip((item.payload for item in items), results, strict=True):
                if payload in self.poison:
                    assert isinstance(result, WorkerLost)
                else:
                    assert (result, self.successes[payload]) == ((option, payload), 1)
        finally:
            submitted.set()

    async def call_for_ever(self, is_stream, requests):
        """A stream sends its next request once the last is in the queue, as the server reads it."""
        stream = Caller(is_stream=True)
        while True:
            submitted = asyncio.Event()
            caller = stream if is_stream else Caller()
            requests.append(task := asyncio.create_task(self.request(caller, submitted)))
            await (submitted.wait() if is_stream else asyncio.wait([task]))
            if len(unanswered := [each for each in requests if not each.done()]) > 2:
                await asyncio.wait(unanswered[:1])
            await self.next_step.wait()

    async def step(self, batch):
        """End this batch, and check the rules."""
        if batch:
            payloads = batch.payloads
            by_chance = self.random.random() < 0.03 and not self.killed_alone & set(payloads)
            if by_chance or self.poison & set(payloads):
                self.killed_alone.update(payloads if batch.isolated else ())
                batch.crash()
            else:
                self.successes.update(payloads)
                batch.finish()
        withdrawn, seen = self.withdrawn.copy(), len(self.workers.started)
        self.next_step.set()
        self.next_step.clear()
        await settle()
        limits, running = self.workers.limits, self.workers.running
        assert self.workers.scheduler.depth + sum(len(b.payloads) for b in running) <= limits.items
        # Six groups may each pass the bytes by a 32nd and one entry.
        held = sum(e.size for r in self.workers.scheduler._requests.values() for e in r.entries)
        assert held <= limits.bytes + 6 * (limits.bytes / 32 + max(limits.bytes / 32, 100))
        lanes = Counter(b.isolated or lane_for(self.costs[b.payloads[0]]) for b in running)
        assert lanes.pop(True, 0) <= limits.processes
        assert all(lane != "isolated" and count <= limits.slots for lane, count in lanes.items())
        for batch in self.workers.started[seen:]:
            costs = [self.costs[payload] for payload in batch.payloads]
            assert len(costs) == 1 or (sum(costs) <= BATCH and not batch.isolated)
            assert len(set(map(lane_for, costs))) == 1
            assert not withdrawn & set(batch.payloads)

    async def run(self):
        random, workers = self.random, self.workers
        self.next_step = asyncio.Event()
        requests = [[] for _ in range(random.randint(2, 7))]
        callers = [
            asyncio.create_task(self.call_for_ever(random.random() < 0.6, own)) for own in requests
        ]

        def unanswered():
            return [task for own in requests for task in own if not task.done()]

        for _ in range(120):
            await self.step(random.choice(workers.running) if workers.running else None)
            if random.random() < 0.1 and unanswered():
                random.choice(unanswered()).cancel()
                await settle()
        # No caller starves: what is open now is answered while the others keep on sending.
        waiting, steps = unanswered(), 0
        while not all(task.done() for task in waiting):
            await self.step(workers.running[0])
            assert (steps := steps + 1) < 5000
        for caller in callers:
            caller.cancel()
        await settle()
        while workers.running:
            await self.step(workers.running[0])
        assert not unanswered()
        await asyncio.gather(*(task for own in requests for task in own))
        assert max(self.successes.values()) == 1
        assert self.outcomes["answered"]
        await workers.scheduler.drained()
        assert workers.scheduler.depth == 0
        assert not any(workers.counts._memory[:])  # It has given back all that it took.


@pytest.mark.parametrize("seed", range(40))
def test_random_callers_and_failures(seed):
    asyncio.run(Simulation(seed).run())
