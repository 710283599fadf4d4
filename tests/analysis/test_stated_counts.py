"""Dumps that hold a sample of each post's reshares, and state how many there were."""

import csv
import io
import json
from datetime import UTC, datetime

import grpc
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from invent_dump import twitter_time
from invented_dumps import ANN, BOB, v1_user, v2_user
from pytest import approx
from support import run, written

import fieldmark
from fieldmark import diffusion
from fieldmark.diffusion import Cascade, Hawkes, StatedCounts
from fieldmark.diffusion.accounts import summaries, supported_viral_score
from fieldmark_client.v1 import diffusion_pb2 as wire
from fieldmark_client.v1.diffusion_pb2_grpc import DiffusionServiceStub

START = 1_700_000_000
RISING = [(300, 100), (900, 260), (2000, 450), (3600, 600)]  # Seconds after the post, and counts.


def iso(lag):
    return datetime.fromtimestamp(START + lag, UTC).isoformat()


def tweet(name, lag, count, who=ANN):
    own = {"id_str": name, "created_at": twitter_time(START + lag), "text": "Rye is back"}
    return own | {"retweet_count": count, "user": v1_user(who)}


def v1(seen, name="10"):
    return [
        tweet(f"{name}r{n}", lag, 0, BOB) | {"retweeted_status": tweet(name, 0, count)}
        for n, (lag, count) in enumerate(seen)
    ]


def v2(seen, retrieved=None):
    def page(n, lag, count):
        metrics = {"public_metrics": {"retweet_count": count}}
        first = {"id": "10", "author_id": ANN["id"], "text": "Rye", "created_at": iso(0)}
        own = {"id": f"2{n}", "author_id": BOB["id"], "text": "RT @ann: Rye"} | metrics
        own |= {"created_at": iso(lag), "referenced_tweets": [{"type": "retweeted", "id": "10"}]}
        includes = {"users": [v2_user(ANN), v2_user(BOB)], "tweets": [first | metrics]}
        twarc = {"__twarc": {"retrieved_at": iso(retrieved)}} if retrieved else {}
        return {"data": [own], "includes": includes} | twarc

    return [page(n, *each) for n, each in enumerate(seen)]


def mastodon(seen):
    def status(name, lag, count, who):
        account = {"id": who["id"], "acct": who["handle"], "followers_count": who["fans"]}
        own = {"id": name, "created_at": iso(lag), "content": "<p>Rye</p>"}
        return own | {"reblogs_count": count, "account": account}

    return [
        status(f"2{n}", lag, 0, BOB) | {"reblog": status("10", 0, count, ANN)}
        for n, (lag, count) in enumerate(seen)
    ]


def bluesky(seen):
    def item(n, lag, count):
        author = {"did": "did:plc:ann", "handle": "ann.example", "followersCount": ANN["fans"]}
        post = {"uri": "10", "author": author, "repostCount": count, "indexedAt": iso(0)}
        sharer = {"did": f"did:plc:b{n}", "handle": f"b{n}.example", "followersCount": BOB["fans"]}
        post["record"] = {"text": "Rye", "createdAt": iso(0)}
        return {"post": post, "reason": {"by": sharer, "indexedAt": iso(lag)}}

    return [{"feed": [item(n, *each)]} for n, each in enumerate(seen)]


def flat_table(seen):
    file = io.StringIO()
    header = "status_id user_id created_at text followers_count is_retweet retweet_status_id"
    header += " retweet_text retweet_created_at retweet_user_id retweet_followers_count"
    rows = [
        [f"2{n}", BOB["id"], iso(lag), "Rye", 7, True, 10, "Rye", iso(0), ANN["id"], 1204, count]
        for n, (lag, count) in enumerate(seen)
    ]
    csv.writer(file).writerows([[*header.split(), "retweet_retweet_count"], *rows])
    return file.getvalue()


def events_table(seen):
    rows = "".join(f"10,{lag},{BOB['fans']},{count}\n" for lag, count in seen)
    return f"cascade_id,time,followers,retweet_count\n10,0,{ANN['fans']},\n{rows}"


