"""The Open Inference Protocol on a real server, through tritonclient and as plain messages."""

import gzip
import json
import signal
import ssl
import struct
import zlib
from base64 import b64encode

import grpc
import httpx
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from certificates import certify
from google.protobuf.json_format import MessageToDict
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from scripted_server import QUEUE, ScriptedServer
from support import invented_accounts, wait_until
from tritonclient.grpc import service_pb2
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from fieldmark.serving.codecs.kserve.generated import inference_pb2
from fieldmark_client import Account, Post, to_dict
from fieldmark_client.messages import MAX_ACCOUNTS, MAX_MESSAGE_BYTES
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest, ListModelsRequest

SERVICE, INFER = "inference.GRPCInferenceService", "/v2/models/role/infer"
MARIA = '{"id": "m", "name": "Maria Quill"}'


@pytest.fixture
def server(scripted):
    return scripted


class Triton:
    """tritonclient over one transport, with NumPy arrays for inputs."""

    def __init__(self, transport, server, **options):
        self.is_http = transport == "http"
        self.module = tritonclient.http if self.is_http else tritonclient.grpc
        address = server.http_address if self.is_http else server.address
        self.client = self.module.InferenceServerClient(address, **options)

    def inputs(self, columns, **options):
        for name, column in columns.items():
            array = column if isinstance(column, np.ndarray) else np.array(column, dtype=object)
            tensor = self.module.InferInput(
                name, list(array.shape), np_to_triton_dtype(array.dtype)
            )
            tensor.set_data_from_numpy(array, **options)
            yield tensor

    def infer(self, columns, model="role", **options):
        return self.client.infer(model, list(self.inputs(columns)), **options)

    def metadata(self, *model):
        options = {} if self.is_http else {"as_json": True}
        return self.client.get_model_metadata(*model, **options)

    def assert_refuses(self, call, http_status, code, words):
        with pytest.raises(InferenceServerException, match=words) as refusal:
            call()
        assert refusal.value.status() == (
            str(http_status) if self.is_http else f"StatusCode.{code}"
        )


@pytest.fixture(params=["grpc", "http"])
def triton(request, server):
    with (own := Triton(request.param, server)).client:
        yield own


@pytest.fixture
def http(server):
    with httpx.Client(base_url=f"http://{server.http_address}", timeout=60, trust_env=False) as own:
        yield own


@pytest.fixture
def model_infer(server):
    """It takes bytes, and reads the response with tritonclient's own stubs."""
    reader = service_pb2.ModelInferResponse.FromString
    return server.channel.unary_unary(f"/{SERVICE}/ModelInfer", response_deserializer=reader)


def native(server, accounts, model="role", **options):
    request = ClassifyRequest(accounts=accounts, models=[model], **options)
    return [to_dict(result) for result in server.stub.Classify(request).results]


def as_json(account):
    fields = MessageToDict(account, preserving_proto_field_name=True)
    return json.dumps(fields, ensure_ascii=False)


def results_of(response):
    return list(map(json.loads, response.as_numpy("result")))


def tensor(data=(MARIA,), name="account", **changes):
    return {"name": name, "datatype": "BYTES", "shape": [len(data)], "data": data} | changes


def outputs_of(response):
    assert response.status_code == 200, response.text
    return {output["name"]: output["data"] for output in response.json()["outputs"]}


def message(*inputs, **fields):
    request = service_pb2.ModelInferRequest(model_name="role", inputs=inputs, **fields)
    return request.SerializeToString()


def header(shape=(1,), **changes):
    return {"name": "account", "datatype": "BYTES", "shape": shape} | changes


def with_length(element):
    return struct.pack("<I", len(element)) + element


