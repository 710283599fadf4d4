"""mosec, over HTTP, with dynamic batching."""

import sys

from mosec import Server, Worker
from shared import MAX_MESSAGES, PORT, WAIT_MS, WORKERS, Answerer


class Classify(Worker):  # type: ignore[misc]
    resp_mime_type = "application/octet-stream"

    def __init__(self) -> None:
        super().__init__()
        self.answer = Answerer()

    def deserialize(self, data: bytes) -> bytes:
        return bytes(data)

    def serialize(self, data: bytes) -> bytes:
        return data

    def forward(self, data: list[bytes]) -> list[bytes]:
        return self.answer(data)


if __name__ == "__main__":
    sys.argv += ["--address", "127.0.0.1", "--port", str(PORT), "--timeout", "20000"]
    sys.argv += ["--log-level", "error", "--capacity", "8192"]
    server = Server()
    server.append_worker(Classify, WORKERS, max_batch_size=MAX_MESSAGES, max_wait_time=WAIT_MS)
    server.run()
