"""The diffusion commands and service."""

import csv
import json
import os

import grpc
import pytest
from invented_dumps import ANN, BOB, STORIES
from pytest import approx
from support import run

from fieldmark import diffusion
from fieldmark.diffusion import Cascade, Hawkes
from fieldmark_client import Client
from fieldmark_client.v1 import diffusion_pb2 as wire
from fieldmark_client.v1.diffusion_pb2_grpc import DiffusionServiceStub

EVENTS = (
    "cascade_id,time,magnitude,user_id\na,0,1200,ann\na,12.5,40,bob\na,1300,7,cat\nb,0,40,bob\n"
)
A = Cascade([0, 12.5, 1300], [1200, 40, 7], users=["ann", "bob", "cat"])


@pytest.fixture
def rows(tmp_path):
    def call(command, content, *options):
        (tmp_path / "in").write_text(content)
        outcome = run(command, tmp_path / "in", "--format", "jsonl", *options)
        if outcome.exit_code:
            return outcome.stderr
        return [
            json.loads(line, parse_constant=pytest.fail) for line in outcome.stdout.splitlines()
        ]

    return call


def test_cascades_are_cut_at_the_time_observed(rows):
    first, second = rows("cascades", EVENTS, "--observe", 600)
    assert [(row["cascade_id"], row["observed_size"]) for row in (first, second)] == [
        ("a", 2),
        ("b", 1),
    ]
    assert first["predicted_size"] == diffusion.predict_sizes([A.until(600)])[0].predicted
    long = "cascade_id,time\n" + "".join(f"a,{n * n}\n" for n in range(40))
    (row,) = rows("cascades", long, "--observe", 600)
    assert row["K"] == diffusion.fit(Cascade([n * n for n in range(40)], [0] * 40, 600)).K


def test_an_infinite_size_is_null_and_the_prediction_is_finite(rows):
    times = diffusion.simulate(Hawkes("EXP", 3, 0.01), Cascade([0] * 5), max_events=300).times
    (row,) = rows("cascades", "cascade_id,time\n" + "".join(f"1,{time}\n" for time in times))
    assert (row["supercritical"], row["hawkes_size"], row["viral_score"]) == (True, None, None)
    assert 300 < row["predicted_size"] < 10**6


@pytest.mark.parametrize(
    "content",
    [
        "Events\n\nUser ID;Cascade ID;Time;Followers\n"
        "cat;a;1.300,0;7\nann;a;0;1.200\nbob;a;12,5;40\nbob;b;0;40",
        'cascade_id,time,magnitude,user_id\na,0,"1,200",ann\na,12.5,40,bob\na,"1,300",7,cat\nb,0,40,bob',
        "cascade_id,time,magnitude,user_id\n"
        "a,2024-01-01 00:00,1200,ann\na,2024-01-01 00:00:12.5,40,bob\n"
        "a,2024-01-01 00:21:40,7,cat\nb,2024-05-05,40,bob",
        EVENTS.replace(",0,", ",0E+00,").replace("12.5", "1.25E+01"),
        "\n".join(map(json.dumps, csv.DictReader(EVENTS.splitlines()))),
    ],
    ids=["german and unsorted", "thousands", "dates", "exponents", "json"],
)
def test_event_tables_as_people_save_them(rows, content):
    assert rows("cascades", content) == rows("cascades", EVENTS)


@pytest.mark.parametrize(
    ("command", "content", "cause"),
    [
        ("cascades", "cascade_id,time\n5.8E+17,0\n", "rounded"),
        ("cascades", "cascade_id;time\n1;0\n1;1,300\n", "thousands or decimals"),
        ("cascades", "cascade_id;time\n1;0\n1;1.300\n", "thousands or decimals"),
        ("cascades", "handle,bio\nann,Baker\n", "cascade_id"),
        ("influence", "cascade_id,time\n1,0\n", "user_id"),
    ],
)
def test_what_cannot_be_used_is_named(rows, command, content, cause):
    assert cause in rows(command, content)


@pytest.mark.parametrize("name", STORIES)
def test_every_dump_gives_the_same_cascades(rows, name):
    dump = json.dumps(STORIES[name])
    found = {
        row["cascade_id"]: (row["user_id"], row["observed_size"]) for row in rows("cascades", dump)
    }
    assert found == {"10": (ANN["id"], 2), "12": (BOB["id"], 1)}
    ranked = {row["screen_name"]: row for row in rows("influence", dump)}
    assert list(ranked["ann"].values()) == [ANN["id"], "ann", 2, 2, 1]
    assert (ranked["bob"]["influence"], ranked["bob"]["events"]) == (1, 2)


