"""Scheduling for a GPU, with stand-ins for it. Nothing here runs on one."""

import signal
from random import Random

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from hostile_inputs import long_bio
from scripted_server import ScriptedServer, ids, profile, timeline
from support import invented_picture, saved, wait_until

from fieldmark.inference.workload import split_by_cost
from fieldmark.loadtest.accounts import generate
from fieldmark_client import Account
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest

AVATAR = saved(invented_picture(Random(0)), "JPEG")
# An engine that says it is on CUDA, records the device asked of it, and fails once it is told to.
# The tests give its calls their large fixed cost, by holding them.
STAND_IN = """
if is_worker:
    from collections import Counter
    from types import SimpleNamespace
    from google.protobuf.wrappers_pb2 import StringValue
    from fieldmark.errors import DeviceFailed

    def check():
        if (folder / "broken").exists():
            raise DeviceFailed("CUDA failure 700")

    class StandIn:
        def __init__(self, folders, device):
            with open(folder / "devices", "a") as devices:
                print(device, file=devices)
            check()
            self.device, self.models, self.select = "cuda", {}, lambda names: ()

        def classify(self, accounts, *options):
            check()
            results = [StringValue(value=each.id).SerializeToString() for each in accounts]
            return results, Counter(), 0, 0, ()

    sys.modules["fieldmark.inference.engine"] = SimpleNamespace(Engine=StandIn)
    sys.modules["fieldmark.inference.session"] = SimpleNamespace(Device=str)
else:
    from fieldmark.serving.workers import pool
    pool.START_WAITS = (0, 0, 0)
"""


def picture(marker):
    return Account(id=f"<{marker}>", avatar=AVATAR)


def test_pictures_leave_at_once_when_alone_and_256_at_a_time_under_load():
    (full,) = generate("full", 1)
    with ScriptedServer("--workers", 1, site=STAND_IN) as server:
        held = server.hold("first", picture)
        full.id = "<queued>"
        stream = server.stub.ClassifyStream(iter([ClassifyRequest(accounts=[full])] * 520))
        server.wait_for_depth(520)
        cheap = server.send(profile("profile"), timeline("timeline"))
        assert ids(cheap.result(timeout=60)) == ["profile", "timeline"]
        server.release("first")
        assert ids(held.result()) and sum(len(each.results) for each in stream) == 520
        assert [len(call) for call in server.calls] == [1, 1, 1, 256, 256, 8]


def test_every_worker_gets_the_first_ones_device():
    with ScriptedServer("--workers", 4, site=STAND_IN) as server:

        def devices():
            return (server.folder / "devices").read_text().split()

        assert devices() == ["auto", "cuda"]
        min(server.workers, key=lambda worker: worker.create_time()).kill()
        assert server.send(Account.FromString(long_bio())).result().results  # In isolation.
        wait_until(lambda: len(devices()) == 4)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reloaded" in server.log)
        assert devices() == ["auto"] + ["cuda"] * 5


def test_a_device_that_keeps_failing_ends_its_worker_and_then_the_server():
    with ScriptedServer("--workers", 1, site=STAND_IN) as server:
        statuses = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest())
        response = health_pb2.HealthCheckResponse
        assert next(statuses).status == response.SERVING
        (server.folder / "broken").touch()
        call = server.send(picture("doomed"))
        assert next(statuses).status == response.NOT_SERVING
        assert server.process.wait(timeout=60) == 1
        assert "a worker failed (CUDA failure 700)" in server.log
        assert call.exception() or call.result().results[0].error.code


@pytest.mark.parametrize(("device", "most"), [("cpu", range(2, 16)), ("cuda", [256])])
def test_batches_in_process_follow_the_device(device, most):
    batches = list(split_by_cost(generate("full", 1) * 600, device))
    assert max(map(len, batches)) in most and sum(map(len, batches)) == 600
    profiles = generate("profile", 1) * 2000
    assert list(split_by_cost(profiles, device)) == list(split_by_cost(profiles, "cpu"))
