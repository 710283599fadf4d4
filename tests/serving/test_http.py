"""`POST /v1/classify` on a real server."""

import json
from contextlib import ExitStack, suppress
from random import Random

import httpx
import pytest
from google.protobuf.json_format import MessageToDict
from hostile_inputs import large_webp
from hypothesis import given, settings
from hypothesis import strategies as st
from raw_http import JSON, PATH, opened, raw_request, read_response
from scripted_server import ScriptedServer, profile
from support import EXAMPLES, invented_accounts, invented_picture, run, wait_until

import fieldmark
from fieldmark.serving.handlers.json_form import read_account
from fieldmark_client import Account, Post, to_account, to_dict
from fieldmark_client.messages import MAX_ACCOUNTS, MAX_MESSAGE_BYTES
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest, ClassifyResponse

PROTOBUF = "application/x-protobuf"
QUEUE, CONNECTIONS = 20, 40
SHORT_TIMEOUTS = """
if not is_worker:
    from fieldmark.serving.http import listener
    listener.ARRIVAL_SECONDS, listener.IDLE_SECONDS = 1, 4
"""


@pytest.fixture(scope="module")
def running():
    options = ["--workers", 1, "--queue-accounts", QUEUE, "--max-streams", CONNECTIONS]
    with ScriptedServer("--http-port", 0, *options, site=SHORT_TIMEOUTS) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture
def server(running):
    running.forget_calls()
    return running


@pytest.fixture
def client(server):
    with httpx.Client(base_url=f"http://{server.http_address}", timeout=60, trust_env=False) as own:
        yield own


@pytest.fixture
def post(client):
    def send(body, media_type=JSON, path=PATH, **headers):
        content = json.dumps(body) if isinstance(body, dict | list) else body
        return client.post(path, content=content, headers={"content-type": media_type} | headers)

    return send


@pytest.fixture
def connect(server):
    with ExitStack() as cleanup:
        yield lambda data=b"": cleanup.enter_context(opened(server, data))


@pytest.mark.parametrize("snake_case", [True, False])
def test_json_gives_the_engines_results(post, classify, snake_case):
    accounts = invented_accounts(40, pictures=0.2)
    request = ClassifyRequest(accounts=accounts, request_id="é")
    body = MessageToDict(request, preserving_proto_field_name=snake_case)
    body["accounts"][0]["unknown"] = [1]
    response = post(body, f"{JSON}; charset=utf-8")
    assert response.headers["content-type"] == JSON
    assert response.json() == {
        "results": list(map(to_dict, classify(*accounts))),
        "request_id": "é",
    }


def test_results_are_the_rows_of_the_classify_command(post, server):
    body = b'\xef\xbb\xbf{"accounts": [%b]}' % b",".join(EXAMPLES.read_bytes().splitlines())
    rows = run("classify", EXAMPLES, "--server", server.address, "--format", "jsonl").stdout
    assert post(body).json()["results"] == list(map(json.loads, rows.splitlines())) != []


@pytest.mark.parametrize("media_type", [PROTOBUF, "application/protobuf"])
def test_protobuf_is_answered_as_grpc_answers_it(post, server, media_type):
    request = ClassifyRequest(accounts=invented_accounts(9), request_id="x", omit_branches=True)
    response = post(request.SerializeToString(), media_type)
    assert response.headers["content-type"] == media_type
    assert ClassifyResponse.FromString(response.content) == server.stub.Classify(request)
    refused = post(ClassifyRequest(models=["nope"]).SerializeToString(), media_type)
    assert (refused.status_code, ClassifyResponse.FromString(refused.content).error.code) == (
        404,
        5,
    )


def test_models_can_be_chosen_and_branches_left_out(post):
    body = {"accounts": [{"name": "Maria Quill"}], "models": ["role"], "omit_branches": True}
    ((name, prediction),) = post(body).json()["results"][0]["predictions"].items()
    assert (name, prediction["label"]) == ("role", "female")
    assert not prediction.get("branches")


VALUES = st.sampled_from(
    [
        *(None, True, 0, 1, 2, -1, 7.0, 7.5, 2**32, "", "7", "Zoë", "aGk=", "aGk", "-_-_", [], {}),
        *(
            "2016-03-01T00:00:00Z",
            "1969-03-01T10:00:00.25+02:00",
            "2016-03-01",
            "2016-03-01T10:00:00",
        ),
    ]
)


def records(kind):
    names = {name for field in kind.fields for name in (field.name, field.json_name)}
    return st.dictionaries(
        st.sampled_from(sorted(names - {"posts"} | {"label"})), VALUES, max_size=2
    )


