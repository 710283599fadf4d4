"""Shares by group, who reshares whom, the network file, and users' own models."""

import csv
import io
import json
from collections import Counter

import networkx
import numpy as np
import pytest
from invent_dump import invent_dump
from invented_dumps import ANN, BOB, V1, v1_user
from invented_scores import calibrated_model, scored
from mock_networks import HOSTILE
from playwright.sync_api import expect
from pytest import approx
from support import run, written
from web_support import chromium_only

import fieldmark
from fieldmark.analysis.shares.estimates import (
    ModelResults,
    SampleLabels,
    estimate_shares,
    shares_within,
)
from fieldmark.analysis.shares.groups import difference

WOMAN = {"name": "Maria Quill", "description": "she/her"}
MAN = {"name": "Tom Fern", "description": "he/him"}


@pytest.fixture
def model():
    return calibrated_model()


def table(path, **wanted):
    with path.open(newline="") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def women_by_group(folder, by, of="accounts"):
    rows = table(folder / "group_shares.csv", by=by, of=of, **{"class": "female"})
    return {row["group"]: (float(row["share"]), int(row[of])) for row in rows}


def post(author, who, hour, text, **more):
    user = {"id_str": str(author), "screen_name": f"u{author}", "followers_count": 5} | who
    at = f"Mon Jan 21 {hour:02}:00:00 +0000 2019"
    return {"id_str": f"{author}-{hour}", "created_at": at, "text": text, "user": user} | more


POSTS = [
    post(1, WOMAN | {"location": "Oslo"}, 1, "#rye", lang="nb", topics=["bread", "tea"]),
    post(1, WOMAN | {"location": "Oslo"}, 2, "#rye #Spelt", lang="nb"),
    post(1, WOMAN | {"location": "Oslo"}, 20, "Hello", lang="en"),
    post(2, MAN | {"location": "=Bergen"}, 3, "#RYE", lang="nb", topics=["tea"]),
    post(3, MAN | {"location": None}, 21, "#spelt", lang=None),
]


def test_shares_by_hashtag_day_and_any_field(tmp_path):
    options = ["--by", "Lang", "--by", "location", "--by", "topics", "--timezone", "Asia/Tokyo"]
    run("analyze", written(tmp_path / "dump", *POSTS), "--out", tmp_path, *options)
    assert women_by_group(tmp_path, "hashtag") == {"rye": (0.5, 2), "spelt": (0.5, 2)}
    assert women_by_group(tmp_path, "day", "posts") == {
        "2019-01-21": (0.6667, 3),
        "2019-01-22": (0.5, 2),
    }
    assert women_by_group(tmp_path, "lang", "posts") == {"nb": (0.6667, 3), "en": (1, 1)}
    assert women_by_group(tmp_path, "location") == {"Oslo": (1, 1), "'=Bergen": (0, 1)}
    assert women_by_group(tmp_path, "topics") == {"tea": (0.5, 2), "bread": (1, 1)}
    (row,) = table(tmp_path / "differences.csv", by="lang", of="accounts", **{"class": "female"})
    assert (row["group"], row["other_group"], row["difference"]) == ("nb", "en", "-0.5")


