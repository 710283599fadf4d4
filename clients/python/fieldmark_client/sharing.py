"""Which `classify_one` calls share a message. It does no I/O, so both clients use it."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from grpc import StatusCode

from fieldmark_client.messages import RequestError, client_closed
from fieldmark_client.packing import PackedAccount, pack_request, unpack_response
from fieldmark_client.state import ACCOUNTS_PER_REQUEST, MAX_IN_FLIGHT, MAX_IN_FLIGHT_WHILE_FILLING
from fieldmark_client.v1.classifier_pb2 import Result

# A message is answered when its slowest account is, so only accounts of like cost share one.
# The most bytes in an account, and the most such accounts in a message: profiles, then timelines.
SIZE_CLASSES = ((2**11, ACCOUNTS_PER_REQUEST), (2**16, 16))
# A message has a large fixed cost at the server. So while this many calls are in messages, new ones
# wait for those callers to get their results and call again, and all leave together.
MANY_CALLS = 8
# Calls wait for a message in flight to be answered. If none is by then, they leave anyway.
MAX_WAIT_SECONDS = 0.05
MAX_TIMEOUT_SECONDS = 1e6  # A longer timeout counts as none, since waits and gRPC overflow.

Outcome = Result | Exception


class Group(NamedTuple):
    """Calls that may share a message. Those of other groups never wait for them."""

    key: Hashable
    accounts_per_message: int


def group_of(account: PackedAccount, options: bytes) -> Group:
    """A picture goes alone, since its size in bytes does not show its cost."""
    if not account.has_avatar:
        for most_bytes, most_accounts in SIZE_CLASSES:
            if len(account.data) <= most_bytes:
                return Group(options, most_accounts)
    return Group(object(), 1)


class Call:
    """One `classify_one`. `deliver` is given its outcome, unless it has been abandoned."""

    def __init__(
        self,
        account: PackedAccount,
        options: bytes,
        timeout: float | None,
        now: float,
        deliver: Callable[[Outcome], object],
    ) -> None:
        self.account, self.options, self.deliver = account, options, deliver
        self.group = group_of(account, options)
        self.timeout = timeout if timeout is not None and timeout < MAX_TIMEOUT_SECONDS else None
        self.started = now
        self.deadline = math.inf if self.timeout is None else now + self.timeout


@dataclass(eq=False)
class Message:
    """One unary request."""

    calls: Sequence[Call]
    callers_waiting: int
    cancel: Callable[[], object] = lambda: None

    def request(self) -> bytes:
        return pack_request([call.account for call in self.calls], self.calls[0].options)

    def timeout(self, now: float) -> float | None:
        """Until its last deadline. Each caller keeps to its own."""
        deadline = max(call.deadline for call in self.calls)
        return None if deadline == math.inf else deadline - now

    def outcomes(self, response: bytes | Exception) -> Sequence[Outcome]:
        if isinstance(response, Exception):
            return [copy(response) for _ in self.calls]  # Raising an exception changes it.
        try:
            return unpack_response([call.account for call in self.calls], response)
        except RequestError as error:
            return self.outcomes(error)


class CallQueue:
    """The calls that are waiting or in flight. Nothing here is thread-safe.

    A driver sends what `take_ready` gives after each `add`, `finish` and `abandon`, and at
    `next_due`. It ends each message with `finish`, and each call with `abandon`.
    """

    def __init__(self) -> None:
        self._waiting: dict[Group, OrderedDict[Call, None]] = {}
        self._sent: dict[Call, Message] = {}
        self._in_flight: dict[Group, list[Message]] = {}
        self._answered: dict[Group, Message] = {}  # The latest, until its callers have woken.
        self._closed = False

    def add(self, call: Call) -> None:
        if self._closed:
            raise client_closed()
        self._waiting.setdefault(call.group, OrderedDict())[call] = None

    def has_waiting(self) -> bool:
        return bool(self._waiting)

    def take_if_alone(self, call: Call) -> Message | None:
        """The message of a call that was just added, if it can leave now and no other is there."""
        group = call.group
        if len(self._waiting[group]) == 1 and self._due(group) <= call.started:
            return self._take(group)
        return None

    def take_ready(self, now: float) -> list[Message]:
        messages = []
        for group in list(self._waiting):
            while group in self._waiting and self._due(group) <= now:
                messages.append(self._take(group))
        return messages

    def next_due(self) -> float | None:
        """When `take_ready` will have a message, if nothing else happens first."""
        due = min(map(self._due, self._waiting), default=math.inf)
        return None if due == math.inf else due

    def finish(self, message: Message, response: bytes | Exception) -> None:
        group = message.calls[0].group
        self._in_flight[group].remove(message)
        if not self._in_flight[group]:
            del self._in_flight[group]
        if message.callers_waiting:
            self._answered[group] = message
        for call, outcome in zip(message.calls, message.outcomes(response), strict=True):
            if call in self._sent:
                call.deliver(outcome)

    def abandon(self, call: Call) -> None:
        """An unsent call is dropped, and a message is cancelled once all its callers have left."""
        if message := self._sent.pop(call, None):
            message.callers_waiting -= 1
            if not message.callers_waiting:
                message.cancel()
                if self._answered.get(call.group) is message:
                    del self._answered[call.group]
        elif waiting := self._waiting.get(call.group):
            waiting.pop(call, None)
            if not waiting:
                del self._waiting[call.group]

    def close(self) -> None:
        self._closed = True
        for call in [*self._sent, *(call for own in self._waiting.values() for call in own)]:
            self.abandon(call)
            call.deliver(client_closed())

    def _due(self, group: Group) -> float:
        waiting, in_flight = self._waiting[group], self._in_flight.get(group, [])
        if len(in_flight) >= MAX_IN_FLIGHT:
            return math.inf
        calls = sum(len(each.calls) for each in (*in_flight, self._answered.get(group)) if each)
        is_quiet = len(in_flight) < MAX_IN_FLIGHT_WHILE_FILLING and calls < MANY_CALLS
        if is_quiet or len(waiting) >= group.accounts_per_message:
            return -math.inf
        return next(iter(waiting)).started + MAX_WAIT_SECONDS

    def _take(self, group: Group) -> Message:
        waiting = self._waiting[group]
        count = min(len(waiting), group.accounts_per_message)
        message = Message([waiting.popitem(last=False)[0] for _ in range(count)], count)
        if not waiting:
            del self._waiting[group]
        self._sent.update(dict.fromkeys(message.calls, message))
        self._in_flight.setdefault(group, []).append(message)
        return message


def result_of(outcome: Outcome) -> Result:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def deadline_exceeded() -> RequestError:
    return RequestError(StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded")
