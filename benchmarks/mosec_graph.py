"""mosec, serving one picture or text graph. Its arguments are FOLDER PORT WORKERS BATCH_SIZE."""

import os
import sys
from pathlib import Path

from mosec import Server, Worker
from outside_graphs import open_graph, preparation
from scipy.special import softmax

from fieldmark_client.v1.classifier_pb2 import Account, ClassifyRequest, ClassifyResponse


class Classify(Worker):  # type: ignore[misc]
    resp_mime_type = "application/octet-stream"

    def __init__(self) -> None:
        super().__init__()
        folder = Path(os.environ["PEER_GRAPH"])
        self._session, self._prepare = open_graph(folder, 1), preparation(folder)

    def deserialize(self, data: bytes) -> Account:
        return ClassifyRequest.FromString(data).accounts[0]

    def serialize(self, data: list[float]) -> bytes:
        response = ClassifyResponse()
        prediction = response.results.add().predictions["own"]
        prediction.probabilities.update({str(at): value for at, value in enumerate(data)})
        return response.SerializeToString()

    def forward(self, data: Account | list[Account]) -> object:
        accounts = data if isinstance(data, list) else [data]  # Without batching, it gives one.
        scores = softmax(self._session.run(None, self._prepare(accounts))[0], axis=1).tolist()
        return scores if isinstance(data, list) else scores[0]


if __name__ == "__main__":
    os.environ["PEER_GRAPH"], port, workers, size = sys.argv[1:]
    os.environ["TOKENIZERS_PARALLELISM"] = "0"
    sys.argv[1:] = ["--address", "127.0.0.1", "--port", port, "--timeout", "20000"]
    sys.argv += ["--log-level", "error"]
    server = Server()
    server.append_worker(Classify, int(workers), max_batch_size=int(size), max_wait_time=1)
    server.run()
