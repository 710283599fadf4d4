"""What a front refuses by itself, such as a JSON account past the limits, whatever its bulk is."""

import asyncio
import json

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.engine.workload import Workload
from fieldmark.serving.codecs import json as json_codec
from fieldmark.serving.codecs.protobuf import ProtobufRequest
from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.handlers.json_form import read_account
from fieldmark_client import to_account
from fieldmark_client.messages import MAX_POSTS, MAX_TEXT_BYTES
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest

SIZE = 30_000_000


def repeated(part):
    return part * (SIZE // len(part))


def keys():
    return b"".join(b'"field number %8d":1,' % number for number in range(SIZE // 26))


BULK = {
    "a string": lambda: b'"x":"%b"' % repeated(b"a"),
    "escapes": lambda: b'"x":"%b"' % repeated(rb"\u0436"),
    "a key": lambda: b'"%b":0' % repeated(b"a"),
    "a number": lambda: b'"x":0.%b' % repeated(b"1"),
    "many keys": lambda: b'%b"x":0' % keys(),
    "an array": lambda: b'"x":[%b0]' % repeated(b"0,"),
    "empty strings": lambda: b'"x":[%b0]' % repeated(b'"",'),
    "nesting": lambda: b'"x":[%b0]' % repeated(b"[" * 100 + b"]" * 100 + b","),
    "inside a post": lambda: b'"posts":[{%b"text":"Hi"}]' % keys(),
    "inside each post": lambda: b'"posts":[%b{}]' % repeated(b'{"x":"%b"},' % (b"a" * 2_000)),
    "an alias of posts": lambda: b'"tweets":[%b"Hi"]' % repeated(b'"Hi",'),
    "an alias of the bio": lambda: b'"bio":"%b"' % repeated(b"a"),
    "a replaced avatar": lambda: b'"avatar":"%b","avatar":""' % repeated(b"a"),
}


@pytest.fixture
def server(scripted):
    return scripted


def classify(server, route, account):
    """Its result, and its neighbour's."""
    accounts = b'[%b, {"name": "Maria Quill"}]' % account
    if route == "native":
        path, body = "/v1/classify", b'{"models": ["role"], "accounts": %b}' % accounts
    else:
        tensor = b'{"name": "account", "datatype": "BYTES", "shape": [2], "data": %b}' % accounts
        path, body = "/v2/models/role/infer", b'{"inputs": [%b]}' % tensor
    url, headers = f"http://{server.http_address}{path}", {"content-type": "application/json"}
    response = httpx.post(url, content=body, headers=headers, timeout=100, trust_env=False).json()
    return response.get("results") or list(map(json.loads, response["outputs"][-1]["data"]))


@pytest.mark.parametrize("route", ["native", "kserve"])
@pytest.mark.parametrize("shape", BULK)
def test_bulk_is_refused_before_any_worker_sees_it(server, route, shape):
    before = server.metric("fieldmark_batch_size_sum")
    refused, neighbour = classify(server, route, b'{"id":"7","name":"Ann",%b}' % BULK[shape]())
    assert (refused["id"], refused["error"]["code"]) == ("7", 3)
    assert "the most is" in refused["error"]["message"]
    assert neighbour["predictions"]["role"]["label"] == "female"
    assert server.metric("fieldmark_batch_size_sum") == before + 1


def test_the_largest_accounts_are_taken_however_they_are_written(server):
    text = 'Привет, "мир": [1,2]\n' * 12
    post = {"id": "1" * 19, "text": text, "created_at": "2024-04-30T06:10:00Z", "reshare_of": "2"}
    account = {"name": "Maria Quill", "posts": [post] * MAX_POSTS}
    assert 0.9 * MAX_TEXT_BYTES < to_account(account).ByteSize() <= MAX_TEXT_BYTES
    written = json.dumps(account | {"avatar": "A" * 12_000_000}, indent=2).encode()
    assert len(written) > SIZE
    result, _ = classify(server, "native", written)
    assert "error" not in result and "role" in result["predictions"]


def test_a_record_of_too_many_fields_is_not_read():
    record = dict.fromkeys(range(20_000), 1) | {"name": "Ann"}
    with pytest.raises(ValueError, match="too many fields; the most is 20,000"):
        read_account(json.dumps(record).encode(), warn=id)


@given(st.lists(st.text('\\"a,[', max_size=6), max_size=5), st.integers(1, 7))
def test_strings_are_told_from_structure_wherever_the_text_is_cut(texts, step):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_codec, "STEP_BYTES", step)
        strings, structure = zip(*json_codec.pieces(json.dumps(texts).encode()), strict=True)
    assert len(b"".join(strings)) == len("".join(texts))
    assert b"".join(structure).decode() == json.dumps([""] * len(texts)).replace('"', "")


def test_a_full_queue_refuses_a_request_after_one_account():
    def refuse(_items):
        raise RequestRefused("overloaded", "full")

    request = ProtobufRequest()
    message = ClassifyRequest(accounts=[{"description": "a" * 2000}] * 9).SerializeToString()
    with pytest.raises(RequestRefused):
        asyncio.run(request.parse(message, lambda _: Workload(), refuse))
    assert len(request.items) == 1
