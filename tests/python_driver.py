"""Runs the client for test_client_scenarios.py. client_drivers.py has the protocol."""

import sys
from base64 import b64decode, b64encode
from os import environ

from fieldmark_client import Account, Client, Credentials, RequestError
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest

request = ClassifyRequest.FromString(b64decode(environ["REQUEST"]))
options = {"omit_branches": request.omit_branches, "model_versions": request.model_versions}
given = {name: environ.get(name.upper()) for name in ("ca", "cert", "key", "token", "insecure")}
accounts = (Account.FromString(b64decode(line)) for line in sys.stdin)
try:
    with Client(environ["ADDRESS"], Credentials(**given), int(environ["RETRY_MS"]) / 1e3) as client:
        for result in client.classify(accounts, request.models, **options):
            print(b64encode(result.SerializeToString()).decode(), flush=True)
except RequestError as error:
    print("error", error.code.value[0])
    print(error, file=sys.stderr)
