"""The load generator. Only lower bounds on time are asserted, which a slow machine cannot break."""

import asyncio
import io
import json
import time

import pytest
from PIL import Image
from support import EXAMPLES, run

from fieldmark.loadtest.accounts import KINDS, generate
from fieldmark.loadtest.load import Measurement, Run, search
from fieldmark_client import Result
from fieldmark_client.v1.classifier_pb2 import ClassifyResponse

ONE_GOOD_ONE_BAD = ClassifyResponse(
    results=[Result(), Result(error={"code": 13})]
).SerializeToString()


def bench(server, *options):
    outcome = run(
        "bench", "--server", server.address, "--seconds", 0.3, "--format", "jsonl", *options
    )
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout)


@pytest.mark.parametrize("kind", KINDS)
def test_generated_accounts_are_distinct_and_of_their_kind(kind):
    accounts = generate(kind, 5)
    assert len({account.posts[0].text for account in accounts}) == 5
    assert len(accounts[0].posts) == (1 if kind == "profile" else 100)
    avatars = {account.avatar for account in accounts if account.avatar}
    sizes = [Image.open(io.BytesIO(avatar)).size for avatar in avatars]
    assert sizes == [(400, 400)] * 5 * (kind == "full")


@pytest.mark.parametrize("options", [[], ["--unary"], [EXAMPLES, "--rate", 200]])
def test_the_count_matches_the_servers_metric(server, options):
    before = server.metric("fieldmark_accounts_total", model="role")
    (measured,) = bench(server, "--per-message", 4, *options)["runs"]
    served = server.metric("fieldmark_accounts_total", model="role") - before
    assert (measured["accounts"], measured["errors"]) == (served - 4, 0)  # One message warms up.
    assert 0 < measured["p50"] <= measured["p95"] <= measured["p99"]


def test_a_search_is_written_and_plotted(server, tmp_path):
    report = bench(server, "--p99", 60_000, "--plot", tmp_path / "plot.png")
    assert report["highest_rate"] == max(each["offered_rate"] or 0 for each in report["runs"])
    assert Image.open(tmp_path / "plot.png").width > 500


def test_a_wrong_model_stops_the_bench(server):
    outcome = run("bench", "--server", server.address, "--model", "nope")
    assert (outcome.exit_code, "no model named" in outcome.stderr) == (1, True)


def test_a_generator_stall_counts_as_latency_and_is_reported():
    stalls = [0.3]

    async def send(_):
        time.sleep(stalls.pop() if stalls else 0)
        return ONE_GOOD_ONE_BAD

    measured = asyncio.run(Run(send, [b""], 2).open_loop(rate=1000, seconds=0.4))
    assert measured.p95 > 200  # Timed from the real send, only one message would be slow.
    assert measured.generator_limited
    assert measured.errors == measured.accounts > 100


def test_the_search_converges_on_the_bound():
    async def measure(rate):
        return Measurement(rate, rate, 1, 0, 1, 1, 1000 / max(1000 - rate, 1), 0, False)

    tried = asyncio.run(search(measure, peak=1000, p99_bound=5))
    assert 780 < max(each.rate for each in tried if each.keeps_up(5)) <= 800
