"""The real server and graphs, with a gate in front of the engine that holds batches still."""

import asyncio
import threading
from contextlib import asynccontextmanager

import grpc
import pytest
from support import invented_accounts

from fieldmark.inference.workload import BATCH_COST, PICTURE_COST
from fieldmark.serving.batcher import Batcher
from fieldmark.serving.server import running_server
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub


class Gated:
    def __init__(self, engine, monkeypatch, holds=bool):
        self.batches, self.replies = [], []
        self.permits = threading.Semaphore(0)
        classify, submit = engine.classify, Batcher.submit

        def held_classify(accounts, models):
            self.batches.append([account.id for account in accounts])
            assert not holds(accounts) or self.permits.acquire(timeout=60)
            return classify(accounts, models)

        def noted_submit(*arguments):
            self.replies.append(submit(*arguments))
            return self.replies[-1]

        monkeypatch.setattr(engine, "classify", held_classify)
        monkeypatch.setattr(Batcher, "submit", noted_submit)
        self.engine = engine

    @asynccontextmanager
    async def serving(self, workers=1):
        async with (
            asyncio.timeout(60),
            running_server(self.engine, "127.0.0.1", 0, 0, workers) as addresses,
            grpc.aio.insecure_channel(addresses.grpc) as channel,
        ):
            self.stub = ClassifierServiceStub(channel)
            yield

    async def send(self, accounts, stream=False, models=()):
        """Start a call, and return once the server has queued it."""
        request, before = ClassifyRequest(accounts=accounts, models=models), len(self.replies)
        call = self.stub.ClassifyStream([request]) if stream else self.stub.Classify(request)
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


def test_streams_and_unary_calls_share_a_batch_and_get_their_own_rows(callers, engine, monkeypatch):
    groups, expected = callers
    gate = Gated(engine, monkeypatch)

    async def scenario():
        async with gate.serving():
            calls = [await gate.send(group, stream=n == 2) for n, group in enumerate(groups)]
            gate.permits.release(2)
            return [await (call.read() if n == 2 else call) for n, call in enumerate(calls)]

    assert [list(response.results) for response in asyncio.run(scenario())] == expected
    assert gate.batches == [ids(groups[0]), ids(*groups[1:])]


@pytest.mark.parametrize("stream", [False, True], ids=["unary", "stream"])
@pytest.mark.parametrize("mid_batch", [False, True], ids=["queued", "mid-batch"])
def test_a_cancelled_caller_harms_no_other(callers, engine, monkeypatch, stream, mid_batch):
    groups, expected = callers
    gate = Gated(engine, monkeypatch)

    async def scenario():
        async with gate.serving():
            calls = [await gate.send(group, stream and n == 2) for n, group in enumerate(groups)]
            if mid_batch:
                gate.permits.release()
                await until(lambda: len(gate.batches) == 2)
            calls.pop(2).cancel()
            await until(gate.replies[2][0].cancelled)
            gate.permits.release(3)
            responses = [await call for call in calls]
            return [*responses, await (await gate.send(groups[2]))]

    results = [list(response.results) for response in asyncio.run(scenario())]
    assert results == [expected[0], expected[1], expected[3], expected[2]]
    assert gate.batches[1] == (ids(*groups[1:]) if mid_batch else ids(groups[1], groups[3]))


def test_a_profile_does_not_wait_behind_another_callers_pictures(callers, engine, monkeypatch):
    groups, expected = callers
    gate = Gated(engine, monkeypatch, holds=lambda accounts: accounts[0].avatar)

    async def scenario():
        async with gate.serving():
            pictures = await gate.send(invented_accounts(30, seed=9, pictures=1))
            response = await (await gate.send(groups[0]))
            assert not pictures.done()
            gate.permits.release(30)
            await pictures
            return response

    assert list(asyncio.run(scenario()).results) == expected[0]


@pytest.mark.parametrize(("count", "pictures"), [(40, 1), (900, 0)])
def test_one_request_fills_every_worker(engine, monkeypatch, count, pictures):
    gate = Gated(engine, monkeypatch)

    async def scenario():
        async with gate.serving(workers=3):
            call = await gate.send(invented_accounts(count, pictures=pictures), stream=True)
            await until(lambda: len(gate.batches) == 3)
            gate.permits.release(count)
            return await call.read()

    assert len(asyncio.run(scenario()).results) == count


def test_batches_are_bounded_by_cost(engine, monkeypatch):
    accounts = invented_accounts(20, pictures=1)
    gate = Gated(engine, monkeypatch)
    gate.permits.release(20)

    async def scenario():
        async with gate.serving():
            return await (await gate.send(accounts))

    assert ids(asyncio.run(scenario()).results) == ids(accounts)
    assert 1 < max(map(len, gate.batches)) <= BATCH_COST / PICTURE_COST
