"""Each language's own tests and example, against a real server."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToJson
from support import invented_accounts, program

from fieldmark_client import Account, Client
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest, ClassifyResponse

ROOT = Path(__file__).parents[1]
EXAMPLE_OUTPUT = "1 brand\n2 female\n3 no label: no_input"


@pytest.fixture(scope="module")
def call(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("languages")
    accounts = [*invented_accounts(700), Account(avatar=b"junk"), Account(name="x" * 200_000)]
    with Client(server.address) as client:
        results = list(client.classify(accounts))
    (folder / "request").write_text(MessageToJson(ClassifyRequest(accounts=accounts)))
    (folder / "response").write_text(MessageToJson(ClassifyResponse(results=results)))
    environment = os.environ | {
        "FIELDMARK_SERVER": server.address,
        "TEST_REQUEST": str(folder / "request"),
        "TEST_RESPONSE": str(folder / "response"),
    }

    def call(within, name, *arguments):
        command = [program(name), *map(str, arguments)]
        outcome = subprocess.run(
            command, cwd=ROOT / within, env=environment, capture_output=True, text=True, timeout=500
        )
        assert outcome.returncode == 0, outcome.stdout[-3000:] + outcome.stderr[-3000:]
        return outcome.stdout

    return call


def test_go(call, server):
    call("clients/go", "go", "test", "-count=1", ".")
    assert EXAMPLE_OUTPUT in call("clients/go", "go", "run", "./example", server.address)


def test_java(call, server):
    goals = ["test", "exec:java", f"-Dexec.args={server.address}"]
    assert EXAMPLE_OUTPUT in call("clients/java", "mvn", "--quiet", "--batch-mode", *goals)


def test_node(call, server):
    call("clients/node", "npm", "ci")
    call("clients/node", "npm", "test")
    assert EXAMPLE_OUTPUT in call("clients/node", "node", "example.js", server.address)


def test_generated_code_follows_the_contract(call, tmp_path):
    program("go")
    call("clients/node", "npm", "ci")
    call(".", "buf", "generate", "--output", tmp_path)
    for folder in ("clients/go/gen", "clients/node/gen"):
        call(".", "diff", "-r", folder, tmp_path / folder)


def test_grpcurl_needs_only_reflection(call, server):
    def ask(method, request):
        arguments = ["-plaintext", "-d", json.dumps(request), server.address]
        return json.loads(call(".", "grpcurl", *arguments, f"fieldmark.v1.{method}"))

    (result,) = ask("ClassifierService/Classify", {"accounts": [{"name": "Maria Quill"}]})[
        "results"
    ]
    assert result["predictions"]["role"]["label"] == "female"
    answer = ask("DiffusionService/PredictCascades", {"cascades": [{"times": [0, 5, 9]}]})
    assert answer["predictions"][0]["low"] >= 3
