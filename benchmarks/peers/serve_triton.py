"""NVIDIA Triton, through PyTriton, with its dynamic batcher."""

from typing import Any

import numpy as np
from pytriton.decorators import batch
from pytriton.model_config import DynamicBatcher, ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig
from shared import MAX_MESSAGES, PORT, WAIT_MS, WORKERS, Answerer

answer = Answerer()


def infer(request: Any) -> dict[str, Any]:
    return {"response": np.array(answer(request[:, 0]), dtype=object)[:, None]}


config = TritonConfig(
    grpc_address="127.0.0.1",
    grpc_port=PORT,
    allow_http=False,
    allow_metrics=False,
    # With its default of 8, the server soon segfaults on a stream with more requests in flight.
    grpc_infer_allocation_pool_size=4096,
)
with Triton(config=config) as triton:
    triton.bind(
        model_name="fieldmark",
        infer_func=[batch(infer) for _ in range(WORKERS)],
        inputs=[Tensor(name="request", dtype=bytes, shape=(1,))],
        outputs=[Tensor(name="response", dtype=bytes, shape=(1,))],
        config=ModelConfig(
            max_batch_size=MAX_MESSAGES,
            batcher=DynamicBatcher(max_queue_delay_microseconds=1000 * WAIT_MS),
        ),
    )
    triton.serve()