@pytest.mark.parametrize(("model", "shape"), [("role", (-1,)), ("bot", (-1, 1))])
def test_tritonclient_gets_the_native_answers(server, triton, model, shape):
    accounts = [*invented_accounts(60, pictures=0.2), Account()]
    expected = native(server, accounts, model)
    column = np.array(list(map(as_json, accounts)), dtype=object).reshape(shape)
    response = triton.infer({"account": column}, model)
    assert results_of(response) == expected
    predictions = [result["predictions"][model] for result in expected]
    for name in ("label", "reason"):
        assert list(response.as_numpy(name)) == [p.get(name, "").encode() for p in predictions]
    assert {bool(prediction["label"]) for prediction in predictions} == {True, False}
    rows = zip(response.as_numpy("classes"), response.as_numpy("probabilities"), strict=True)
    for (classes, row), prediction in zip(rows, predictions, strict=True):
        known = {name.decode(): p for name, p in zip(classes, row, strict=True) if not np.isnan(p)}
        assert known == prediction["probabilities"]


def test_fields_as_tensors_get_the_native_answers(server, triton):
    accounts = [each for each in invented_accounts(60, 1, pictures=0.5) if len(each.posts) < 2]
    accounts.append(
        Account(name='"\\\n\0}', followers=3, declared_bot=True, posts=[Post(text="x")])
    )
    for account in accounts:
        account.ClearField("post_count")
        account.following = 7
        for post in account.posts:
            post.reshare_of = ""
    columns = {
        name: [getattr(each, name) for each in accounts]
        for name in ("id", "name", "screen_name", "description", "avatar")
    }
    columns |= {
        "text": [each.posts[0].text if each.posts else "" for each in accounts],
        "followers": np.array(
            [a.followers if a.HasField("followers") else np.nan for a in accounts]
        ),
        "following": np.full(len(accounts), 7, np.int32),
        "declared_bot": np.array([each.declared_bot for each in accounts]),
    }
    for model in ("role", "bot"):
        assert results_of(triton.infer(columns, model)) == native(server, accounts, model)


def test_fields_replace_an_accounts_own(server, triton):
    columns = {
        "account": [MARIA, MARIA, " { } ", "", "[]"],
        "name": ["Oak Media", "", *["Ann"] * 3],
    }
    *results, wrong = results_of(triton.infer(columns))
    names = [("m", "Oak Media"), ("m", "Maria Quill"), ("", "Ann"), ("", "Ann")]
    assert results == native(server, [Account(id=id_, name=name) for id_, name in names])
    assert wrong["error"]["code"] == 3


def test_fields_replace_those_of_a_whole_tweet(server, triton):
    user = {"id_str": "9", "screen_name": "oak", "name": "Oak Bakery", "description": "Mum of two"}
    tweet = {"id_str": "5", "text": "Rye is back", "user": user | {"followers_count": 7}}
    columns = {
        "account": [json.dumps(tweet)] * 3 + ['{"id": "8", "name": 5}', '{"label": "x"}'],
        "name": ["Maria Quill", "", "", "Ann", "Ann"],
        "screen_name": ["", "", "mq", "", ""],
        "text": ["", "So tired today", "", "", ""],
        "followers": np.array([np.nan, np.nan, 812, np.nan, np.nan]),
    }
    own = {"id": "9", "screen_name": "oak", "name": "Oak Bakery", "description": "Mum of two"}
    own |= {"followers": 7, "posts": [Post(text="Rye is back")]}
    changes = [
        {"name": "Maria Quill"},
        {"posts": [Post(text="So tired today")]},
        {"screen_name": "mq", "followers": 812},
    ]
    expected = [Account(**own | change) for change in changes]
    expected += [Account(id="8", name="Ann"), Account(name="Ann")]
    assert results_of(triton.infer(columns)) == native(server, expected)


@pytest.mark.parametrize("absent", [None, "null", ""])
def test_an_absent_account_leaves_the_other_inputs(http, absent):
    inputs = [tensor([absent] * 2), tensor(["Maria Quill", None], "name")]
    outputs = outputs_of(http.post(INFER, json={"inputs": inputs}))
    assert (outputs["label"], outputs["reason"]) == (["female", ""], ["", "no_input"])


def test_an_element_cannot_carry_overrides_of_its_own(triton):
    (error,) = triton.infer({"account": ['{"id": "7"}\0{"name": "Ann"}']}).as_numpy("error")
    assert b"it is not JSON" in error