@settings(max_examples=400)
@given(records(Account.DESCRIPTOR), st.lists(records(Post.DESCRIPTOR), max_size=1))
def test_an_account_is_read_as_a_line_of_a_file_is(record, posts):
    record |= {"posts": posts, "screen_name": "ann"}
    expected = list(fieldmark.read(fieldmark.open_input([record, {"name": "Last"}], warn=id)))[:-1]
    found = []
    with suppress(ValueError):
        found.append(read_account(json.dumps(record).encode(), warn=id))
    assert found == expected


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"name": "Sam", "bio": "Order online"}, {"name": "Sam", "description": "Order online"}),
        ({"id": 1.0, "followers_count": "1,200"}, {"id": "1", "followers": 1200}),
        ({"id": "1", "name": "Sam", "bio": "", "followers": ""}, {"id": "1", "name": "Sam"}),
        ({"text": "Hello"}, {"posts": [{"text": "Hello"}]}),
        ({"posts": [{"full_text": "Hello"}]}, {"posts": [{"text": "Hello"}]}),
        (
            {"created_at": "2016-03-01", "observed_at": 1714521600},
            {"created_at": "2016-03-01T00:00:00Z", "observed_at": "2024-05-01T00:00:00Z"},
        ),
    ],
)
def test_the_usual_other_names_and_values_are_understood(post, classify, given, meant):
    (found,) = post({"accounts": [given]}).json()["results"]
    assert found == to_dict(*classify(to_account(meant)))


def test_a_field_that_is_left_out_gets_a_warning_and_no_local_file_is_read(post, tmp_path):
    invented_picture(Random(0)).save(path := tmp_path / "a.png")
    accounts = [{"name": "Sam", "img_path": str(path)}, None, {"name": "A", "friends": "lots"}]
    first, _, last = post({"accounts": accounts}).json()["results"]
    assert "picture" not in first["predictions"]["role"]["branches"]
    assert "left out" in first["warnings"][0]
    assert last["warnings"] == ["\"friends\" is left out: 'lots' is not a count"]