@pytest.fixture
def rows(tmp_path):
    def call(dump, *options):
        path = tmp_path / "dump"
        path.write_text(dump) if isinstance(dump, str) else written(path, *dump)
        outcome = run("cascades", path, "--format", "jsonl", *options)
        return {row["cascade_id"]: row for row in map(json.loads, outcome.stdout.splitlines())}

    return call


def sample(seen):
    times, counts = zip(*seen, strict=True)
    marks = [ANN["fans"], *[BOB["fans"]] * len(seen)]
    return Cascade([0, *times], marks, stated=StatedCounts(times, counts))


@pytest.mark.parametrize("form", [v1, v2, mastodon, bluesky, flat_table, events_table])
def test_each_format_gives_the_counts_with_their_times(rows, form):
    for observe, seen in ((3600, RISING), (900, RISING[:2])):
        row = rows(form(RISING), "--observe", observe)["10"]
        assert (row["observed_size"], row["basis"]) == (len(seen) + 1, "stated_counts")
        assert (row["stated_seconds"], row["stated_reshares"]) == seen[-1]
        estimate = row["predicted_size"], row["low"], row["high"]
        assert estimate == diffusion.predict_sizes([sample(seen)])[0]
        assert seen[-1][1] < row["low"] < row["predicted_size"] < row["high"]
        assert row["seismic_size"] is row["hawkes_size"] is row["viral_score"] is None


def test_counts_that_have_levelled_off_predict_less_than_rising_ones():
    levelled = [(300, 500), (900, 570), (2000, 595), (3600, 600)]
    slow, fast = diffusion.predict_sizes([sample(levelled), sample(RISING)])
    assert 600 < slow.predicted < 0.8 * fast.predicted


@pytest.mark.parametrize("options", [(), ("--observe", 1000)])
def test_a_searchs_counts_are_not_taken_for_those_at_each_reshare(rows, options):
    dump = [*v1([(lag, 412_908) for lag, _ in RISING]), *v1([(60, 50)], "11")]
    found = rows([*dump, tweet("12", 90_000, 3)], *options)
    shown = [[row[name] for name in ("basis", "stated_seconds")] for row in found.values()]
    assert shown == [["undated_count", None]] * 3
    sizes = {key: (row["predicted_size"], row["low"]) for key, row in found.items()}
    assert sizes == {"10": (412_909, 412_909), "11": (51, 51), "12": (4, 4)}


@pytest.mark.parametrize(
    "dump",
    [
        v1([(600 * n, 1000 if n < 5 else 1400) for n in range(1, 10)]),
        [*v1([(60, 204)]), tweet("11", 70, 0)],
        v2([(60, 50), (90, 50)], retrieved=-START % 86_400 - 86_400),
    ],
    ids=["joined searches", "too few to show a stream", "the date of collection alone"],
)
def test_counts_that_only_seem_dated(rows, dump):
    assert rows(dump)["10"]["basis"] == "undated_count"


def test_in_a_sampled_stream_silence_after_a_small_count_is_no_end(rows):
    row = rows([*v1(RISING), *v1([(239, 1)], "11")])["11"]
    assert (row["basis"], row["high"] > 3) == ("stated_counts", True)


def test_a_later_count_of_nothing_predicts_nothing():
    (row,) = fieldmark.cascades(
        [tweet("10", 0, 0) | {"user": v1_user(ANN | {"fans": 10**7})}], counted_at=iso(400_000)
    )
    assert (row["predicted_size"], row["stated_seconds"]) == (1, 400_000)


def test_a_dump_with_no_reshares_and_no_counts_predicts_no_sizes(rows):
    found = rows([tweet("10", 0, None), tweet("11", 600, None)])
    assert {(row["basis"], row["predicted_size"]) for row in found.values()} == {("none", None)}


def test_a_collectors_own_time_dates_the_count(rows):
    (row,) = rows(v2([(lag, 700) for lag, _ in RISING], retrieved=50_000)).values()
    assert (row["stated_seconds"], row["basis"]) == (50_000, "stated_counts")


def test_an_original_that_was_fetched_later_does_not_undate_a_stream(rows):
    dump = [tweet("10", 0, 5000), *v1(RISING)]
    assert rows(dump)["10"]["low"] == 5001
    assert rows(dump, "--observe", 900)["10"]["stated_reshares"] == 260