def test_health_and_metadata(server, triton):
    client = triton.client
    assert client.is_server_live() and client.is_server_ready()
    about = client.get_server_metadata()
    assert "binary_tensor_data" in (about["extensions"] if triton.is_http else about.extensions)
    for model in server.stub.ListModels(ListModelsRequest()).models:
        assert client.is_model_ready(model.name) and client.is_model_ready(
            model.name, model.version
        )
        assert not client.is_model_ready(model.name, "1")
        metadata = triton.metadata(model.name)
        assert metadata == triton.metadata(model.name, model.version)
        assert metadata["versions"] == [model.version]
        if triton.is_http:
            assert json.loads(metadata["properties"]["classes"]) == model.labels
    assert not client.is_model_ready("rôle")


def test_the_metadata_is_enough_to_build_a_request(triton):
    metadata = triton.metadata("role")
    blanks = {
        "BYTES": np.array([""] * 2, object),
        "INT64": np.ones(2, int),
        "BOOL": np.zeros(2, bool),
    }
    first, *others = metadata["inputs"]
    alone = {first["name"]: [MARIA] * 2}
    for columns in (alone, alone | {each["name"]: blanks[each["datatype"]] for each in others}):
        response = triton.infer(columns, model_version=metadata["versions"][0])
        assert list(response.as_numpy("label")) == [b"female"] * 2
        for output in metadata["outputs"]:
            array = response.as_numpy(output["name"])
            assert array.shape == (2, *map(int, output["shape"][1:]))
            assert np_to_triton_dtype(array.dtype) == output["datatype"]


def test_requested_outputs_ids_and_any_input_name(triton):
    wanted = [triton.module.InferRequestedOutput(name) for name in ("result", "label")]
    options = {"outputs": wanted, "request_id": "été-7", "parameters": {"omit_branches": True}}
    response = triton.infer({"INPUT__0": [MARIA]}, **options)
    whole = response.get_response() if triton.is_http else response.get_response(as_json=True)
    assert (whole["id"], whole["model_name"]) == ("été-7", "role")
    assert [output["name"] for output in whole["outputs"]] == ["result", "label"]
    prediction = results_of(response)[0]["predictions"]["role"]
    assert (prediction["branches"], prediction["model_version"]) == ({}, whole["model_version"])


@pytest.mark.parametrize("count", [0, MAX_ACCOUNTS])
def test_no_accounts_and_the_most(triton, count):
    assert triton.infer({"account": [MARIA] * count}).as_numpy("probabilities").shape == (count, 3)


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
@pytest.mark.parametrize("count", [1, 200])
def test_compression(triton, algorithm, count):
    names = ["request_", "response_"] if triton.is_http else [""]
    options = {f"{name}compression_algorithm": algorithm for name in names}
    columns = {"account": [MARIA + " " * 500] * count}
    assert results_of(triton.infer(columns, **options)) == results_of(triton.infer(columns))


def test_json_and_binary_tensors_mix(server):
    triton = Triton("http", server)
    inputs = [
        *triton.inputs({"name": ["Zoë 🌻", "山田"]}, binary_data=False),
        *triton.inputs({"description": ["mum", ""]}),
    ]
    names = {"result": False, "probabilities": False, "label": True}
    outputs = [triton.module.InferRequestedOutput(*pair) for pair in names.items()]
    with triton.client:
        response = triton.client.infer("role", inputs, outputs=outputs)
    expected = native(server, [Account(name="Zoë 🌻", description="mum"), Account(name="山田")])
    assert results_of(response) == expected
    assert ["data" not in response.get_output(name) for name in names] == list(names.values())


@pytest.mark.parametrize(
    ("name", "bad", "words"),
    [
        ("account", "Maria Quill", "not JSON"),
        ("account", "", "not JSON"),
        ("account", '{"name": "Ann"}, {"name": "Bo"}', "not JSON"),
        ("account", '{"a":' * 100_000, "nested"),
        ("account", '{"name": "\\ud83d"}', "surrogate"),
        ("account", b'{"name": "\xff"}', "UTF-8"),
        ("account", json.dumps({"posts": [{}] * 20_001}), "too many posts"),
        ("name", b"\xff", "UTF-8"),
        ("name", "\0" * 600_000, "131,072"),
    ],
    ids=range(9),
)
def test_a_bad_account_leaves_its_neighbours_alone(triton, name, bad, words):
    good = MARIA if name == "account" else "Maria Quill"
    response = triton.infer({name: [good, bad, good]})
    assert list(response.as_numpy("label")) == [b"female", b"", b"female"]
    assert list(response.as_numpy("reason")) == [b"", b"error", b""]
    assert list(np.isnan(response.as_numpy("probabilities")).all(1)) == [False, True, False]
    message = results_of(response)[1]["error"]["message"]
    assert list(response.as_numpy("error")) == [b"", message.encode(), b""]
    assert words in message


