"""Hashtags' forecasts and studies."""

import json
import math
import tracemalloc
from datetime import UTC, datetime

import grpc
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support import run

import fieldmark
from fieldmark import diffusion
from fieldmark_client.v1 import diffusion_pb2 as wire
from fieldmark_client.v1.diffusion_pb2_grpc import DiffusionServiceStub
from fieldmark_export.diffusion import volume_model
from fieldmark_export.diffusion.volumes import train_volumes

HOURS = "hashtag,hour,tweets\n" + "".join(
    f"birds,2024-03-01T{hour:02}:00:00+01:00,{count}\n"
    for hour, count in [(1, 9), (2, 20), (3, 1500), (5, 60), (6, 80), (7, 100)]
)
BIRDS = [9, 20, 1500, 0, 60, 80, 100]
START = 1_700_006_400  # 2023-11-15T00:00Z.


def tweet(number, time, original=None):
    moment = datetime.fromtimestamp(time, UTC)
    return {
        "id_str": str(10**9 + number),
        "created_at": f"{moment:%a %b %d %H:%M:%S +0000 %Y}",
        "text": "#birds",
        "user": {"id_str": str(10**8 + number), "screen_name": f"user{number}"},
    } | ({"retweeted_status": original} if original else {})


def dump(counts, *more):
    """Tweets spread evenly over each hour from `START`."""
    times = [
        START + 3600 * (hour + n / count) for hour, count in enumerate(counts) for n in range(count)
    ]
    return "\n".join(map(json.dumps, [*(tweet(*each) for each in enumerate(times)), *more]))


def figures(row):
    return row["predicted"], row["low"], row["high"]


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
    expected = diffusion.forecast_volumes([BIRDS, [0, 0, 0, 0, 0, 4]], [8, 7])
    assert [(row["predicted"], row["low"], row["high"]) for row in (birds, bees)] == expected
    assert [birds["hour"], bees["hour"]] == [
        "2024-03-01T08:00:00+01:00",
        "2024-03-01T07:00:00+01:00",
    ]


def test_only_a_local_time_gives_the_hour_of_day(forecast):
    forms = [HOURS, HOURS.replace("+01:00", ""), HOURS.replace("+01:00", "Z")]
    found = [forecast(form)[0]["predicted"] for form in forms]
    estimates = diffusion.forecast_volumes([BIRDS] * 3, [8, 8, None])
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
    assert row["predicted"] == diffusion.forecast_volumes([[10] * 7])[0].predicted


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=200))
def test_a_forecast_is_never_negative(counts):
    ((predicted, low, high),) = diffusion.forecast_volumes([counts])
    assert 0 <= low <= predicted <= high < math.inf


def test_a_constant_hashtag_is_forecast_to_stay_about_constant():
    for level in (0, 30, 2000):
        assert diffusion.forecast_volumes([[level] * 6])[0].predicted == approx(
            level, rel=0.2, abs=0.5
        )


def daily(hours, shift):
    """Counts that swing tenfold each day."""
    rates = 100 * np.exp(1.2 * np.sin(2 * np.pi * (np.arange(hours) + shift) / 24))
    return np.random.default_rng(shift).poisson(rates)


@pytest.mark.parametrize("shift", [0, 7, 16])
def test_a_daily_rhythm_is_followed_in_any_time_zone(shift):
    counts, ends = daily(240, shift), range(72, 240)

    def error(hours):
        estimates = diffusion.forecast_volumes([counts[:end][-hours:] for end in ends])
        return np.abs(np.array(estimates)[:, 0] - counts[72:]).sum()

    assert error(240) < 0.8 * min(error(6), np.abs(np.diff(counts[71:])).sum())


def test_a_forecast_ignores_its_neighbours_and_empty_days_before_the_first_post():
    others = [daily(30, shift) for shift in range(600)]
    *_, padded = diffusion.forecast_volumes([*others, [0] * 500 + BIRDS])
    assert [padded] == diffusion.forecast_volumes([BIRDS])


def test_posts_within_one_hour_have_a_row_and_no_forecast(forecast):
    (row,) = forecast(dump([20]))
    assert list(row.values())[2:] == [None, None, None, None, "no_history", 20]


@pytest.mark.parametrize(("minutes", "expected"), [(30, approx(600, rel=0.25)), (5, None)])
def test_a_partial_first_hour_is_not_taken_for_a_quiet_one(forecast, minutes, expected):
    lines = dump([600, 1]).splitlines()[600 - 10 * minutes :]
    assert forecast("\n".join(lines))[0]["predicted"] == expected