def test_a_post_with_no_count_is_predicted_only_in_a_whole_stream(rows):
    lone = [tweet("11", 100, 0), tweet("12", 100, None)]
    found = rows([*v1(RISING), *lone])
    assert [(found[key]["basis"], found[key]["predicted_size"]) for key in ("11", "12")] == [
        ("none", None)
    ] * 2
    # The stream began days later, after 500 reshares, and has all since.
    found = rows([*v1([(10**6 + lag, 500 + n) for n, (lag, _) in enumerate(RISING)]), *lone])
    assert [found[key]["basis"] for key in ("10", "11")] == ["stated_counts", "events"]


def test_true_counts_change_nothing_for_a_whole_cascade(rows):
    counted, bare = (
        rows(v1([(60 * n, n if is_counted else None) for n in range(1, 30)]))["10"]
        for is_counted in (True, False)
    )
    assert counted == bare | {"stated_reshares": 29, "stated_seconds": 1740}


def test_a_shorter_copy_of_a_post_keeps_its_higher_count(rows):
    copies = [tweet("10", 0, 5), tweet("10", 0, 9) | {"text": "Rye…"}]
    assert rows([*copies, tweet("11", 600, None)])["10"]["low"] == 10


def test_a_count_with_no_known_age_predicts_no_growth(rows):
    lines = "1,ann,2024-05-13,Rye,900\n2,bob,2024-05-13,RT @ann: Rye,900\n"
    (row,) = rows(f"tweet_id,screen_name,created_at,text,retweet_count\n{lines}").values()
    assert (row["stated_reshares"], row["predicted_size"]) == (900, 901)


@given(
    st.lists(st.tuples(st.integers(-5, 10**8), st.none() | st.integers(0, 10**9)), max_size=8),
    st.none() | st.integers(0, 10**9),
)
def test_no_prediction_is_below_a_stated_count(seen, own):
    dump = [tweet("10", 0, own), *v1(seen), tweet("11", 600, None)]
    row, _ = fieldmark.cascades(dump, warn=lambda _: None)
    assume(seen or own)  # Or nothing shows that the dump would hold reshares.
    counts = [own or 0, len(seen), *(count or 0 for _, count in seen)]
    assert max(counts) + 1 <= row["low"] <= row["predicted_size"] <= row["high"] < 10**13
    assert (row["seismic_size"] or np.inf) > max(counts)


def test_influence_says_that_it_describes_the_sample(tmp_path):
    message = run("influence", written(tmp_path / "dump", *v1(RISING))).stderr
    assert "4 of the 600 reshares" in message
    assert "only the sample" in message


def test_the_service_predicts_from_stated_counts(server):
    own = sample(RISING)
    fields = {"times": own.times, "magnitudes": own.marks, "stated_times": own.stated.times}
    cascades = [wire.Cascade(**fields, stated_counts=own.stated.counts), wire.Cascade(**fields)]
    with grpc.insecure_channel(server.address) as channel:
        request = wire.PredictCascadesRequest(cascades=cascades, hawkes_model="mPL")
        good, bad = DiffusionServiceStub(channel).PredictCascades(request).predictions
    assert (good.predicted_size, good.low, good.high) == diffusion.predict_sizes([own])[0]
    assert not (good.HasField("fit") or good.HasField("seismic_size"))
    assert "as many stated counts" in bad.error.message


def test_a_few_reshares_get_no_fit(monkeypatch, tmp_path):
    monkeypatch.setattr(diffusion, "fit", lambda *_: pytest.fail("it was fitted"))
    dump = v1([(7 * n * n, n) for n in range(1, 6)])
    (row,) = fieldmark.cascades(dump)
    assert (row["observed_size"], row["viral_score"], row["branching_factor"]) == (6, None, None)
    assert fieldmark.analyze(dump, tmp_path).accounts == 2


def test_a_viral_score_needs_a_branching_factor_clearly_below_one():
    truth = Hawkes("EXP", 0.6, 0.01)
    own = [diffusion.simulate(truth, seed=seed) for seed in range(300)]
    assert supported_viral_score(diffusion.fit(own, "EXP"), own) == approx(1.5, rel=0.25)
    assert supported_viral_score(Hawkes("EXP", 0.95, 0.01), own) is None