def test_unknown_models_versions_and_outputs_are_refused(triton):
    refuses, columns = triton.assert_refuses, {"account": [MARIA]}
    refuses(lambda: triton.infer(columns, "rôle"), 404, "NOT_FOUND", "the models are")
    refuses(lambda: triton.metadata("rôle"), 404, "NOT_FOUND", "'rôle'")
    other_version = 412, "FAILED_PRECONDITION", "this server has"
    refuses(lambda: triton.infer(columns, model_version="1"), *other_version)
    refuses(lambda: triton.metadata("role", "1"), *other_version)
    for name, count, words in [("score", 0, "the outputs are"), ("label", 2, "classification")]:
        wanted = [triton.module.InferRequestedOutput(name, class_count=count)]
        refuses(lambda o=wanted: triton.infer(columns, outputs=o), 400, "INVALID_ARGUMENT", words)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"name": ["Ann"], "biography": ["Baker"]}, "'biography' is unknown"),
        ({"posts": ["Hello"]}, "'posts' is unknown"),
        ({"name": ["Ann"], "text": ["a", "b"]}, "differs in length"),
        ({"name": np.ones(1)}, "datatype BYTES"),
        ({"account": [[MARIA, MARIA]]}, "shape"),
        ({"account": ["{}"] * (MAX_ACCOUNTS + 1)}, "1,024"),
        ({}, "no inputs"),
    ],
)
def test_wrong_inputs_are_refused(triton, columns, words):
    triton.assert_refuses(lambda: triton.infer(columns), 400, "INVALID_ARGUMENT", words)


def test_plain_json(server, http):
    avatar = next(each.avatar for each in invented_accounts(1, pictures=1))
    expected = native(server, [Account(id="m", name="Maria Quill", avatar=avatar), Account()])
    account = json.loads(MARIA) | {"avatar": b64encode(avatar).decode()}
    # As MLServer's client writes it.
    nulls = {"id": None, "parameters": None, "outputs": None}
    for inputs in (
        [tensor([json.dumps(account), "{}"], shape=[2, 1], parameters={"content_type": "str"})],
        [tensor([[json.dumps(account)], ["{}"]], shape=[2, 1], parameters=None)],
        [tensor([account, {}])],
        [tensor([value, None], name) for name, value in account.items()],
    ):
        # As `curl -d` sends it.
        form = {"content-type": "application/x-www-form-urlencoded"}
        response = http.post(INFER, content=json.dumps({"inputs": inputs} | nulls), headers=form)
        outputs = outputs_of(response)
        assert list(map(json.loads, outputs["result"])) == expected
        assert outputs["probabilities"][3:] == [None] * 3
        assert response.headers["content-encoding"] == "gzip"
    plain = http.post(INFER, json={"inputs": inputs}, headers={"accept-encoding": "br, gzip;q=0"})
    assert "content-encoding" not in plain.headers


def test_half_a_surrogate_pair_fails_only_its_account(http):
    for name, data in [
        ("name", ["Maria Quill 🌻", "Ann \ud83d"]),
        ("account", ['{"name": "Maria Quill \\ud83c\\udf3b"}', '{"name": "Ann \ud83d"}']),
    ]:
        outputs = outputs_of(http.post(INFER, content=json.dumps({"inputs": [tensor(data, name)]})))
        assert outputs["label"] == ["female", ""] and "surrogate" in outputs["error"][1]