@pytest.mark.parametrize(
    ("bad", "hint"),
    [
        (b'"followers": -1', "followers"),
        (b'"name": 5', "name"),
        (b'"created_at": "May"', "created_at"),
        (b'"posts": "Hello"', "posts"),
        (b'"posts": [5]', "posts"),
        (b'"avatar": "a"', "base64"),
        (b'"posts": [{"text": "Zo\xe9"}]', "UTF-8"),
        (rb'"description": "Cut \ud83d"', "surrogate"),
        (b'"name": "%b"' % (b"a" * 131_073), "the most is 131,072"),
        (b'"posts": [%b{}]' % (b"{}," * 20_000), "the most is 20,000"),
        (b'"posts": [%b{}]' % (b"{}," * 3_000_000), "the most is 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_account_spares_its_neighbours(post, classify, bad, hint):
    good = {"name": "Ann 🌻", "description": "C:\\udev"}
    parts = json.dumps(good).encode(), bad
    body = b'{"accounts": [%b, {"id": 7, %b}, null, %b]}' % (*parts, parts[0])
    before, refused, nothing, after = post(body).json()["results"]
    assert before == after == to_dict(*classify(Account(**good)))
    assert (refused["id"], refused["error"]["code"], nothing["error"]["code"]) == ("7", 3, 3)
    assert hint in refused["error"]["message"]


@pytest.mark.parametrize(
    ("body", "options", "status", "hint"),
    [
        ({"models": ["nope"]}, {}, 404, "the models are"),
        ({"models": "role"}, {}, 400, '"models" must be an array'),
        ({"accounts": {}}, {}, 400, '"accounts" must be an array'),
        ({"accounts": [{}] * (MAX_ACCOUNTS + 1)}, {}, 400, "the most is 1,024"),
        (b'{"accounts": [%b0]}' % (b"0," * 10**6), {}, 400, "the most is 1,024"),
        (b'{"accounts": [{"name": ', {}, 400, "not a ClassifyRequest"),
        (b'{"accounts": ' + b"[" * 10**5, {}, 400, "nested too deeply"),
        ([{}], {}, 400, 'looks like {"accounts"'),
        ({"name": "Ann"}, {}, 400, "unknown field `name`"),
        ({"Accounts": [{}]}, {}, 400, "unknown field `Accounts`"),
        (b'{"accounts": [{"followers": NaN}]}', {}, 400, "has no NaN"),
        ({}, {"fieldmark-timeout": "0"}, 504, "no answer within 0 s"),
        ({}, {"fieldmark-timeout": "soon"}, 400, "must be seconds"),
        ({}, {"media_type": "text/plain"}, 415, JSON),
        ({}, {"content-encoding": "gzip"}, 415, "compressed"),
        ({}, {"path": "/v1/other"}, 404, PATH),
        ({}, {"path": "/health"}, 405, PATH),
        ({}, {"host": "rebound.test"}, 403, "127.0.0.1"),
        ({}, {"origin": "http://127.0.0.1:1"}, 403, "other sites"),
        ({}, {"origin": "null"}, 403, "other sites"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_request_gets_a_status_and_a_reason(post, body, options, status, hint):
    response = post(body, **options)
    assert (response.status_code, hint in response.json()["error"]["message"]) == (status, True)
    assert post({}).json()["results"] == []


def test_a_body_past_the_limit_is_refused_unread(post, connect):
    assert read_response(connect(raw_request(length=MAX_MESSAGE_BYTES + 1))) == (413, 8)
    assert post(bytes(MAX_MESSAGE_BYTES + 1)).status_code == 413
    assert post(iter([bytes(2**20)] * 33)).status_code == 413


def test_what_is_not_http_is_refused(connect):
    assert read_response(connect(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))[0] == 400
    assert read_response(connect(b"GET /health HTTP/1.1\r\nCookie: " + b"x" * 10**6))[0] == 431


def test_chunks_upgrade_offers_and_expectations_as_real_clients_send_them(post, connect):
    assert post(iter([b'{"accounts"', b': [{"id": "7"}]}'])).json()["results"][0]["id"] == "7"
    upgrade = raw_request(profile("java"), headers="Connection: Upgrade\r\nUpgrade: h2c\r\n")
    assert read_response(connect(upgrade)) == (200, ["java"])
    head, gap, body = raw_request(profile("curl"), headers="Expect: 100-continue\r\n").partition(
        b"\r\n\r\n"
    )
    connection = connect(head + gap)
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(body)
    assert read_response(connection) == (200, ["curl"])


def test_pipelined_requests_are_answered_in_order(connect):
    names = [f"call {number}" for number in range(30)]
    file = connect(b"".join(raw_request(profile(name)) for name in names)).makefile("rb")
    assert [read_response(file) for _ in names] == [(200, [name]) for name in names]


def test_slow_idle_and_surplus_connections_are_closed(connect, post):
    slow = [connect(raw_request(profile("slow"))[:cut]) for cut in (30, -5)]
    idle = [connect() for _ in range(CONNECTIONS)]
    assert read_response(connect(raw_request())) == (429, 8)
    assert read_response(connect()) == (429, 8)
    assert list(map(read_response, slow)) == [(408, 4)] * 2
    assert idle[0].recv(1) == b""
    for connection in (*slow, *idle):
        connection.close()
    wait_until(lambda: post({}).status_code == 200)


def test_callers_share_batches_and_one_who_leaves_or_times_out_is_never_run(server, connect):
    held = server.hold("share")
    first, leaves, second = (connect(raw_request(profile(x))) for x in ("first", "gone", "second"))
    server.wait_for_depth(3)
    leaves.close()
    late = connect(raw_request(profile("late"), headers="Fieldmark-Timeout: 0.2\r\n"))
    assert read_response(late) == (504, 4)
    server.wait_for_depth(2)
    server.release("share")
    assert [read_response(first), read_response(second)] == [(200, ["first"]), (200, ["second"])]
    assert held.result() and list(map(sorted, server.calls)) == [
        ["hold share"],
        ["first", "second"],
    ]


def test_past_the_bound_requests_are_refused_and_counted(server, connect):
    def refusals():
        return server.metric("fieldmark_errors_total", cause="overloaded")

    before, held = refusals(), server.hold("bound")
    callers = [connect(raw_request(profile("call"))) for _ in range(QUEUE)]
    wait_until(lambda: refusals() - before + server.metric("fieldmark_queue_depth") == QUEUE)
    server.release("bound")
    statuses = [read_response(caller)[0] for caller in callers]
    assert held.result() and set(statuses) == {200, 429}
    assert statuses.count(429) == refusals() - before


def test_a_tiny_large_picture_runs_alone_as_json_too(server, post, connect):
    costly = connect(raw_request(Account(id="<hold webp>", avatar=large_webp()), profile("beside")))
    server.wait_for_run("hold webp")
    timeline = {"id": "other", "posts": [{"text": "So tired of all this rain today"}] * 400}
    assert len(post({"accounts": [timeline, {}]}).json()["results"]) == 2
    server.release("webp")
    assert read_response(costly) == (200, ["hold webp", "beside"])


def test_sigterm_answers_what_was_accepted_and_refuses_the_rest():
    large = "x" * 2_000_000
    with (
        ScriptedServer("--http-port", 0, "--grace", 0) as server,
        httpx.Client(base_url=f"http://{server.http_address}", trust_env=False) as client,
        opened(server, raw_request(profile("hold last"), Account(id=large))) as accepted,
        opened(server, b""),
    ):
        server.wait_for_run("hold last")
        assert client.get("/health").json() == {"status": "SERVING"}
        server.process.terminate()
        wait_until(lambda: client.post(PATH, json={}).status_code == 503)
        assert client.get("/health").status_code == 503
        server.release("last")
        assert read_response(accepted) == (200, ["hold last", large])
        assert server.process.wait(timeout=60) == 0
