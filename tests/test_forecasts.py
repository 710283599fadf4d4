"""Hashtags' forecasts and studies."""

import json
import math

import grpc
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support import run

from fieldmark import diffusion
from fieldmark_client.v1 import diffusion_pb2 as wire
from fieldmark_client.v1.diffusion_pb2_grpc import DiffusionServiceStub

HOURS = "hashtag,hour,tweets\n" + "".join(
    f"birds,2024-03-01T{hour:02}:00:00+01:00,{count}\n"
    for hour, count in [(1, 9), (2, 20), (3, 1500), (5, 60), (6, 80), (7, 100)]
)


@pytest.fixture
def forecast(tmp_path):
    def call(content, *options):
        (tmp_path / "in").write_text(content)
        outcome = run("forecast", tmp_path / "in", "--format", "jsonl", *options)
        if outcome.exit_code:
            return outcome.stderr
        return [
            json.loads(line, parse_constant=pytest.fail) for line in outcome.stdout.splitlines()
        ]

    return call


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HOURS + "Ｂirds.,2024-03-01T07:00:00+01:00,3\n", "twice"),
        ("cascade_id,time\na,0\n", "hashtag, hour and tweets"),
    ],
)
def test_what_cannot_be_used_is_named(forecast, content, cause):
    assert cause in forecast(content)


def test_a_tables_gaps_are_zeros_and_each_hashtag_ends_at_its_own_last_row(forecast):
    birds, bees = forecast(HOURS + "#bees,2024-03-01T06:00:00+01:00,4\n")
    expected = diffusion.forecast_volumes([[20, 1500, 0, 60, 80, 100], [0, 0, 0, 0, 0, 4]], [8, 7])
    assert [(row["predicted"], row["low"], row["high"]) for row in (birds, bees)] == expected
    assert [birds["hour"], bees["hour"]] == [
        "2024-03-01T08:00:00+01:00",
        "2024-03-01T07:00:00+01:00",
    ]


def test_only_a_local_time_gives_the_hour_of_day(forecast):
    forms = [HOURS, HOURS.replace("+01:00", ""), HOURS.replace("+01:00", "Z")]
    found = [forecast(form)[0]["predicted"] for form in forms]
    estimates = diffusion.forecast_volumes([[20, 1500, 0, 60, 80, 100]] * 3, [8, 8, None])
    assert found == [each.predicted for each in estimates]
    assert found[0] != found[2]


def test_a_dumps_partial_last_hour_is_the_one_forecast(forecast):
    text = "#Birds #birds &#39; https://example.org/#no #1"
    posts = [
        {"citation_date": 1_700_002_800 + 360 * number, "title": text, "author": {"followers": 3}}
        for number in range(72)
    ]
    (row,) = forecast(json.dumps(posts))
    assert (row["hashtag"], row["last_hour"], row["hour"]) == (
        "birds",
        10,
        "2023-11-15T06:00:00+00:00",
    )
    assert row["predicted"] == diffusion.forecast_volumes([[10] * 6])[0].predicted


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=9))
def test_a_forecast_is_never_negative(counts):
    ((predicted, low, high),) = diffusion.forecast_volumes([counts])
    assert 0 <= low <= predicted <= high < math.inf


def test_a_constant_hashtag_is_forecast_to_stay_about_constant():
    for level in (0, 30, 2000):
        assert diffusion.forecast_volumes([[level] * 6])[0].predicted == approx(
            level, rel=0.2, abs=0.5
        )


def test_a_study_finds_a_planted_cause(forecast, tmp_path):
    urls = np.random.default_rng(0).integers(0, 50, 73)
    lines = [
        f"<b>,2024-03-{1 + n // 24:02} {n % 24}:00,"
        f"{3 * urls[n] + n % 2},{n * n % 7},{urls[n + 1]}\n"
        for n in range(72)
    ]
    splits = ["--split", "2024-03-02", "--split", "2024-03-02 05:00", "--timezone", "Asia/Kolkata"]
    forecast(
        "hashtag,hour,tweets,retweets,urls\n" + "".join(lines),
        "--study",
        tmp_path,
        *splits,
    )
    (study,) = json.loads((tmp_path / "study.json").read_text())["hashtags"]
    assert study["basic"]["r_squared"] < 0.3 < 0.99 < study["rich"]["r_squared"]
    (term,) = (term for term in study["rich"]["terms"] if term["name"] == "urls")
    assert (term["coefficient"], term["p"]) == approx((3, 0), abs=0.02)
    assert [(each["hours"], each["regression"] is None) for each in study["errors"]] == [
        (23, False),
        (5, True),
        (43, False),
    ]
    page = (tmp_path / "study.html").read_text()
    assert ("<b>" in page, "#&lt;b&gt;" in page, page.count("<img")) == (False, True, 2)


def test_the_service_gives_what_python_does(server):
    with grpc.insecure_channel(server.address) as channel:
        stub = DiffusionServiceStub(channel)
        histories = [{"hashtag": "x", "tweets": [1, 2, 3]}, {"tweets": [math.nan]}]
        good, bad = stub.ForecastHashtags(
            wire.ForecastHashtagsRequest(hashtags=histories)
        ).forecasts
        assert (good.predicted, bad.error.code) == (
            diffusion.forecast_volumes([[1, 2, 3]])[0].predicted,
            3,
        )