@given(st.lists(st.lists(st.integers(0, 9999), min_size=1, max_size=4), min_size=2, max_size=9))
def test_a_cascades_figures_do_not_depend_on_those_beside_it(lags):
    own = [Cascade(times, times, 5000) for times in lags]
    assert diffusion.predict_sizes(own) == [diffusion.predict_sizes([each])[0] for each in own]
    _, rest = summaries([own[:1], own[1:]])
    marks = np.concatenate([each.marks for each in own[1:]])
    quantiles = np.quantile(marks, [0, 0.25, 0.5, 0.75, 1])
    assert rest[-6:] == approx(np.insert(quantiles, 3, marks.mean()))


def x_id(lag):
    return str(round(1000 * (START + lag - 1_288_834_974.657)) << 22)


def twarc_csv(make_id):
    header = "id,referenced_tweets.retweeted.id,author_id,retweeted_user_id,retweeted_username"
    lines = (
        f"{make_id(lag)},{make_id(0)},{BOB['id']},{ANN['id']},ann,{iso(lag)},Rye,{count},7\n"
        for lag, count in RISING
    )
    counts = "public_metrics.retweet_count,author.public_metrics.followers_count"
    return f"{header},created_at,text,{counts}\n{''.join(lines)}"


def test_an_absent_originals_time_comes_from_its_id(rows, tmp_path):
    (row,) = rows(twarc_csv(x_id)).values()
    expected = sample(RISING)
    expected.marks[0] = 0
    assert (row["user_id"], row["stated_seconds"]) == (ANN["id"], approx(3600))
    assert row["predicted_size"] == approx(diffusion.predict_sizes([expected])[0].predicted)
    fieldmark.analyze(tmp_path / "dump", tmp_path / "out")
    made = json.loads((tmp_path / "out/provenance.json").read_text())
    assert (made["network"]["reshares"], made["reshares"]["stated"]) == (4, 600)


@pytest.mark.parametrize(
    "dump",
    [
        twarc_csv(lambda lag: 10**18 + lag),
        "screen_name,created_at,text,retweet_count\n"
        + "".join(f"bob,{iso(lag)},RT @ann: Rye,{count}\n" for lag, count in RISING),
    ],
    ids=["other ids", "no ids"],
)
def test_an_absent_original_with_no_time_has_its_count_and_no_growth(rows, dump):
    (row,) = rows(dump).values()
    assert (row["stated_reshares"], row["predicted_size"], row["basis"]) == (
        600,
        601,
        "undated_count",
    )


def test_reshares_without_ids_join_their_original_by_its_text(rows):
    text = "Rye is back, " * 10
    posts = [("ann", 0, text), ("ann", 500, text), ("cat", 0, text)]
    posts += [("bob", lag, f"RT @Ann: {text}"[:139] + "…") for lag in (100, 200, 600)]
    lines = (f'{n},{who},{iso(lag)},"{words}"\n' for n, (who, lag, words) in enumerate(posts, 1))
    found = rows("tweet_id,screen_name,created_at,text\n" + "".join(lines))
    assert {key: row["observed_size"] for key, row in found.items()} == {"1": 3, "2": 2, "3": 1}


def test_the_time_after_a_collection_stopped_is_not_taken_for_silence(rows):
    dump = v1([(100 * n, 20 * n) for n in range(1, 37)])
    assert rows([*dump, tweet("11", 7 * 86_400, 0)])["10"] == rows(dump)["10"]
    fading = v1([(round(1.3**n), n) for n in range(1, 45)])
    assert rows([*fading, tweet("11", 200_000, 0)])["10"]["observed_seconds"] == 200_000


def test_counts_that_drift_during_a_slow_search_are_undated(rows):
    (row,) = rows(v1([(lag, 1000 + 5 * n) for n, (lag, _) in enumerate(RISING)])).values()
    assert (row["basis"], row["low"]) == ("undated_count", 1016)


def test_reshares_that_stop_long_before_a_count_are_no_sign_of_an_end(rows):
    dump = v2([(lag, 700) for lag, _ in RISING], retrieved=20_000)
    first, second = (rows(dump, "--observe", seconds)["10"] for seconds in (400, 3600))
    assert (first["basis"], first["high"]) == ("stated_counts", second["high"])
