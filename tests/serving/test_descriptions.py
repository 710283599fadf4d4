"""What a server says of itself and of its answers: explanations, models, schemas and reflection."""

import subprocess

import grpc
import httpx
import jsonschema
import pytest
import tritonclient.grpc
import tritonclient.http
from google.protobuf.json_format import MessageToDict
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse
from support import invented_accounts, program
from web_support import classifier_of

from fieldmark.analysis.evaluation.explanation import explain
from fieldmark.engine.workload import EXPLANATION_BUDGET, GraphCost, Workload
from fieldmark_client import Account, Client, Post

ACCOUNTS = invented_accounts(8, pictures=0.5)


@pytest.fixture
def http(server):
    with httpx.Client(base_url=f"http://{server.http_address}", trust_env=False) as client:
        yield client


def test_an_explanation_is_the_web_apps(server, engine):
    with Client(server.address) as client:
        plain, explained = (list(client.classify(ACCOUNTS, explain=on)) for on in (False, True))
    kinds = set()
    for account, before, result in zip(ACCOUNTS, plain, explained, strict=True):
        for name, expected in explain(account, classifier_of(engine))[1].items():
            given = result.predictions[name].explanation
            assert [(each.kind, each.text, each.weight) for each in given] == [
                (kind, text, round(weight, 3)) for kind, text, weight in expected
            ]
            kinds |= {each.kind for each in given}
            del given[:]
        assert result == before
    assert kinds >= {"name", "word"}


@pytest.mark.parametrize("per_byte", [0, 10, 300])
def test_an_explanation_tries_fewer_words_of_a_slower_model(per_byte):
    account = Account(posts=[Post(text="word " * 200)] * 100)
    usual = Workload(graphs=(GraphCost("posts", 100, per_byte, 2560),))
    once, explained = (
        each.estimate(account, account.ByteSize())[0]
        for each in (usual, usual._replace(explains=True))
    )
    assert EXPLANATION_BUDGET / 2 < explained < 1.1 * EXPLANATION_BUDGET + 5 * once


@pytest.mark.parametrize("key", ["model", "model_version", "explian"])
def test_an_unknown_key_is_refused_by_name(http, key):
    refused = http.post("/v1/classify", json={"accounts": [{"name": "Ann"}], key: "x"})
    assert (refused.status_code, f"`{key}`" in refused.json()["error"]["message"]) == (400, True)
    inputs = [{"name": "name", "datatype": "BYTES", "shape": [1], "data": ["Ann"]}]
    refused = http.post("/v2/models/role/infer", json={"inputs": inputs, key: "x"})
    assert (refused.status_code, f"`{key}`" in refused.json()["error"]) == (400, True)


def test_real_messages_fit_the_openapi_document(http, engine):
    document = http.get("/openapi.json").json()
    for schema in document["components"]["schemas"].values():
        schema["additionalProperties"] = False

    def check(message, body):
        jsonschema.validate(message, document | body["content"]["application/json"]["schema"])

    classify = document["paths"]["/v1/classify"]["post"]
    accounts = [MessageToDict(each, preserving_proto_field_name=True) for each in ACCOUNTS]
    check(request := {"accounts": accounts, "explain": True}, classify["requestBody"])
    check(answer := http.post("/v1/classify", json=request).json(), classify["responses"]["200"])
    assert any("explanation" in result["predictions"]["role"] for result in answer["results"])
    check(
        http.post("/v1/classify", json={"models": ["x"]}).json(), classify["responses"]["default"]
    )
    with pytest.raises(jsonschema.ValidationError):
        check({"accounts": [{"followers": "many"}]}, classify["requestBody"])
    listed = http.get("/v1/models").json()
    check(listed, document["paths"]["/v1/models"]["get"]["responses"]["200"])
    assert {each["name"]: each["version"] for each in listed["models"]} == {
        name: model.manifest.version for name, model in engine.models.items()
    }


def test_tritons_client_reads_the_same_model_config_by_grpc_and_http(server):
    with tritonclient.grpc.InferenceServerClient(server.address) as client:
        config = client.get_model_config("role", as_json=True)["config"]
    with tritonclient.http.InferenceServerClient(server.http_address) as client:
        over_http = client.get_model_config("role")
    account = {"name": "account", "data_type": "TYPE_STRING", "dims": ["-1"], "optional": True}
    assert config["input"][0] == account
    assert config["output"][1] == {
        "name": "probabilities",
        "data_type": "TYPE_FP64",
        "dims": ["-1", "3"],
    }
    for side in ("input", "output"):
        assert [e | {"dims": list(map(str, e["dims"]))} for e in over_http[side]] == config[side]


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection(server, version):
    service = f"grpc.reflection.{version}.ServerReflection"
    with grpc.insecure_channel(server.address) as channel:
        request = ServerReflectionRequest(list_services="").SerializeToString()
        (answer,) = channel.stream_stream(f"/{service}/ServerReflectionInfo")(iter([request]))
    listed = ServerReflectionResponse.FromString(answer).list_services_response.service
    assert {service, "fieldmark.v1.ClassifierService"} <= {each.name for each in listed}
    command = [program("grpcurl"), "-plaintext", server.address, "describe", service]
    assert f".grpc.reflection.{version}.ServerReflectionRequest" in subprocess.check_output(
        command, text=True
    )
