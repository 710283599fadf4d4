"""Each test runs against the blocking client and the asyncio one."""

import asyncio
import itertools
import queue
import socket
from datetime import UTC, datetime

import grpc
import pytest
from support import invented_accounts

from fieldmark_client import Account, AsyncClient, Client, RequestError, to_account
from fieldmark_client.messages import MAX_MESSAGE_BYTES
from fieldmark_client.packing import ACCOUNTS_PER_MESSAGE, Packer, prepare


class Blocking:
    """The asyncio client behind the blocking one's methods."""

    def __init__(self, address):
        async def connect():
            return AsyncClient(address)

        self.runner = asyncio.Runner()
        self.client = self.runner.run(connect())

    def classify(self, *arguments):
        results = self.client.classify(*arguments)
        run = self.runner.get_loop().run_until_complete
        try:
            while (result := run(anext(results, None))) is not None:
                yield result
        finally:
            run(results.aclose())

    def __getattr__(self, name):
        return lambda *arguments: self.runner.run(getattr(self.client, name)(*arguments))

    def close(self):
        self.runner.run(self.client.close())
        self.runner.close()


@pytest.fixture(params=[Client, Blocking], ids=["sync", "asyncio"])
def kind(request):
    return request.param


@pytest.fixture
def client(kind, server):
    opened = kind(server.address)
    yield opened
    opened.close()


def test_results_come_in_order(client, classify):
    accounts = invented_accounts(700, pictures=0.02)
    assert list(client.classify(iter(accounts))) == classify(*accounts)
    assert list(client.classify([])) == []
    assert client.classify_one(accounts[0]) == classify(accounts[0])[0]
    assert "role" in [model.name for model in client.list_models()]


def test_an_endless_source_is_read_only_a_little_ahead(client):
    numbers = itertools.count()
    results = client.classify({"id": number} for number in numbers)
    assert [result.id for result in itertools.islice(results, 500)] == list(map(str, range(500)))
    results.close()
    assert next(numbers) < 2500


def test_a_bad_account_costs_only_itself(client):
    accounts = [
        {"id": "1", "name": "Ann"},
        {"id": "2", "followers": -1},
        Account(id="3", avatar=bytes(MAX_MESSAGE_BYTES)),
        "not an account",
        Account(id="5", name="Ann", avatar=bytes(MAX_MESSAGE_BYTES // 2)),
        Account(id="6", name="Ann", avatar=bytes(MAX_MESSAGE_BYTES // 2)),
    ]
    codes = [(result.id, result.error.code) for result in client.classify(accounts)]
    assert codes == [("1", 0), ("2", 3), ("3", 3), ("", 3), ("5", 0), ("6", 0)]


def test_a_reused_message_is_sent_as_it_was(client):
    def refilled(account=Account()):  # noqa: B008
        for number in range(50):
            account.id = str(number)
            yield account

    assert [result.id for result in client.classify(refilled())] == list(map(str, range(50)))


def test_a_failing_source_raises_after_its_results(client):
    def source():
        yield {"id": "1"}
        raise KeyError("mine")

    results = client.classify(source())
    assert next(results).id == "1"
    with pytest.raises(KeyError, match="mine"):
        next(results)


def test_an_unknown_model_raises(client):
    with pytest.raises(RequestError, match="nope") as refusal:
        list(client.classify([{}], ["nope"]))
    assert refusal.value.code == grpc.StatusCode.NOT_FOUND


def test_an_absent_server_raises(kind):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = kind(f"127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(RequestError) as refusal:
            list(client.classify([{}]))
        client.close()
    assert refusal.value.code == grpc.StatusCode.UNAVAILABLE


def test_a_live_source_is_answered_without_waiting_for_more(server):
    feed = queue.Queue()
    with Client(server.address) as client:
        results = client.classify(iter(lambda: feed.get(timeout=30), None))
        for number in range(3):
            feed.put({"id": number})
            assert next(results).id == str(number)
        feed.put(None)
        assert list(results) == []


def test_an_async_source_is_streamed(server):
    async def source():
        for number in range(5):
            await asyncio.sleep(0)
            yield {"id": number}

    async def scenario():
        async with AsyncClient(server.address) as client:
            return [result.id async for result in client.classify(source())]

    assert asyncio.run(scenario()) == list("01234")


@pytest.mark.parametrize(("avatar", "expected"), [(0, ACCOUNTS_PER_MESSAGE), (300_000, 4)])
def test_messages_fill_by_count_or_bytes(avatar, expected):
    packer = Packer(())
    while packer.can_add():
        packer.add(prepare(Account(avatar=bytes(avatar))))
    assert len(packer.next_request(0).accounts) == expected


def test_python_values_stand_for_json_ones():
    when = datetime(2020, 1, 2, tzinfo=UTC)
    record = {"id": 7, "avatar": b"\xff", "created_at": when, "name": None, "label": "brand"}
    assert to_account(record) == Account(id="7", avatar=b"\xff", created_at=when)