def test_typed_contents_are_answered_in_kind(server, model_infer):
    counts = header(name="followers", datatype="UINT32", contents={"uint_contents": [812]})
    accounts = header([1, 1], contents={"bytes_contents": [MARIA.encode() + b" " * 600_000]})
    response = model_infer(message(accounts, counts))
    contents = {output.name: output.contents for output in response.outputs}
    (expected,) = native(server, [Account(id="m", name="Maria Quill", followers=812)])
    assert json.loads(contents["result"].bytes_contents[0]) == expected
    probabilities = expected["predictions"]["role"]["probabilities"]
    assert contents["probabilities"].fp64_contents == list(probabilities.values())
    assert not response.raw_output_contents


HOSTILE_MESSAGES = {
    "damaged": b"\xff" * 9,
    "1,024": message(header([2**62]), raw_input_contents=[b""]),
    "must have the shape": message(header([-1]), raw_input_contents=[b""]),
    "have the shape": message(header([0, 2**62]), raw_input_contents=[b""]),
    "does not hold": message(header(), raw_input_contents=[b"\xff\xff\xff\xff{}"]),
    "not hold the 1": message(header(), raw_input_contents=[with_length(b"{}") * 2]),
    "hold the 2": message(header([2], contents={"bytes_contents": [b"{}"]})),
    "one entry for each": message(header(), raw_input_contents=[b"", b""]),
    "both": message(header(contents={"bytes_contents": [b""]}), raw_input_contents=[b""]),
    "unknown datatype": message(header(datatype="STRING")),
    "twice": message(header([0]), header([0])),
    "only 15 inputs": b"\x2a\x00" * 10_000,
    "far more values": b"\x2a\x00" * 1_000_000,
    "more values": message(header([1] * 600_000)),
    "values": message(header(contents={"bytes_contents": [b""] * 300_000})),
}


@pytest.mark.parametrize("words", HOSTILE_MESSAGES)
def test_hostile_messages(model_infer, words):
    with pytest.raises(grpc.RpcError) as refusal:
        model_infer(HOSTILE_MESSAGES[words])
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert words in refusal.value.details()


@pytest.mark.parametrize(
    ("inputs", "binary", "words"),
    [
        ([tensor(shape=[2**40])], b"", "1,024"),
        ([tensor(shape=[10**30])], b"", "1,024"),
        ([tensor(shape=[])], b"", "shape"),
        ([tensor(shape=[1] * 300_000)], b"", "shape"),
        ([tensor([0] * 300_000, shape=[1])], b"", "does not hold"),
        ([tensor([[MARIA, MARIA]])], b"", "one element"),
        ([tensor([float("nan")], "followers", datatype="FP64")], b"", "NaN"),
        ([{}] * 300_000, b"", "only 15 inputs"),
        ([header(parameters={"binary_data_size": 2**40})], b"{}", "passes the end"),
        ([header(parameters={"binary_data_size": -1})], b"{}", "binary_data_size"),
        ([header(parameters={"binary_data_size": 2})], b"{}", "does not hold"),
        ([tensor()], b"{}", "no input"),
    ],
    ids=range(12),
)
def test_hostile_bodies(http, inputs, binary, words):
    text = json.dumps({"inputs": inputs}).encode()
    headers = {"inference-header-content-length": str(len(text))}
    response = http.post(INFER, content=text + binary, headers=headers)
    assert response.status_code == 400 and words in response.json()["error"]


def test_http_guards(http):
    body = json.dumps({"inputs": [tensor()]}).encode()
    bomb = zlib.compress(body + b" " * MAX_MESSAGE_BYTES, 1)
    own_page = {"origin": str(http.base_url).rstrip("/")}
    for status, content, headers in [
        (400, body, {"inference-header-content-length": "9999"}),
        (400, body, {"inference-header-content-length": "-1"}),
        (400, gzip.compress(body)[:-4], {"content-encoding": "gzip"}),
        (400, body, {"content-encoding": "gzip"}),
        (400, MARIA, {}),
        (403, body, {"origin": "https://example.org", "content-type": "application/json"}),
        (403, body, {"host": "example.org"}),
        (413, bomb, {"content-encoding": "deflate"}),
        (415, body, {"content-encoding": "br"}),
        (415, body, own_page | {"content-type": "text/plain"}),
    ]:
        response = http.post(INFER, content=content, headers=headers)
        assert (response.status_code, type(response.json()["error"])) == (status, str), headers
    assert http.post(INFER, json=json.loads(body), headers=own_page).status_code == 200
    assert http.get(INFER).headers["allow"] == "POST"
    assert "the routes are" in http.get("/v2/models/role/stats").json()["error"]


