"""Ten minutes of 200 streams, with random cancels and bad input. Fails if memory grows by 5%."""

import asyncio
import statistics
import sys
import time
from collections import Counter
from random import Random
from typing import Any

import grpc
from servers import fieldmark_server, started

from fieldmark.loadtest.accounts import as_messages, generate
from fieldmark.loadtest.target import METHODS
from fieldmark_client import Account
from fieldmark_client.messages import MAX_ACCOUNTS, MAX_TEXT
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest, ClassifyResponse

STREAMS, MINUTES, WARM_UP_MINUTES = 200, 10, 2
PAUSE, CANCELLED, BAD = 3.0, 0.05, 0.1  # Mean seconds between requests, and shares of them.
MOST_GROWTH = 0.05
BAD_REQUESTS = [
    ClassifyRequest(models=["nope"]),
    ClassifyRequest(accounts=[Account()] * (MAX_ACCOUNTS + 1)),
    ClassifyRequest(accounts=[Account(avatar=b"\xff\xd8\xff" + bytes(50_000))]),
    ClassifyRequest(accounts=[Account(name="x" * (MAX_TEXT + 1)), Account(name="Ann")]),
]


async def caller(address: str, good: list[bytes], seed: int, outcomes: Counter[str]) -> None:
    random = Random(seed)
    bad = [b"\xff\xff", *(request.SerializeToString() for request in BAD_REQUESTS)]
    own_connection = [("grpc.use_local_subchannel_pool", 1)]
    while True:
        async with grpc.aio.insecure_channel(address, own_connection) as channel:
            call: Any = channel.stream_stream(METHODS + "ClassifyStream")()
            while True:
                await asyncio.sleep(random.expovariate(1 / PAUSE))
                is_bad = random.random() < BAD
                await call.write(random.choice(bad if is_bad else good))
                if random.random() < CANCELLED:
                    await asyncio.sleep(random.uniform(0, 0.02))
                    call.cancel()
                    outcomes["cancelled"] += 1
                    break
                reply = await call.read()
                assert isinstance(reply, bytes)
                results = ClassifyResponse.FromString(reply).results
                answered = bool(results) and all(result.predictions for result in results)
                outcomes["bad" if is_bad else "answered" if answered else "FAILED"] += 1


async def main() -> None:
    sizes = {"profile": (4096, 16), "timeline": (512, 4), "full": (128, 2)}
    good = [
        m for kind, (count, size) in sizes.items() for m in as_messages(generate(kind, count), size)
    ]
    outcomes: Counter[str] = Counter()
    medians = []
    async with started(fieldmark_server()) as running, asyncio.TaskGroup() as group:
        callers = [
            group.create_task(caller(running.address, good, n, outcomes)) for n in range(STREAMS)
        ]
        for minute in range(1, MINUTES + 1):
            samples, end = [], time.monotonic() + 60
            while time.monotonic() < end:
                await asyncio.sleep(1)
                samples.append(running.memory())
            medians.append(statistics.median(samples))
            print(f"minute {minute}: {medians[-1] / 1e6:.0f} MB, {dict(outcomes)}", flush=True)
        for task in callers:
            task.cancel()
    growth = medians[-1] / medians[WARM_UP_MINUTES] - 1
    print(f"memory grew by {growth:.1%} after {WARM_UP_MINUTES} minutes of warm-up")
    sys.exit(growth >= MOST_GROWTH or outcomes["FAILED"] > 0)


if __name__ == "__main__":
    asyncio.run(main())
