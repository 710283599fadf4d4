"""Real server processes that are killed, reloaded, stopped and swamped."""

import asyncio
import itertools
import os
import shutil
import signal
import socket
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from support import ServerProcess, free_port, invented_accounts, program, wait_until

from fieldmark.inference.folders import SHIPPED_MODELS
from fieldmark.loadtest.accounts import as_messages, generate
from fieldmark.loadtest.load import Run
from fieldmark.loadtest.target import connect
from fieldmark_client import Account, AsyncClient, Client, RequestError
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub

ACCOUNTS = invented_accounts(101, pictures=0.01)
REQUEST = ClassifyRequest(accounts=ACCOUNTS[:20], models=["role"])
POISON = """
import os, sys
if "fieldmark.serving.worker" in sys.orig_argv:
    from fieldmark.inference.engine import Engine
    classify = Engine.classify
    def crash(engine, accounts, models):
        if "poison" in [account.id for account in accounts]:
            os._exit(139)
        return classify(engine, accounts, models)
    Engine.classify = crash
"""


def numbered(count):
    for number, account in zip(range(count), itertools.cycle(ACCOUNTS)):
        copy = Account()
        copy.CopyFrom(account)
        copy.id = str(number)
        yield copy


@pytest.fixture(scope="module")
def is_right(classify):
    expected = [result.predictions for result in classify(*ACCOUNTS)]
    return lambda number, result: (
        result.id == str(number) and result.predictions == expected[number % len(expected)]
    )


@contextmanager
def under_load(server):
    """A stream and unary calls that retry nothing. Any failure is raised at the end."""
    stop = threading.Event()
    with grpc.insecure_channel(server.address) as channel, ThreadPoolExecutor(2) as pool:
        stub = ClassifierServiceStub(channel)
        expected = stub.Classify(REQUEST)

        def unary():
            while not stop.is_set():
                assert stub.Classify(REQUEST) == expected

        def stream():
            sent, room = itertools.count(), threading.Semaphore(8)
            requests = (
                REQUEST for _ in iter(stop.is_set, True) if room.acquire() and next(sent) >= 0
            )
            answers = [(each == expected, room.release()) for each in stub.ClassifyStream(requests)]
            assert answers == [(True, None)] * next(sent) != []

        callers = [pool.submit(unary), pool.submit(stream)]
        try:
            yield
        finally:
            stop.set()
        for caller in callers:
            caller.result(timeout=60)


def test_a_replica_killed_mid_stream_loses_and_doubles_nothing(is_right):
    haproxy, port = program("haproxy"), free_port()
    with ServerProcess() as one, ServerProcess() as two:
        addresses = {"REPLICA_ONE": one.address, "REPLICA_TWO": two.address}
        addresses["BALANCER_ADDRESS"] = f"127.0.0.1:{port}"
        config = Path(__file__).parents[1] / "deploy/haproxy.cfg"
        with subprocess.Popen([haproxy, "-db", "-f", config], env=addresses) as balancer:
            try:
                wait_until(lambda: is_listening(port))
                right = []
                with Client(addresses["BALANCER_ADDRESS"]) as client:
                    for number, result in enumerate(client.classify(numbered(50_000))):
                        right.append(is_right(number, result))
                        if number == 15_000:
                            (busy,) = (s for s in (one, two) if s.metric("fieldmark_open_streams"))
                            orphans = busy.workers
                            busy.process.kill()
            finally:
                balancer.terminate()
        assert right == [True] * 50_000
        survivor = one if busy is two else two
        assert survivor.metric("fieldmark_accounts_total", model="role") > 30_000
    wait_until(lambda: not any(map(is_alive, orphans)))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_asyncio_client_outlasts_a_restart_but_not_a_server_that_stays_away(is_right):
    port = free_port()

    async def scenario():
        servers = [await asyncio.to_thread(ServerProcess, "--port", port)]
        async with AsyncClient(servers[0].address) as client:
            number = 0
            async for result in client.classify(numbered(5000)):
                assert is_right(number, result)
                if (number := number + 1) == 500:
                    servers[0].process.kill()
                    restart = asyncio.create_task(asyncio.to_thread(ServerProcess, "--port", port))
        assert number == 5000
        return await restart

    with asyncio.run(scenario()) as second, Client(second.address, retry_seconds=1) as client:
        results = client.classify(numbered(10**6))
        next(results)
        second.process.kill()
        with pytest.raises(RequestError, match="UNAVAILABLE"):
            list(results)