def as_csv(rows):
    writer = csv.DictWriter(file := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


PEOPLE = [
    {"screen_name": f"u{n}", **who, "Study Arm": arm}
    for n, (who, arm) in enumerate([(WOMAN, "A"), (WOMAN, " a"), (MAN, "Ａ"), (MAN, "NA")])
]


@pytest.mark.parametrize(
    "content",
    [
        as_csv(PEOPLE),
        as_csv([each | {"text": "Hello"} for each in PEOPLE]),
        json.dumps(PEOPLE),
        json.dumps([each | {"tweets": ["Hello"]} for each in PEOPLE]),
    ],
    ids=["profiles", "posts", "own form", "listed posts"],
)
def test_a_column_groups_any_kind_of_record(tmp_path, content):
    (tmp_path / "dump").write_text(content)
    run("analyze", tmp_path / "dump", "--out", tmp_path, "--by", "Study Arm")
    assert women_by_group(tmp_path, "study_arm") == {"A": (0.6667, 3), "NA": (0, 1)}


def test_an_original_does_not_take_its_resharers_value_but_does_its_file(tmp_path):
    reshare = post(2, MAN, 5, "RT", party="left", retweeted_status=POSTS[0])
    paths = [tmp_path / name / "dump" for name in "ab"]
    for path, records in zip(paths, ([reshare], POSTS[:1]), strict=True):
        path.parent.mkdir()
        written(path, *records)
    fieldmark.analyze(paths, tmp_path, by=["party", "file"])
    assert women_by_group(tmp_path, "party") == {"left": (0, 1)}
    assert women_by_group(tmp_path, "file") == {"a/dump": (0.5, 2), "b/dump": (1, 1)}


def test_a_column_that_is_not_there_is_named_with_those_that_are(tmp_path):
    outcome = run("analyze", written(tmp_path / "in", *POSTS), "--out", tmp_path, "--by", "tongue")
    assert outcome.exit_code == 1
    assert 'no "tongue" column to group by; found: id_str, created_at' in outcome.stderr


@pytest.mark.parametrize("size", [10, 30, 200])
def test_intervals_hold_for_small_groups_and_their_differences(model, size):
    """The scores are shifted, and too sure of themselves."""
    dump, random, held = scored("dump", 1500, 3500, 2.5, 0.4), np.random.default_rng(0), []
    results = ModelResults(dump.probabilities, dump.reasons)
    for _ in range(100):
        pair = [np.sort(random.choice(most, size, replace=False)) for most in (2500, 5000)]
        shares = [shares_within(model, results, rows, np.ones(size)) for rows in pair]
        one, other = (each.figures["bot"]["accounts"].share for each in shares)
        first, second = (np.mean(dump.truths[rows] == "bot") for rows in pair)
        if one and other:
            _, low, high = difference(one, other)
            held.append([one.low <= first <= one.high, low <= first - second <= high])
    assert len(held) > 30
    assert np.mean(held, axis=0).min() >= 0.93


def test_a_handful_of_scored_accounts_gets_no_figure(model):
    dump = scored("dump", 4, 5, 8)
    results = ModelResults(dump.probabilities, dump.reasons)
    shares = shares_within(model, results, np.arange(9), np.ones(9))
    assert shares.figures["bot"]["accounts"] == (None, "too_few_accounts")


def test_one_account_with_most_of_the_reshares_may_be_wrong(model):
    dump, received = scored("dump", 300, 700, 8), np.append(np.ones(999), 500)
    results = ModelResults(dump.probabilities, dump.reasons)
    shares = estimate_shares(model, results, dump.posts, None, {"received": received})
    estimate, _, high = shares.figures["bot"]["received"].share
    assert (estimate, high >= 800 / 1499) == (approx(0.2, abs=0.01), True)


def test_a_group_uses_the_labels_that_fall_in_it_if_they_are_enough(model):
    dump = scored("dump", 1000, 1000, 2.5, shift=-6)  # It misses the bots.
    drawn = np.random.default_rng(0).permutation(2000)[:200]
    sample = SampleLabels(drawn, [frozenset([truth]) for truth in dump.truths[drawn]])
    results = ModelResults(dump.probabilities, dump.reasons)
    large, small = (
        shares_within(model, results, np.arange(*ends), np.ones(ends[1] - ends[0]), sample)
        for ends in ((400, 1200), (0, 50))
    )
    _, low, high = large.figures["bot"]["accounts"].share
    assert (low < 0.75 < high < low + 0.25, small.labelled) == (True, 0)


@pytest.fixture(scope="module")
def dump():
    odd = v1_user(ANN | {"name": f"{HOSTILE}\x0b&", "id": "900"})
    named = {"id_str": "n", "created_at": V1[1], "text": "RT @Absent: Hi", "user": odd}
    return [*invent_dump(200), named, named | {"id_str": "m", "user": v1_user(BOB)}]


@pytest.fixture(scope="module")
def folder(dump, tmp_path_factory):
    return fieldmark.analyze(dump, tmp_path_factory.mktemp("study")).path.parent


@chromium_only
def test_the_network_opens_in_networkx_with_the_reports_counts(dump, folder, page):
    graph = networkx.read_gexf(folder / "reshares.gexf")
    expected = Counter(
        (tweet["user"]["id_str"], tweet["retweeted_status"]["user"]["id_str"])
        for tweet in dump
        if "retweeted_status" in tweet
    ) + Counter([("900", "@absent"), (BOB["id"], "@absent")])
    assert {edge: data["weight"] for edge, data in graph.edges.items()} == expected
    page.goto((folder / "report.html").as_uri())
    expect(page.locator("#network-counts")).to_have_text(
        f"{len(graph)} accounts, {graph.size()} links and {graph.size('weight'):.0f} reshares"
    )
    for row in table(folder / "accounts.csv"):
        if node := graph.nodes.get(row["id"]):
            assert (node["label"], node["role"]) == (row["screen_name"], row["role"] or "no_label")
            assert node.get("influence", 0) == float(row["influence"] or 0)
            assert graph.in_degree(row["id"], "weight") == int(row["reshares_received"])
            assert graph.out_degree(row["id"], "weight") == int(row["reshares_made"])
    assert graph.nodes["900"]["name"] == f"{HOSTILE}\ufffd&"
    between = Counter()
    for resharer, author, weight in graph.edges(data="weight"):
        between[graph.nodes[resharer]["role"], graph.nodes[author]["role"]] += weight
    rows = table(folder / "reshares.csv", model="role")
    assert +Counter({(r["resharer"], r["author"]): int(r["reshares"]) for r in rows}) == between


def test_accounts_of_two_servers_with_one_id_stay_two_nodes(tmp_path):
    def status(name, acct, **more):
        return {"id": name, "content": "Hi", "account": {"id": "1", "acct": acct}} | more

    fieldmark.analyze([status("2", "a@one", reblog=status("3", "b@two"))], tmp_path)
    graph = networkx.read_gexf(tmp_path / "reshares.gexf")
    assert [graph.nodes[node]["label"] for node in next(iter(graph.edges))] == ["a@one", "b@two"]


def test_what_two_servers_both_hold_counts_once(tmp_path):
    def status(server, name, **more):
        account = {"id": f"{server}{name}", "acct": f"{name}@home", "url": f"https://home/@{name}"}
        own = {"id": f"{server}-{name}", "uri": f"https://home/{name}/1", "content": "Hi"}
        return own | {"created_at": "2024-05-01T10:00:00Z", "account": account} | more

    boosts = [(1, "bob"), (2, "bob"), (2, "cat")]
    dump = [status(server, name, reblog=status(server, "ann")) for server, name in boosts]
    fieldmark.analyze(dump, tmp_path)
    columns = ("screen_name", "posts", "reshares_received")
    assert [tuple(map(row.get, columns)) for row in table(tmp_path / "accounts.csv")] == [
        ("bob@home", "1", "0"),
        ("ann@home", "0", "2"),
        ("cat@home", "1", "0"),
    ]
    assert [row["observed_size"] for row in table(tmp_path / "cascades.csv")] == ["3"]


def test_each_classes_share_of_reshares_and_influence(tmp_path):
    reshares = [post(n, MAN, 5, "RT", retweeted_status=POSTS[0]) for n in (2, 3, 4)]
    reshares.append(
        post(5, WOMAN, 6, "RT", retweeted_status=post(6, MAN, 1, "Hi", retweet_count=9))
    )
    fieldmark.analyze(reshares, tmp_path, population="all")
    rows = table(tmp_path / "shares.csv", **{"class": "female"})
    accounts = table(tmp_path / "accounts.csv")

    def womens(column):
        values = {row["id"]: float(row[column]) for row in accounts}
        return (values["1"] + values["5"]) / sum(values.values())

    assert {row["of"]: float(row["share"]) for row in rows} == approx(
        dict.fromkeys(("accounts", "posts"), 2 / 6)
        | {"reshares_made": 0.25, "reshares_received": 0.75, "stated_reshares": 0}
        | {column: womens(column) for column in ("influence", "total_influence")}
        | {"reshared_accounts": 1 / 2},
        abs=1e-4,
    )


def test_two_groups_side_by_side_agree_with_the_table(folder, page):
    page.goto((folder / "report.html").as_uri())
    row = table(folder / "differences.csv", by="hashtag", of="posts", **{"class": "brand"})[-1]
    page.get_by_label("Shares of").select_option("posts")
    page.get_by_label("First group").select_option(f"#{row['group']}")
    page.get_by_label("Second group").select_option(f"#{row['other_group']}")
    value, low, high = (round(100 * float(row[name])) for name in ("difference", "low", "high"))
    shown = f"{value:+}{low:+} to {high:+}".replace("+0", "0").replace("-", "−")
    expect(page.locator("#comparison-rows tr").first.locator("td").last).to_have_text(shown)
    page.get_by_label("Group by").select_option("day")
    expect(page.locator("#group-rows th")).to_have_text(["2019-01-21", "2024-05-03", "2024-05-04"])


TOPICS = {"<b>Birds": "heron in the reeds", "bread": "rye loaf in the oven"}
TRUTHS = {str(n): list(TOPICS)[n % 4 == 0] for n in range(200)}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A dump, and a model that is named as one of the report's columns is."""
    folder = tmp_path_factory.mktemp("own")
    texts = [
        {"text": f"{text} {n}", "label": key} for key, text in TOPICS.items() for n in range(20)
    ]
    run(
        "train",
        written(folder / "texts", *texts),
        "--name",
        "influence",
        "--out",
        folder / "models",
    )
    accounts = [
        {"id": n, "name": f"Ann {n}", "posts": [{"text": TOPICS[t]}]} for n, t in TRUTHS.items()
    ]
    return written(folder / "dump", *accounts), folder / "models"


@chromium_only
def test_an_own_models_labels_are_counted(own, tmp_path, page):
    for _ in range(2):  # The second run must know the first's tables for its own.
        assert run("analyze", own[0], "--models", own[1], "--out", tmp_path).exit_code == 0
    rows = table(tmp_path / "accounts.csv")
    assert {row["id"]: row["influence"] for row in rows} == TRUTHS
    assert (rows[0]["name"], rows[0]["influence_"]) == ("Ann 0", "")
    _, bread = table(tmp_path / "shares.csv", model="influence", of="accounts")
    assert (bread["share"], bread["reason"], bread["with_label"]) == ("", "no_calibration", "50")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#shares")).to_contain_text("influence: <b>Birds")
    expect(page.locator("#account")).to_contain_text("influence: bread")


def test_an_own_models_column_in_a_sample_corrects_its_shares(own, tmp_path):
    run("labels", own[0], "--sample", 60, "-o", sheet := tmp_path / "sheet.csv")
    drawn = csv.DictReader(sheet.read_text("utf-8-sig").splitlines())
    sheet.write_text(as_csv([row | {"Influence": TRUTHS[row["id"]].upper()} for row in drawn]))
    report = fieldmark.analyze(own[0], tmp_path / "out", labels=sheet, own_models=own[1])
    _, low, high = report.shares["influence"].figures["bread"]["accounts"].share
    assert low < 0.25 < high < low + 0.15
    assert "simple random sample of 60" in (tmp_path / "out/methods.txt").read_text()


@pytest.mark.parametrize(("label", "method"), [("female", "labels"), ("unsure", "")])
def test_a_labelled_sample_reaches_the_groups_and_the_methods(dump, tmp_path, label, method):
    path, sheet = written(tmp_path / "dump", *dump), tmp_path / "sheet.csv"
    run("labels", path, "--sample", 100, "-o", sheet)
    drawn = csv.DictReader(sheet.read_text("utf-8-sig").splitlines())
    sheet.write_text(as_csv([row | {"role": label} for row in drawn]))
    fieldmark.analyze(path, tmp_path / "out", labels=sheet)
    rows = table(tmp_path / "out/group_shares.csv", group="marshfair", **{"class": "female"})
    assert [row["method"] for row in rows] == [method] * 2
    assert ("We corrected" in (tmp_path / "out/methods.txt").read_text()) == bool(method)


def test_hashtags_fold_a_dotted_capital_and_follow_the_time_zone(tmp_path):
    posts = [post(1, WOMAN, 1, "#İstanbul"), post(2, MAN, 4, "#istanbul")]
    fieldmark.analyze(posts, tmp_path, timezone="Asia/Kolkata")
    (row,) = table(tmp_path / "hashtags.csv")
    assert (row["posts"], row["hour"]) == ("2", "2019-01-21T09:00:00+05:30")


def test_a_whole_number_is_one_group_with_or_without_its_point(tmp_path):
    fieldmark.analyze([WOMAN | {"wave": 1}, MAN | {"wave": 1.0}], tmp_path, by="wave")
    assert women_by_group(tmp_path, "wave") == {"1": (0.5, 2)}
