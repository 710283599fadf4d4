"""MLServer, with adaptive batching."""

import asyncio

from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput
from mlserver.utils import install_uvloop_event_loop
from shared import MAX_MESSAGES, PORT, WAIT_MS, WORKERS, Answerer


class Runtime(MLModel):  # type: ignore[misc]
    async def load(self) -> bool:
        self.answer = Answerer()
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        data = self.answer(list(payload.inputs[0].data))
        output = ResponseOutput(name="response", shape=[len(data), 1], datatype="BYTES", data=data)
        return InferenceResponse(model_name=self.name, outputs=[output])


async def main() -> None:
    settings = Settings(
        host="127.0.0.1",
        grpc_port=PORT,
        http_port=0,
        grpc_max_message_length=2**25,
        metrics_endpoint=None,
        debug=False,
        # One worker is cheapest inside the server's own process.
        parallel_workers=0 if WORKERS == 1 else WORKERS,
    )
    model = ModelSettings(
        name="fieldmark",
        implementation="serve_mlserver.Runtime",
        max_batch_size=MAX_MESSAGES,
        max_batch_time=WAIT_MS / 1000,
    )
    await MLServer(settings).start([model])


if __name__ == "__main__":
    install_uvloop_event_loop()
    asyncio.run(main())