@pytest.mark.parametrize("counts", [[20], [20, 30, 5]])
def test_old_originals_of_reshares_are_not_history(forecast, tmp_path, counts):
    ages = enumerate([2, 25, 12 * 365 * 24])
    reshares = [tweet(900 + n, START, tweet(800 + n, START - 3600 * age)) for n, age in ages]
    alone = [tweet(900 + n, START) for n in range(3)]
    found = forecast(dump(counts, *reshares), "--study", tmp_path / "study")
    assert found == forecast(dump(counts, *alone))


def test_a_quiet_tail_is_named_with_a_time_that_gives_a_forecast(forecast, tmp_path):
    content = dump([40, 90, 30, *[0] * 20, 1, *[0] * 30, 1])
    (row,) = forecast(content)
    assert (row["predicted"], row["note"]) == (1, "quiet_tail")
    said = run("forecast", tmp_path / "in").stderr
    assert "stopped at 2023-11-15T03:00+00:00, and the 51 hours since have 2 of" in said
    assert "--at 2023-11-15T02:00+00:00" in said
    assert "count this dump's posts" in said
    (row,) = forecast(content, "--at", "2023-11-15T02:00+00:00")
    assert (figures(row), row["note"]) == (diffusion.forecast_volumes([[40, 90]])[0], "")


@pytest.mark.parametrize(
    "counts",
    [[40, 90, 30, 9, 3, 1, *[0] * 8, 1], [40, 900, *[3] * 30], [2, *[0, 0, 1] * 20]],
    ids=["a night", "a steady trickle", "sparse throughout"],
)
def test_what_is_not_a_quiet_tail(forecast, counts):
    assert forecast(dump(counts))[0]["note"] == ""


def bursts(*starts, posts=30, seconds=10):
    times = [START + 3600 * start + seconds * n / posts for start in starts for n in range(posts)]
    return "\n".join(json.dumps(tweet(*each)) for each in enumerate(times))


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (bursts(0.9, 30.9, 60.9), "collection_gap"),
        (bursts(*range(0, 300, 30), posts=4), "collection_gap"),
        (dump([1, *[0] * 200, 30]), "collection_gap"),
        (dump([90, 90, *[0] * 40, 90]), "collection_gap"),
        (bursts(0, 24, 48, seconds=0), "dates_only"),
    ],
    ids=["bursts", "small bursts", "a stray old post", "resumed", "dates"],
)
def test_a_collection_that_cannot_support_a_forecast_gets_the_reason(forecast, content, note):
    (row,) = forecast(content)
    assert (figures(row), row["note"]) == ((None, None, None), note)


def test_the_hours_before_an_outage_are_not_history(forecast):
    (row,) = forecast(dump([90, 90, 0, 0, 80, 90, 1]))
    assert figures(row) == diffusion.forecast_volumes([[80, 90]])[0]


def test_a_search_that_is_made_every_hour_has_a_forecast(forecast):
    (row,) = forecast(bursts(*range(9)))
    assert (row["predicted"], row["note"]) == (approx(30, abs=6), "")


def test_an_hour_that_is_far_behind_is_forecast_from_its_pace(forecast):
    (row,) = forecast(dump([600, 600, 600, 40]))
    assert row["so_far"] == 40 <= row["low"] <= row["high"] < 60


@pytest.mark.parametrize(
    ("text", "tags"),
    [("📽️#cine #️⃣", ["cine"]), ("#col·legi, #צה״ל·", ["col·legi", "צה״ל"])],
)
def test_hashtags_beside_marks(text, tags):
    assert [
        row["hashtag"] for row in fieldmark.forecast([tweet(0, START) | {"text": text}])
    ] == tags


def test_no_forecast_is_below_what_its_hour_holds(forecast):
    late = [tweet(900 + n, START + 7200 + 20 * n) | {"text": "#bees"} for n in range(30)]
    _, bees = forecast(dump([60, 60, 1], *late))
    assert bees["so_far"] == 30 <= bees["low"] < bees["predicted"] < bees["high"]


