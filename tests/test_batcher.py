"""The real server and graphs, with a gate in front of the workers that holds batches still."""

import asyncio
from concurrent.futures import Future
from contextlib import asynccontextmanager

import grpc
import pytest
from support import invented_accounts

from fieldmark.inference.workload import BATCH_COST, PICTURE_COST
from fieldmark.serving.batcher import Batcher
from fieldmark.serving.pool import Pool
from fieldmark.serving.queue import Caller, Entry, Queue
from fieldmark.serving.server import Server
from fieldmark.serving.settings import Settings
from fieldmark_client import Account
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub


class Gated:
    def __init__(self, monkeypatch, holds=bool):
        self.batches, self.replies = [], []
        self.permits = 0
        call, submit = Pool.call, Batcher.submit

        async def held_call(pool, requests, *rest):
            accounts = ClassifyRequest.FromString(requests).accounts
            self.batches.append([account.id for account in accounts])
            if holds(accounts):
                await until(lambda: self.permits)
                self.permits -= 1
            return await call(pool, requests, *rest)

        def noted_submit(batcher, entries, *rest):
            self.replies.append([entry.reply for entry in entries])
            submit(batcher, entries, *rest)

        monkeypatch.setattr(Pool, "call", held_call)
        monkeypatch.setattr(Batcher, "submit", noted_submit)

    def release(self, batches=1):
        self.permits += batches

    @asynccontextmanager
    async def serving(self, workers=1, **settings):
        server = Server(Settings(port=0, metrics_port=0, workers=workers, **settings))
        async with (
            asyncio.timeout(90),
            server.running(),
            grpc.aio.insecure_channel(server.address) as channel,
        ):
            self.stub = ClassifierServiceStub(channel)
            yield

    async def send(self, accounts, stream=False, timeout=None):
        """Start a call, and return once the server has queued it."""
        request, before = ClassifyRequest(accounts=accounts), len(self.replies)
        call = (
            self.stub.ClassifyStream([request])
            if stream
            else self.stub.Classify(request, timeout=timeout)
        )
        await until(lambda: len(self.replies) > before)
        return call


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


def ids(*groups):
    return [account.id for group in groups for account in group]


@pytest.fixture
def callers(classify):
    groups = [invented_accounts(3, seed, pictures=0) for seed in range(4)]
    return groups, [classify(*group) for group in groups]


def test_streams_and_unary_calls_share_a_batch_and_get_their_own_rows(callers, monkeypatch):
    groups, expected = callers
    gate = Gated(monkeypatch)

    async def scenario():
        async with gate.serving():
            calls = [await gate.send(group, stream=n == 2) for n, group in enumerate(groups)]
            gate.release(2)
            return [await (call.read() if n == 2 else call) for n, call in enumerate(calls)]

    assert [list(response.results) for response in asyncio.run(scenario())] == expected
    assert gate.batches == [ids(groups[0]), ids(*groups[1:])]


@pytest.mark.parametrize("stream", [False, True], ids=["unary", "stream"])
@pytest.mark.parametrize("mid_batch", [False, True], ids=["queued", "mid-batch"])
def test_a_cancelled_caller_harms_no_other(callers, monkeypatch, stream, mid_batch):
    groups, expected = callers
    gate = Gated(monkeypatch)

    async def scenario():
        async with gate.serving():
            calls = [await gate.send(group, stream and n == 2) for n, group in enumerate(groups)]
            if mid_batch:
                gate.release()
                await until(lambda: len(gate.batches) == 2)
            calls.pop(2).cancel()
            await until(gate.replies[2][0].cancelled)
            gate.release(3)
            responses = [await call for call in calls]
            return [*responses, await (await gate.send(groups[2]))]

    results = [list(response.results) for response in asyncio.run(scenario())]
    assert results == [expected[0], expected[1], expected[3], expected[2]]
    assert gate.batches[1] == (ids(*groups[1:]) if mid_batch else ids(groups[1], groups[3]))


def test_a_profile_does_not_wait_behind_another_callers_pictures(callers, monkeypatch):
    groups, expected = callers
    gate = Gated(monkeypatch, holds=lambda accounts: accounts[0].avatar)

    async def scenario():
        async with gate.serving():
            pictures = await gate.send(invented_accounts(30, seed=9, pictures=1))
            response = await (await gate.send(groups[0]))
            assert not pictures.done()
            gate.release(30)
            await pictures
            return response

    assert list(asyncio.run(scenario()).results) == expected[0]


