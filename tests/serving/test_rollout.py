"""Another version of a model is added, compared, promoted and rolled back, under load."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import grpc
import httpx
import outside_models as outside
import pytest
from support import ServerProcess, run, wait_until, written

import fieldmark
from fieldmark.common.errors import FieldmarkError
from fieldmark.engine.folders import find_models
from fieldmark_client import Client, RequestError
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub

BIO = {"description": "bread and soup"}


def add(models, name, **options):
    return fieldmark.import_model(models.parent / f"{name[-1]}.onnx", name, models, **options)


def link(models, target):
    (models / ".next").symlink_to(target)
    (models / ".next").replace(models / "topic")


def reload(server, outcome="done"):
    def count():
        return server.metric("fieldmark_reloads_total", outcome=outcome)

    before = count()
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: count() > before)


@pytest.fixture
def models(tmp_path):
    """`topic` is a link to its first version. The second does not know that goals are sport."""
    outside.text_pipeline(tmp_path / "1.onnx")
    outside.text_pipeline(tmp_path / "2.onnx", vocabulary=["bread", "soup", "run"])
    add(folder := tmp_path / "models", "topic@v1")
    link(folder, "topic@v1")
    return folder


def test_no_request_fails_and_each_gets_the_version_that_it_should(models, tmp_path):
    first, stop = fieldmark.list_models(models)[-1].version, Event()

    def load(call, pin):
        """Send requests without the client's retries, and list the versions that answer."""
        request = ClassifyRequest(accounts=[BIO] * 8, model_versions={"topic": pin} if pin else {})
        versions = []
        for response in call(request for _ in iter(lambda: stop.wait(0.01), True)):
            assert not response.HasField("error"), response.error
            (version,) = {each.predictions["topic"].model_version for each in response.results}
            versions += [version] if versions[-1:] != [version] else []
        return versions

    with (
        ServerProcess("--models", models, "--http-port", 0, "--workers", 1) as server,
        grpc.insecure_channel(server.address) as channel,
        Client(server.address) as client,
        ThreadPoolExecutor(8) as pool,
    ):
        stub = ClassifierServiceStub(channel)
        calls = stub.ClassifyStream, lambda requests: map(stub.Classify, requests)

        def start(pin):
            return [pool.submit(load, call, pin) for call in calls]

        try:
            unpinned, on_first = start(None), start(first)
            second = add(models, "topic@v2").version
            reload(server)
            on_second = [*start(second), *start("v2")]
            assert set(client.classify_one(BIO).predictions) == {"bot", "role", "topic"}
            check_other_ways_in(server, first, second, tmp_path)
            for target in ("topic@v2", "topic@v1"):
                link(models, target)
                reload(server)
                counted = {"model": "topic", "version": second, "label": "food"}
                assert server.metric("fieldmark_labels_total", **counted) > 0

            add(models, "topic@v1", labels="cooking,sport")
            reload(server, "failed")
            assert "from ['food', 'sport'] to ['cooking', 'sport']" in server.log
            assert client.classify_one(BIO).predictions["topic"].label == "food"
        finally:
            stop.set()
        for futures, expected in (
            (unpinned, [first, second, first]),
            (on_first, [first]),
            (on_second, [second]),
        ):
            assert [future.result() for future in futures] == [expected] * len(futures)
        with pytest.raises(RequestError, match=f"FAILED_PRECONDITION.*'v3'.*{second}"):
            client.classify_one(BIO, model_versions={"topic": "v3"})


def check_other_ways_in(server, first, second, folder):
    listed = run("models", "list", "--server", server.address, "--format", "jsonl").stdout
    versions = {row["name"]: row["version"] for row in map(json.loads, listed.splitlines())}
    assert [versions[name] for name in ("topic", "topic@v1", "topic@v2")] == [first, first, second]
    with httpx.Client(base_url=f"http://{server.http_address}/v2/models", trust_env=False) as http:
        assert http.get("topic").json()["versions"] == [first, second]
        inputs = [{"name": "description", "datatype": "BYTES", "shape": [1], "data": ["soup"]}]
        answer = http.post("topic/versions/v2/infer", json={"inputs": inputs}).json()
        assert (answer["model_name"], answer["model_version"]) == ("topic", second)
        assert answer["outputs"][0]["data"] == ["food"]
    sample = written(folder / "sample.jsonl", BIO)
    compared = run("models", "compare", "topic", "topic@v2", sample, "--server", server.address)
    assert f"From topic ({first}) to topic@v2 ({second}), 0 of 1 labels change" in compared.stdout


def test_compare_lists_the_changed_accounts_and_scores_those_with_labels(models, tmp_path):
    second = add(models, "topic@v2")
    rows = [
        {"id": "same", "description": "bread", "label": "food"},
        {"id": "=moved", "description": "rye", "label": "Food"},
        {"id": "unlabelled", "description": "fresh rye"},
        {"id": "unknown", "description": "run", "label": "music"},
    ]
    file = written(tmp_path / "in.jsonl", *rows)
    found = fieldmark.compare_models("topic", second.folder, file, own_models=models)
    assert [change.id for change in found.changes] == ["=moved", "unlabelled"]
    assert (found.accounts, found.moves) == (4, {("food", "sport"): 2})
    assert [(each.accounts, each.accuracy) for each in found.scores] == [(2, 1), (2, 0.5)]
    outcome = run(
        "models", "compare", "topic", "topic@v2", file, "--models", models, "--format=csv"
    )
    assert [line.split(",")[0] for line in outcome.stdout.split()] == [
        "id",
        "'=moved",
        "unlabelled",
    ]
    assert "2 of 4 labels change (50.0%)" in outcome.stderr
    assert '"music"' in outcome.stderr


def test_a_version_is_not_replaced_through_a_link_to_it(models):
    with pytest.raises(FieldmarkError, match="is a link to topic@v1, which would be replaced"):
        fieldmark.import_model(models.parent / "2.onnx", "topic", models)


def test_another_version_runs_only_when_it_is_named(models):
    second = add(models, "topic@v2")
    (usual,) = fieldmark.classify([BIO], own_models=models)
    (named,) = fieldmark.classify([BIO], "topic@v2", models)
    assert set(usual.predictions) == {"bot", "role", "topic"}
    assert named.predictions["topic@v2"].model_version == second.version
    assert find_models(second.folder)["topic"] == second.folder
