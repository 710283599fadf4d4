"""`ClassifyRequest.model_versions`, on every transport of a real server."""

import json
import shutil
import signal
from itertools import count

import grpc
import httpx
import pytest
from support import ServerProcess, wait_until

from fieldmark.common.errors import Code
from fieldmark.engine.folders import SHIPPED_MODELS
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest, ClassifyResponse, ListModelsRequest
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub

ANN = [{"name": "Ann Quill", "followers": 3, "following": 9}]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    shutil.copytree(SHIPPED_MODELS / "bot", folder / "own")
    return folder


@pytest.fixture(scope="module")
def server(models):
    with ServerProcess(
        "--models", models, "--http-port", 0, "--workers", 1, "--allow-label-changes"
    ) as running:
        yield running


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.address) as channel:
        yield ClassifierServiceStub(channel)


def version(stub, name="own"):
    return {each.name: each.version for each in stub.ListModels(ListModelsRequest()).models}[name]


def pinned(accounts=ANN, models=(), **versions):
    return ClassifyRequest(accounts=accounts, models=models, model_versions=versions)


def post(server, body, media_type="application/json"):
    url, headers = f"http://{server.http_address}/v1/classify", {"content-type": media_type}
    return httpx.post(url, content=body, headers=headers, timeout=60, trust_env=False)


@pytest.mark.parametrize("accounts", [ANN, [], [{"description": "a " * 500}] * 600], ids=len)
def test_a_unary_call_is_refused_with_both_versions(stub, accounts):
    served = version(stub)
    assert len(stub.Classify(pinned(accounts, own=served)).results) == len(accounts)
    with pytest.raises(grpc.RpcError) as refusal:
        stub.Classify(pinned(accounts, own="stale", role=version(stub, "role")))
    assert refusal.value.code() == grpc.StatusCode.FAILED_PRECONDITION
    assert all(part in refusal.value.details() for part in ("own", "'stale'", served))


def test_a_stream_goes_on_after_a_refusal(stub):
    requests = [
        pinned(own="stale"),
        pinned(own=""),
        pinned(models=["role"], own="stale"),
        pinned(absent="1"),
        pinned(models=["role"], own=version(stub)),
    ]
    *refused, answered = stub.ClassifyStream(iter(requests))
    assert [each.error.code for each in refused] == [Code.FAILED_PRECONDITION] * 3 + [
        Code.NOT_FOUND
    ]
    assert not any(each.results for each in refused)
    assert list(answered.results[0].predictions) == ["role"]


@pytest.mark.parametrize("key", ["model_versions", "modelVersions"])
def test_json_over_http(server, stub, key):
    def send(pins):
        return post(server, json.dumps({"accounts": ANN, "request_id": "r", key: pins}))

    served, refused = version(stub), send({"own": "stale"})
    assert refused.status_code == 412
    assert refused.json()["request_id"] == "r"
    assert refused.json()["error"]["code"] == Code.FAILED_PRECONDITION
    assert served in refused.json()["error"]["message"]
    assert [send(pins).status_code for pins in ({"own": served}, {}, None)] == [200] * 3
    for malformed in (["own"], served, {"own": None}, {"own": "v" * 10**6}):
        assert "model_versions" in send(malformed).json()["error"]["message"]


def test_protobuf_over_http(server, stub):
    def send(pin):
        return post(server, pinned(own=pin).SerializeToString(), "application/x-protobuf")

    assert send(version(stub)).status_code == 200
    assert (refused := send("stale")).status_code == 412
    assert ClassifyResponse.FromString(refused.content).error.code == Code.FAILED_PRECONDITION


def test_no_pinned_request_is_answered_by_the_version_that_a_reload_brings(server, stub, models):
    first, manifest = version(stub), models / "own/manifest.json"
    content = json.loads(manifest.read_text())
    manifest.write_text(json.dumps(content | {"labels": content["labels"][::-1]}))
    answers = []

    def requests():
        for number in count():
            if number == 20:
                server.process.send_signal(signal.SIGHUP)
            if answers[-1:] == [Code.FAILED_PRECONDITION]:
                return
            yield pinned(ANN * 50, ["own"], own=first)

    for response in stub.ClassifyStream(requests(), timeout=120):
        versions = {result.predictions["own"].model_version for result in response.results}
        answers.append(response.error.code or versions)
    change = answers.index(Code.FAILED_PRECONDITION)
    assert change >= 20
    assert answers == [{first}] * change + [Code.FAILED_PRECONDITION] * (len(answers) - change)
    wait_until(lambda: "reloaded" in server.log)
    assert version(stub) != first
    assert stub.Classify(pinned(own=version(stub))).results