@pytest.mark.parametrize(
    ("times", "spacing"),
    [
        (["2024-03-01"], "a day"),
        (["2024-03-01", "2024-03-02"], "a day"),
        (["01/13/2024", "01/20/2024"], "7 days"),
        (["2024-03-01 09:00", "2024-03-02 11:00", "2024-03-03 08:00"], "a day"),
        ([2021, 2022, 2023], "a year"),
        (["2024-03-30T23:00Z", "2024-03-31T22:00Z", "2024-04-01T22:00Z"], "a day"),
        ([f"2024-03-01 {hour}:00" for hour in (0, 6, 12, 18)], "6 hours"),
        ([f"2024-03-01 10:{minute}" for minute in (15, 30, 45)], "15 minutes"),
    ],
)
def test_a_table_that_is_not_by_the_hour_is_refused(forecast, times, spacing):
    content = "date,hashtag,count\n" + "".join(f"{time},birds,5\n" for time in times)
    assert f"its rows are {spacing} apart" in forecast(content)


def test_at_gives_what_the_data_cut_there_would(forecast):
    later = "bees,2024-03-01T07:00:00+01:00,4\n"
    cut = "".join(HOURS.splitlines(keepends=True)[:4]) + "birds,2024-03-01T04:00:00+01:00,0\n"
    assert forecast(HOURS + later, "--at", "2024-03-01 05:30") == forecast(cut)
    assert forecast(HOURS, "--at", "2025-01-01") == forecast(HOURS)
    numbered = "hashtag,hour,tweets\nbirds,1,50\nbirds,2,70\n"
    assert forecast(numbered + "birds,3,900\n", "--at", 3) == forecast(numbered)
    zone = ["--timezone", "Asia/Tokyo"]
    found = forecast(dump([40, 90, 30, 200]), "--at", "2023-11-15 11:20", *zone)
    assert found == [forecast(dump([40, 90, 1]), *zone)[0] | {"so_far": None}]


@pytest.mark.parametrize(
    ("content", "at", "cause"),
    [
        (dump([4, 4]), "2023-11-16", "the dump ends earlier, at 2023-11-15T01:45"),
        (dump([4, 4]), "2023-11-14", "no hashtag has a whole hour before"),
        (HOURS, "2020-01-01", "no hashtag has a whole hour before"),
        (HOURS, "soon", "--at"),
        ("hashtag,hour,tweets\nbirds,1,50\n", "2024-01-01", "numbers its hours"),
    ],
    ids=["after a dump", "before a dump", "before a table", "not a time", "not a number"],
)
def test_a_bad_at_is_named(forecast, content, at, cause):
    assert cause in forecast(content, "--at", at)


def test_memory_does_not_grow_with_the_years_that_a_dump_spans():
    def peak(seconds_apart):
        posts = [tweet(n, START + n * seconds_apart) | {"text": f"#tag{n}"} for n in range(2000)]
        tracemalloc.start()
        try:
            assert len(list(fieldmark.forecast(posts))) == 2000
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # Loads the modules and the graph.
    assert peak(100_000) < 1.5 * peak(10)


def test_training_learns_a_planted_rule(tmp_path, monkeypatch):
    monkeypatch.setattr(volume_model, "STEPS", 150)
    counts = np.tile([20.0, 60.0], 100)
    train_volumes([volume_model.HourlySeries(counts, np.arange(200.0) % 24)], tmp_path, 0)
    estimates = diffusion.forecast_volumes([counts[:-1], counts], graphs=tmp_path)
    assert [each.predicted for each in estimates] == approx([60, 20], rel=0.25)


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


def test_the_service_takes_a_week_for_each_of_its_most_hashtags(server):
    request = wire.ForecastHashtagsRequest(hashtags=[{"tweets": daily(174, 0)}] * 1024)
    with grpc.insecure_channel(server.address) as channel:
        forecasts = DiffusionServiceStub(channel).ForecastHashtags(request).forecasts
    (expected,) = diffusion.forecast_volumes([daily(174, 0)])
    assert [each.predicted for each in forecasts] == [expected.predicted] * 1024


def test_the_service_gives_what_python_does(server):
    with grpc.insecure_channel(server.address) as channel:
        stub = DiffusionServiceStub(channel)
        histories = [{"hashtag": "x", "tweets": daily(200, 0)}, {"tweets": [math.nan]}]
        good, bad = stub.ForecastHashtags(
            wire.ForecastHashtagsRequest(hashtags=histories)
        ).forecasts
        assert (good.predicted, bad.error.code) == (
            diffusion.forecast_volumes([daily(200, 0)])[0].predicted,
            3,
        )
