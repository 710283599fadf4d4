"""Check a serialised `ClassifyRequest`, and cut it into entries for the queue."""

import asyncio

from google.protobuf.message import DecodeError
from grpc import StatusCode

from fieldmark.inference.workload import split_by_cost
from fieldmark.serving.admission import Refusal
from fieldmark.serving.queue import Entry
from fieldmark.serving.wire import SWARM, account_ends, is_a_swarm
from fieldmark_client.messages import MAX_ACCOUNTS
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest


def parse(message: bytes, request: ClassifyRequest) -> None:
    try:
        swarm = is_a_swarm(message)
        if not swarm:
            request.ParseFromString(message)
    except DecodeError:
        reason = "not a ClassifyRequest; is some text in it not UTF-8?"
        raise Refusal("malformed_request", StatusCode.INVALID_ARGUMENT, reason) from None
    if swarm or len(request.accounts) > MAX_ACCOUNTS:
        count = f"over {SWARM:,}" if swarm else f"{len(request.accounts):,}"
        reason = f"{count} accounts in one request; the most is {MAX_ACCOUNTS:,}"
        raise Refusal("too_many_accounts", StatusCode.INVALID_ARGUMENT, reason)


def entries_of(message: bytes, request: ClassifyRequest) -> list[Entry]:
    """The request in parts that each fit a batch."""
    parts = list(split_by_cost(request.accounts))
    loop = asyncio.get_running_loop()
    if len(parts) == 1:
        return [Entry(message, len(parts[0][0]), parts[0][1], loop.create_future())]
    if len(ends := list(account_ends(message))) != len(request.accounts):
        message = request.SerializeToString()  # Fields may come in any order; now accounts lead.
        ends = list(account_ends(message))
    entries, start, taken = [], 0, 0
    for part, cost in parts:
        taken += len(part)
        entries.append(
            Entry(message[start : ends[taken - 1]], len(part), cost, loop.create_future())
        )
        start = ends[taken - 1]
    return entries