def test_influence_per_account_event_and_pair(rows):
    scores = diffusion.event_influence(A, 0.01, 0.5)
    options = ["--theta", 0.01, "--beta", 0.5]
    ranked = {row["user_id"]: row["influence"] for row in rows("influence", EVENTS, *options)}
    assert ranked == approx({"ann": 3, "bob": (scores[1] + 1) / 2, "cat": 1})
    assert [row["influence"] for row in rows("influence", EVENTS, "--per-event", *options)] == [
        *scores,
        1,
    ]
    (row,) = rows("influence", EVENTS, "--from-event", "a", 1, *options)
    assert (row["user_id"], row["influence"]) == ("cat", approx(scores[1] - 1))


def test_accounts_pairs_and_plots(rows, tmp_path):
    ann, bob = rows(
        "cascades", EVENTS.replace("a,", "../$a^,"), "--by", "account", "--plot", tmp_path / "plots"
    )
    assert (ann["size_max"], ann["gap_max"], bob["gap_max"]) == (3, 1287.5, None)
    assert sorted(path.name for path in (tmp_path / "plots").glob("*.png")) == [
        "1--a-.png",
        "2-b.png",
    ]
    (pair,) = rows("cascades", EVENTS, "--by", "pair")
    assert pair["distance"] == diffusion.model_distance(diffusion.fit(A), Hawkes("mPL", 0, 1))


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.address) as channel:
        yield DiffusionServiceStub(channel)


def test_the_service_gives_what_python_does(stub, server):
    given = wire.Cascade(id="a", times=A.times, magnitudes=A.marks, user_ids=A.users)
    request = wire.PredictCascadesRequest(
        cascades=[wire.Cascade(id="empty"), given], hawkes_model="mEXP"
    )
    bad, good = stub.PredictCascades(request).predictions
    assert (bad.cascade_id, bad.error.code) == ("empty", 3)
    assert (good.predicted_size, good.low, good.high) == diffusion.predict_sizes([A])[0]
    hawkes = diffusion.fit(A, "mEXP")
    joint = stub.FitCascades(wire.FitCascadesRequest(cascades=[given], hawkes_model="mEXP"))
    assert (good.fit, good.fit.model.k, joint.summary["size_max"]) == (
        joint.fit,
        approx(hawkes.K),
        3,
    )
    model = wire.HawkesModel(name="EXP", k=0.9, theta=0.001)
    drawn = stub.SimulateCascade(wire.SimulateCascadeRequest(model=model, seen=given, seed=4))
    assert drawn.cascade.times == list(
        diffusion.simulate(Hawkes("EXP", 0.9, 0.001), A, seed=4).times
    )
    ranked = stub.RankInfluence(wire.RankInfluenceRequest(cascades=[given], per_event=True))
    assert (
        ranked.events[0].influences
        == [each.influence for each in ranked.accounts]
        == list(diffusion.event_influence(A))
    )
    assert server.metric("fieldmark_diffusion_seconds_count", method="RankInfluence") >= 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cascades": [{"times": range(100_001)}]}, "100,000"),
        ({"cascades": [{"times": [0]}] * 1025}, "1,024"),
        ({"cascades": [{"times": [0]}], "hawkes_model": "x"}, "mPLN"),
        ({"cascades": [wire.Cascade()] * 600_000}, "over 100,000 items"),
        ({}, "at least one"),
    ],
)
def test_the_service_refuses_what_is_past_its_limits(stub, fields, cause):
    with pytest.raises(grpc.RpcError, match=cause) as refusal:
        stub.FitCascades(wire.FitCascadesRequest(**fields))
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_stuck_fit_does_not_stall_classification(stub, server):
    request = wire.FitCascadesRequest(cascades=[{"times": [0, 1, 5]}])
    expected = stub.FitCascades(request)
    (worker,) = (each for each in server.workers if each.nice() > os.nice(0))
    worker.suspend()
    try:
        stuck, abandoned = (stub.FitCascades.future(request) for _ in range(2))
        with Client(server.address) as client:
            assert client.classify_one({"name": "Ann"}, timeout=30).predictions
        assert abandoned.cancel()
        assert not stuck.done()
    finally:
        worker.resume()
    assert stuck.result() == stub.FitCascades(request) == expected