@pytest.mark.parametrize(("count", "pictures"), [(40, 1), (900, 0)])
def test_one_request_fills_every_worker(monkeypatch, count, pictures):
    gate = Gated(monkeypatch)

    async def scenario():
        async with gate.serving(workers=3):
            call = await gate.send(invented_accounts(count, pictures=pictures), stream=True)
            await until(lambda: len(gate.batches) == 3)
            gate.release(count)
            return await call.read()

    assert len(asyncio.run(scenario()).results) == count


def test_batches_are_bounded_by_cost(monkeypatch):
    accounts = invented_accounts(20, pictures=1)
    gate = Gated(monkeypatch)
    gate.release(20)

    async def scenario():
        async with gate.serving():
            return await (await gate.send(accounts))

    assert ids(asyncio.run(scenario()).results) == ids(accounts)
    assert 1 < max(map(len, gate.batches)) <= BATCH_COST / PICTURE_COST


def test_work_past_its_deadline_is_never_run(callers, monkeypatch):
    groups, _ = callers
    gate = Gated(monkeypatch)

    async def scenario():
        async with gate.serving():
            calls = [await gate.send(groups[n], timeout=1 if n == 1 else None) for n in range(3)]
            assert await calls[1].code() == grpc.StatusCode.DEADLINE_EXCEEDED
            await until(gate.replies[1][0].cancelled)
            gate.release(2)
            await calls[2]

    asyncio.run(scenario())
    assert gate.batches == [ids(groups[0]), ids(groups[2])]


@pytest.mark.parametrize(
    ("bound", "accounts"),
    [({"queue_accounts": 5}, [Account()] * 3), ({"queue_mib": 1}, [Account(id="x" * 600_000)])],
    ids=["count", "bytes"],
)
def test_past_the_bound_a_unary_call_is_refused_and_a_stream_waits(monkeypatch, bound, accounts):
    gate = Gated(monkeypatch)
    request = ClassifyRequest(accounts=accounts)

    async def scenario():
        async with gate.serving(**bound):
            unary = [await gate.send(accounts) for _ in range(2)]
            assert await gate.stub.Classify(request).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
            streams = [await gate.send(accounts, stream=True) for _ in range(2)]
            streams.append(gate.stub.ClassifyStream([request]))
            await asyncio.sleep(0.5)
            assert len(gate.replies) == 4
            gate.release(10)
            responses = await asyncio.gather(*unary, *(stream.read() for stream in streams))
            return [*responses, await gate.stub.Classify(request)]

    assert [len(each.results) for each in asyncio.run(scenario())] == [len(accounts)] * 6


def test_a_call_that_would_miss_its_deadline_is_refused_at_once(monkeypatch):
    gate = Gated(monkeypatch)
    accounts = invented_accounts(1, pictures=1)

    async def scenario():
        async with gate.serving():
            backlog = await gate.send(accounts * 1000)
            code = await gate.stub.Classify(ClassifyRequest(accounts=accounts), timeout=5).code()
            backlog.cancel()
            gate.release(1000)
            return code

    assert asyncio.run(scenario()) == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_greedy_stream_does_not_starve_a_later_caller(monkeypatch):
    gate = Gated(monkeypatch)
    greedy, modest = invented_accounts(200, pictures=1), invented_accounts(3, 1, pictures=1)

    async def scenario():
        async with gate.serving():
            calls = [await gate.send(accounts, stream=True) for accounts in (greedy, modest)]
            gate.release(200)
            await asyncio.gather(*(call.read() for call in calls))

    asyncio.run(scenario())
    assert len(gate.batches) > 25
    assert set(ids(modest)) <= {*gate.batches[1], *gate.batches[2]}


def test_a_lone_call_for_another_model_is_not_starved_by_overlapping_batches():
    queue, greedy = Queue(cores=2), Caller()
    for _ in range(50):
        queue.append(Entry(b"", 200, 20_000, Future()), ("role",), greedy)
    running = [queue.take_batch(), queue.take_batch()]
    queue.append(Entry(b"", 1, 100, Future()), ("bot",), Caller())
    for finished in range(3):
        queue.finish(running[finished])
        running.append(queue.take_batch())
    assert ("bot",) in [batch.lane.models for batch in running]