def test_deadlines_and_overload_are_the_native_ones(server, triton):
    held = server.hold(name := "http" if triton.is_http else "grpc")
    late = {"headers": {"Fieldmark-Timeout": "0.2"}} if triton.is_http else {"client_timeout": 0.2}
    columns = {"account": [MARIA]}
    triton.assert_refuses(lambda: triton.infer(columns, **late), 504, "DEADLINE_EXCEEDED", None)
    server.wait_for_depth(0)
    flood = server.send(*[Account(name="Ann")] * QUEUE)
    wait_until(lambda: server.metric("fieldmark_queue_depth") > QUEUE / 2)
    triton.assert_refuses(lambda: triton.infer(columns), 429, "RESOURCE_EXHAUSTED", "overloaded")
    server.release(name)
    assert held.result() and flood.result()


def test_tls_tokens_and_readiness_while_stopping(tmp_path):
    certify(tmp_path, "server", certify(tmp_path, "ca"))
    (tmp_path / "tokens").write_text("the-token\n")
    ca, token = str(tmp_path / "ca.crt"), {"authorization": "Bearer the-token"}
    tls = ["--tls-cert", tmp_path / "server.crt", "--tls-key", tmp_path / "server.key"]
    options = ["--http-port", 0, "--workers", 1, "--token-file", tmp_path / "tokens", *tls]
    with ScriptedServer(*options, "--grace", 60) as server:  # Being probed, it waits that long.
        trust = {"ssl_context_factory": lambda **_: ssl.create_default_context(cafile=ca)}
        over_grpc = Triton("grpc", server, ssl=True, root_certificates=ca)
        over_http = Triton("http", server, ssl=True, **trust)
        for triton in (over_grpc, over_http):
            assert triton.client.is_server_live() and triton.client.is_server_ready()
            for call in (
                lambda t=triton: t.infer({"a": [MARIA]}),
                triton.client.get_server_metadata,
            ):
                triton.assert_refuses(call, 401, "UNAUTHENTICATED", "token")
            response = triton.infer({"a": [MARIA]}, headers=token.copy())  # It adds to them.
            assert response.as_numpy("label") == [b"female"]
        answers = []
        inputs = list(over_grpc.inputs({"id": ["<hold last>"], "name": ["Maria Quill"]}))
        over_grpc.client.async_infer(
            "role", inputs, lambda result, error: answers.append(result or error), headers=token
        )
        server.wait_for_run("hold last")
        server.process.terminate()
        for triton in (over_grpc, over_http):
            wait_until(lambda t=triton: not t.client.is_server_ready())
            assert triton.client.is_server_live()
            assert not triton.client.is_model_ready("role", headers=token)
        server.release("last")
        wait_until(lambda: answers)
        assert answers[0].as_numpy("label") == [b"female"]
        over_grpc.client.close()
        over_http.client.close()
        server.process.send_signal(signal.SIGINT)  # This ends the wait.


def test_reflection(server):
    database = ProtoReflectionDescriptorDatabase(server.channel)
    assert SERVICE in database.get_services()
    assert database.FindFileContainingSymbol(SERVICE).package == "inference"


def test_the_fields_are_tritonclients_though_both_are_imported():
    def fields(kind):
        found = {(f.full_name, f.number, f.type, f.is_repeated) for f in kind.fields}
        return found.union(*map(fields, kind.nested_types))

    theirs = service_pb2.DESCRIPTOR.pool.FindMessageTypeByName
    for kind in inference_pb2.DESCRIPTOR.message_types_by_name.values():
        assert fields(kind) <= fields(theirs(kind.full_name))


def test_calls_are_in_the_metrics(server, triton):
    method = "POST /v2/models/{model}/infer" if triton.is_http else "ModelInfer"

    def count():
        return server.metric("fieldmark_labels_total", model="role", label="female")

    before = count()
    triton.infer({"account": [MARIA] * 3})
    assert count() == before + 3
    assert server.metric("fieldmark_request_seconds_count", method=method, status="OK")
