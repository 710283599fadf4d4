"""The state machine that both clients share, driven with no I/O."""

from collections import Counter, deque
from random import Random

import pytest
from grpc import StatusCode
from mock_classifier import echo

from fieldmark_client import Account, RequestError
from fieldmark_client import state as state_module
from fieldmark_client.packing import pack_account, pack_options, pack_request
from fieldmark_client.state import ACCOUNTS_PER_REQUEST, MAX_IN_FLIGHT, ClassifyState
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest

LOST = RequestError(StatusCode.UNAVAILABLE, "lost")
# Small limits, so that short runs reach them all.
MAX_COUNT, FULL_BYTES, MAX_BYTES, LARGEST_ACCOUNT = 4, 100, 200, 320


class SourceError(BaseException):
    pass


class Simulation:
    """A driver and a server that take their steps in a random order."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.state = ClassifyState(pack_options(["role"], False, None, False))
        self.total = random.randrange(120)
        self.source_error = random.choice([None, None, SourceError()])
        self.reading, self.closed, self.finished = True, False, False
        self.added, self.results = [], []
        self.stream, self.sending, self.sent = None, False, 0
        self.responses, self.lost_responses, self.lost_streams = deque(), [], []
        self.seen = Counter()
        self.weights = {
            step: random.choice([1, 10, 100])
            for step in (self.read, self.open, self.send, self.receive)
        }
        self.faults = {self.lose: 1, self.receive_late: 1, self.send_late: 1, self.close: 0.03}

    def run(self):
        while not self.finished:
            ready = [step for step in self.weights if self.is_ready(step)]
            assert ready, "deadlock"
            steps = {step: self.weights[step] for step in ready} | self.faults
            self.random.choices(list(steps), list(steps.values()))[0]()
            self.check_memory()

    def is_ready(self, step):
        if step == self.read:
            return self.reading and self.state.can_add()
        if self.stream is None:
            return step == self.open and self.state.can_open()
        if step == self.send:
            return self.sending and self.state.can_send(self.stream)
        return step == self.receive and (self.responses or not self.sending)

    def read(self):
        if self.closed or len(self.added) == self.total:
            self.reading = False
            return self.state.end_source(self.source_error)
        record = {"id": len(self.added), "name": "x" * self.random.choice([0, 0, 0, 60, 300])}
        if self.random.random() < 0.1:
            record["followers"] = -1
        self.added.append(pack_account(record))
        return self.state.add(self.added[-1])

    def open(self):
        self.stream = self.state.open_stream()
        self.sending, self.finished = True, self.stream is None

    def send(self):
        data = self.state.next_request(self.stream)
        self.sending = data is not None
        if self.sending:
            request = ClassifyRequest.FromString(data)
            assert request.models == ["role"]
            assert 1 <= len(request.accounts) <= MAX_COUNT
            del request.models[:]
            assert request.ByteSize() <= MAX_BYTES or len(request.accounts) == 1
            self.sent += len(request.accounts)
            self.responses.append(echo(request))
            assert len(self.responses) <= MAX_IN_FLIGHT
            self.seen["full window"] += len(self.responses) == MAX_IN_FLIGHT

    def receive(self):
        if self.responses:
            self.results += self.state.receive(self.stream, self.responses.popleft())
        else:
            self.end(None)

    def lose(self):
        if self.stream is not None:
            self.seen["resend"] += bool(self.responses)
            self.end(self.random.choice([LOST, None]))

    def end(self, error):
        assert 0 <= self.state.end_stream(error, now=0) <= 2
        self.lost_streams.append(self.stream)
        self.lost_responses += [(self.stream, response) for response in self.responses]
        self.responses.clear()
        self.stream, self.sent = None, len(self.results)

    def receive_late(self):
        if self.lost_responses:
            self.seen["late response"] += 1
            self.results += self.state.receive(*self.lost_responses.pop())

    def send_late(self):
        for stream in self.lost_streams:
            assert self.state.can_send(stream)
            assert self.state.next_request(stream) is None

    def close(self):
        self.closed = True
        self.state.close()

    def check_memory(self):
        unsent = [len(account.data) for account in self.added[self.sent :]]
        has_room = len(unsent) < MAX_COUNT and sum(unsent) < FULL_BYTES
        assert self.state.can_add() == (has_room or self.closed)
        held = self.added[len(self.results) :]
        assert len(held) <= (MAX_IN_FLIGHT + 1) * MAX_COUNT
        held_bytes = sum(len(account.data) for account in held)
        assert held_bytes <= (MAX_IN_FLIGHT + 1) * LARGEST_ACCOUNT + FULL_BYTES


def test_every_account_gets_one_result_in_order_within_the_memory_bounds(monkeypatch):
    monkeypatch.setattr(state_module, "ACCOUNTS_PER_REQUEST", MAX_COUNT)
    monkeypatch.setattr(state_module, "FULL_REQUEST_BYTES", FULL_BYTES)
    monkeypatch.setattr(state_module, "MAX_REQUEST_BYTES", MAX_BYTES)
    seen = Counter()
    for seed in range(200):
        simulation, raised = Simulation(seed), None
        try:
            simulation.run()
        except (RequestError, SourceError) as error:
            raised = error
        count = simulation.total
        if isinstance(raised, RequestError):
            assert (simulation.closed, raised.code) == (True, StatusCode.CANCELLED), seed
            count = len(simulation.results)
        else:
            assert raised is simulation.source_error, seed
        expected = [(str(n), bool(each.refusal)) for n, each in enumerate(simulation.added[:count])]
        got = [(result.id, result.HasField("error")) for result in simulation.results]
        assert (len(got), got) == (count, expected), seed
        seen += simulation.seen + Counter([type(raised)])
    outcomes = [type(None), RequestError, SourceError]
    assert min(seen[each] for each in [*outcomes, "resend", "late response", "full window"]) >= 5


@pytest.mark.parametrize(("avatar", "expected"), [(0, ACCOUNTS_PER_REQUEST), (300_000, 4)])
def test_requests_fill_by_count_or_bytes(avatar, expected):
    state = ClassifyState(b"")
    while state.can_add():
        state.add(pack_account(Account(avatar=bytes(avatar))))
    assert len(ClassifyRequest.FromString(state.next_request(0)).accounts) == expected


def test_joined_accounts_are_the_bytes_that_protobuf_would_write():
    sizes = [0, *range(122, 130), *range(2**14 - 6, 2**14), *range(2**21 - 6, 2**21)]
    accounts = [Account(avatar=bytes(size)) for size in sizes]
    joined = pack_request([pack_account(account) for account in accounts], b"")
    assert joined == ClassifyRequest(accounts=accounts).SerializeToString()


def answer_one(state):
    state.add(pack_account({}))
    stream = state.open_stream()
    assert state.receive(stream, echo(ClassifyRequest.FromString(state.next_request(stream))))


@pytest.mark.parametrize(("answered", "limit"), [(False, 2), (True, 60)])
def test_an_outage_is_retried_until_its_time_limit(answered, limit):
    state = ClassifyState(b"")
    if answered:
        answer_one(state)
    state.add(pack_account({}))
    delays = [state.end_stream(LOST, now=limit * step / 10) for step in range(10)]
    assert delays[0] <= 0.05 < 1 <= delays[-1] <= 2
    with pytest.raises(RequestError, match="lost"):
        state.end_stream(LOST, now=limit)


def test_waiting_for_an_account_is_not_an_outage():
    state = ClassifyState(b"")
    answer_one(state)
    state.end_stream(LOST, now=0)
    assert not state.can_open()
    state.add(pack_account({}))
    assert state.can_open()
    assert state.end_stream(LOST, now=3600) > 0