def test_old_streams_are_closed_with_nothing_lost_or_run_twice(is_right):
    with ServerProcess("--max-connection-age", 1) as server, Client(server.address) as client:
        with grpc.insecure_channel(server.address) as channel:
            hold = threading.Event()
            idle = ClassifierServiceStub(channel).ClassifyStream(iter(hold.wait, True))
            count = 0
            for count, result in enumerate(client.classify(numbered(12_000)), start=1):
                assert is_right(count - 1, result)
            assert idle.code() == grpc.StatusCode.UNAVAILABLE
            hold.set()
        assert count == server.metric("fieldmark_accounts_total", model="role") == 12_000


def test_reloads_and_a_dead_worker_fail_no_request(tmp_path):
    shutil.copytree(SHIPPED_MODELS / "bot", tmp_path / "first")
    with (
        ServerProcess("--models", tmp_path, "--workers", 2) as server,
        Client(server.address) as client,
    ):

        def reload(outcome):
            server.process.send_signal(signal.SIGHUP)
            wait_until(lambda: server.metric("fieldmark_reloads_total", outcome=outcome) == 1)
            return {model.name for model in client.list_models()} - {"role", "bot"}

        with under_load(server):
            (tmp_path / "first").rename(tmp_path / "second")
            assert reload("done") == {"second"}
            (tmp_path / "second/combiner.onnx").write_bytes(b"broken")
            assert reload("failed") == {"second"}
            (worker,) = server.workers
            worker.kill()
            assert (
                client.classify_one({"name": "Ann"}, ["second"], 120)
                .predictions["second"]
                .model_version
            )
        assert f"{tmp_path / 'second/combiner.onnx'} does not match its checksum" in server.log
        assert server.metric("fieldmark_worker_deaths_total") == 1
    assert server.process.returncode == 0


def test_an_account_that_crashes_workers_fails_alone(tmp_path, is_right):
    (tmp_path / "sitecustomize.py").write_text(POISON)
    accounts = list(numbered(3))
    accounts[1].id = "poison"
    with (
        ServerProcess(PYTHONPATH=str(tmp_path)) as server,
        grpc.insecure_channel(server.address) as channel,
    ):
        first, poisoned, last = (
            ClassifierServiceStub(channel).Classify(ClassifyRequest(accounts=accounts)).results
        )
    assert is_right(0, first)
    assert is_right(2, last)
    assert (poisoned.id, poisoned.error.code) == ("poison", grpc.StatusCode.INTERNAL.value[0])


def test_sigterm_answers_all_that_was_accepted():
    pictures = ClassifyRequest(accounts=invented_accounts(1, pictures=1) * 600)
    with ServerProcess("--grace", 1) as server, grpc.insecure_channel(server.address) as channel:
        stub = ClassifierServiceStub(channel)
        health = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(health).status == health_pb2.HealthCheckResponse.SERVING
        backlog = stub.Classify.future(pictures)
        endless = stub.ClassifyStream(
            itertools.repeat(ClassifyRequest(accounts=ACCOUNTS, models=["bot"]))
        )
        next(endless)
        wait_until(lambda: server.metric("fieldmark_accounts_total", model="role"))
        # As systemd does it: to every process at once.
        for process in (*server.workers, server.process):
            os.kill(process.pid, signal.SIGTERM)
        assert next(health).status == health_pb2.HealthCheckResponse.NOT_SERVING
        answered = 1
        with pytest.raises(grpc.RpcError) as ending:
            for response in endless:
                answered += len(response.results) == len(ACCOUNTS)
        assert ending.value.code() == grpc.StatusCode.UNAVAILABLE
        assert "send what is unanswered" in ending.value.details()
        assert len(backlog.result().results) == 600
        assert server.process.wait(timeout=60) == 0
        assert answered > 5


def test_at_five_times_its_capacity_memory_levels_off_and_no_work_is_wasted():
    messages = as_messages(generate("full", 64), 8)
    outcomes = Counter()

    async def scenario(server):
        async with connect(server.address, unary=True) as classify:

            async def send(message):
                call = classify(message)
                outcomes[await call.code()] += 1
                return await call

            peak = await Run(send, messages, 8).closed_loop(6, 2)
            memory = []
            for _ in range(3):
                await Run(send, messages, 8).open_loop(5 * peak.rate, 2)
                memory.append(server.metric("process_resident_memory_bytes"))
            return memory

    with ServerProcess("--queue-accounts", 128) as server:
        first, *_, last = asyncio.run(scenario(server))
        assert last < 1.1 * first
        good, refused = grpc.StatusCode.OK, grpc.StatusCode.RESOURCE_EXHAUSTED
        assert outcomes.keys() == {good, refused}
        assert server.metric("fieldmark_accounts_total", model="role") == 8 * outcomes[good]
        assert server.metric("fieldmark_errors_total", cause="overloaded") == outcomes[refused]
