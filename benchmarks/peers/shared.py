"""What every peer runs: Fieldmark's own engine, behind the cheapest payload there is.

A peer carries a serialised ClassifyRequest as opaque bytes, so it parses no more than Fieldmark.
"""

import os
from collections.abc import Sequence
from itertools import islice
from typing import Any

from google.protobuf.wrappers_pb2 import BytesValue

from fieldmark.engine.engine import load_engine, warm_up_accounts
from fieldmark.engine.workload import Workload
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest

PORT = int(os.environ["PEER_PORT"])
WORKERS = int(os.environ["PEER_WORKERS"])
WAIT_MS = int(os.environ["PEER_WAIT_MS"])
MAX_MESSAGES = int(os.environ.get("PEER_BATCH", 256))
DEVICE: Any = os.environ.get("PEER_DEVICE", "cpu")


class Answerer:
    def __init__(self) -> None:
        self._engine = load_engine(None, DEVICE)
        self._engine.classify(warm_up_accounts(), self._engine.select(()))  # Starts the device.

    def __call__(self, messages: Sequence[bytes]) -> list[bytes]:
        requests = [ClassifyRequest.FromString(message) for message in messages]
        accounts = (account for request in requests for account in request.accounts)
        results = (
            BytesValue(value=result).SerializeToString()  # Field 1, as a response's results are.
            for batch in Workload(self._engine.device).split(accounts)
            for result in self._engine.classify(batch, self._engine.select(())).serialised
        )
        return [b"".join(islice(results, len(request.accounts))) for request in requests]
