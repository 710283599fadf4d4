"""The report on a keyword sample that was fetched long after it was posted."""

import csv
import json
from collections import Counter
from xml.etree import ElementTree

import pandas as pd
import pytest
from invented_dumps import STORIES
from keyword_samples import keyword_sample
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import expect
from support import run, written
from web_support import chromium_only

import fieldmark
from fieldmark.analysis.report.chart_fonts import family_with, make_legible

LATER = "2025-01-01"


def table(path, **wanted):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


@pytest.fixture(scope="module")
def sample():
    return keyword_sample()


@pytest.fixture(scope="module")
def dump(sample, tmp_path_factory):
    return written(tmp_path_factory.mktemp("sample") / "dump", *sample.tweets)


@pytest.fixture(scope="module")
def folder(dump):
    return fieldmark.analyze(dump, dump.with_name("out")).path.parent


def holds_the_truth(folder, of, sample, accounts):
    truths = Counter(sample.classes[each] for each in accounts)
    rows = table(folder / "shares.csv", of=of, model="role")
    assert {(row["class"], int(row["accounts"])) for row in rows} == {
        (label, len(accounts)) for label in ("brand", "female", "male")
    }
    return all(
        float(row["low"]) <= truths[row["class"]] / len(accounts) <= float(row["high"])
        for row in rows
    )


def test_the_shares_are_the_authors_and_the_reshared_have_their_own(sample, dump, folder):
    rows = table(folder / "accounts.csv")
    reshared = {row["id"] for row in rows if row["only_reshared"] == "True"}
    assert {row["id"] for row in rows} - reshared == sample.authors
    assert sum(int(row["posts"]) for row in rows) == len(sample.tweets)
    assert holds_the_truth(folder, "accounts", sample, sample.authors)
    assert holds_the_truth(folder, "reshared_accounts", sample, reshared)
    run("analyze", dump, "--out", every := dump.with_name("all"), "--population", "all")
    assert holds_the_truth(every, "accounts", sample, sample.authors | reshared)
    own, of_all = (table(each / "shares.csv", of="accounts")[0] for each in (folder, every))
    assert float(own["high"]) < float(of_all["low"])  # The brands': the two really differ.


def test_the_most_influential_are_the_most_reshared(sample, dump, folder):
    ranked = list(fieldmark.influence(dump))[:20]
    truly = {user for user, _ in sample.reshares.most_common(20)}
    assert len(truly & {row["user_id"] for row in ranked}) >= 16
    accounts = {row["id"]: row for row in table(folder / "accounts.csv")}
    for row in ranked:
        own = accounts[row["user_id"]]
        assert row["screen_name"] == own["screen_name"]
        assert row["total_influence"] == float(own["total_influence"])


@pytest.mark.parametrize("options", [{}, {"counted_at": LATER}])
def test_a_final_count_is_not_raised(dump, options):
    rows = list(fieldmark.cascades(dump, hawkes=None, **options))
    assert max(row["stated_reshares"] for row in rows) > 1000
    assert all(row["predicted_size"] == row["stated_reshares"] + 1 for row in rows)
    assert {row["basis"] == "undated_count" for row in rows} == {not options}


def test_the_time_of_counting_gives_a_young_count_its_growth(sample, dump):
    last = max(pd.to_datetime([each["created_at"] for each in sample.tweets], format="mixed"))
    rows = list(fieldmark.cascades(dump, hawkes=None, counted_at=last.to_pydatetime()))
    grown = [row for row in rows if row["predicted_size"] > 1.1 * (row["stated_reshares"] + 1)]
    assert 0 < max(row["stated_seconds"] for row in grown) < 7 * 86_400
    said = run("cascades", dump, "--counted-at", "2024-05-04").stderr
    assert f"after the last counted post, at {last.isoformat()}" in said


def flat(sample, **changed):
    """The sample as a table, which holds no reshare's original."""
    rows = []
    for each in sample.tweets:
        first = each.get("retweeted_status", each)
        prefix = f"RT @{first['user']['screen_name']}: " * (first is not each)
        own = {"text": f"{prefix}{first['id_str']} {first['text']}", "is_retweet": bool(prefix)}
        own |= {name: each["user"][name] for name in ("screen_name", "name", "description")}
        rows.append(
            own | {"created_at": each["created_at"], "retweet_count": first["retweet_count"]}
        )
    return pd.DataFrame(rows).assign(**changed)


def test_authors_who_are_only_named_are_ranked_and_leave_the_reshares_shares_blank(
    sample, tmp_path
):
    shares = fieldmark.analyze(flat(sample), tmp_path, counted_at=LATER).shares["role"].figures
    for measure in ("reshares_received", "total_influence"):
        assert shares["brand"][measure] == (None, "authors_missing")
    first = next(fieldmark.influence(sample.tweets))
    named = f"highest for @{first['screen_name'].lower()} ({first['total_influence']:,.0f})"
    assert named in (tmp_path / "results.txt").read_text()
    assert "unknown" not in (tmp_path / "methods.txt").read_text()


def test_reshares_that_name_no_original_are_said_to_be_left_out(sample, tmp_path):
    fieldmark.analyze(flat(sample, text=lambda t: t.text.str.replace("RT @", "")), tmp_path)
    count = sum("retweeted_status" in each for each in sample.tweets)
    for name in ("results.txt", "methods.txt", "report.html"):
        assert f"{count:,} had no time or did not name" in (tmp_path / name).read_text()
    assert "most reshared" not in (tmp_path / "results.txt").read_text()


def test_a_hashtag_counts_if_either_cut_text_has_it_whole(sample):
    reshare = next(each for each in sample.tweets if "retweeted_status" in each)
    first = reshare["retweeted_status"] | {"text": "Hi #rye… https://t.co/x"}
    reshare = reshare | {"text": "RT @ann: Hi #rye #spelt #barl…"}
    for record in (reshare | {"retweeted_status": first}, reshare | {"retweeted_status": None}):
        assert [row["hashtag"] for row in fieldmark.forecast([record])] == ["rye", "spelt"]


def test_no_hashtag_has_a_forecast(folder):
    rows = table(folder / "hashtags.csv")
    assert {(row["predicted"], row["note"]) for row in rows} == {("", "collection_gap")}
    assert "forecast" not in (folder / "methods.txt").read_text()


@pytest.mark.parametrize("name", STORIES)
def test_each_format_marks_an_author_who_only_came_with_a_reshare(name):
    records = fieldmark.open_input(STORIES[name]).records()
    is_own_record = name in ("bluesky", "topsy", "rows as JSON")  # Her profile, or her post.
    marked = {record.account.screen_name: record.is_only_reshared for record in records}
    assert marked == {"bob": False, "ann": not is_own_record}


def labelled(sample, dump, path, meaning=str, **options):
    fieldmark.labels(dump, path, sample=100, **options)
    rows = [row | {"role": meaning(sample.classes[row["id"]])} for row in table(path)]
    pd.DataFrame(rows).to_csv(path, index=False)
    return {row["id"] for row in rows}


def test_a_sample_to_label_is_of_the_population(sample, dump, tmp_path):
    own, of_all = tmp_path / "own.csv", tmp_path / "all.csv"
    assert labelled(sample, dump, own) <= sample.authors
    inside = labelled(sample, dump, of_all, population="all") & sample.authors
    report = fieldmark.analyze(dump, tmp_path / "out", labels=of_all)
    assert report.shares["role"].labelled == len(inside) < 100
    assert holds_the_truth(tmp_path / "out", "accounts", sample, sample.authors)
    outcome = run("analyze", dump, "--out", tmp_path, "--labels", own, "--population", "all")
    assert "leaves out the accounts that are only reshared" in outcome.stderr


@chromium_only
def test_labels_that_widen_an_interval_are_explained(sample, dump, tmp_path, page):
    words = iter(["person", None, None] * 100)
    sheet = tmp_path / "labels.csv"
    labelled(sample, dump, sheet, lambda own: (own != "brand" and next(words)) or own)
    count = len(table(sheet, role="person"))
    said = run("analyze", dump, "--out", tmp_path, "--labels", sheet).stderr
    page.goto((tmp_path / "report.html").as_uri())
    notice = page.locator(".widened")
    expect(notice).to_contain_text(f"{count} of the 100 labels say “person” or “unsure”")
    expect(notice).to_contain_text("To narrow them, settle those labels")
    assert notice.text_content() in said
    expect(page.locator("#group-rows th").first).to_contain_text("†")
    expect(page.locator("#group-widened")).to_be_visible()


def test_the_charts_are_written_and_none_is_left_from_another_dump(sample, folder, tmp_path):
    top = max(table(folder / "accounts.csv"), key=lambda row: float(row["total_influence"]))
    names = ("groups", "hashtags", "influence", "reshares", "shares")
    words = ("#reeds", "#reeds", f"@{top['screen_name']}", "Resharer", "only reshared")
    for name, word in zip(names, words, strict=True):
        assert word in "".join(
            ElementTree.parse(folder / f"charts/{name}.svg").getroot().itertext()
        )
        with Image.open(folder / f"charts/{name}.png") as picture:
            assert (picture.width, len(picture.getcolors(2**24)) > 3) == (1950, True)
    odd = "$\\x <b>\x0b โควิด 東京"
    fieldmark.analyze([each | {"kind": odd} for each in sample.tweets[:50]], tmp_path, by="kind")
    text = "".join(ElementTree.parse(tmp_path / "charts/groups.svg").getroot().itertext())
    assert odd.replace("\x0b", " ") in text
    fieldmark.analyze([{"description": "she/her"}], tmp_path, format="jsonl")
    assert not list(tmp_path.glob("*.csv"))
    assert sorted(path.name for path in tmp_path.glob("charts/*.??g")) == [
        "shares.png",
        "shares.svg",
    ]


def test_a_png_spells_what_no_font_has():
    axes = Figure().subplots()
    axes.set_yticks([0], ["#\U00010530"])  # Caucasian Albanian.
    assert make_legible(axes.figure)
    (name,) = axes.get_yticklabels()
    assert len(name.get_text()) > 1
    assert all(map(family_with, name.get_text()))


@pytest.mark.parametrize("frame_of", [pd.DataFrame, pd.json_normalize])
def test_a_data_frame_gives_what_its_file_does(sample, dump, folder, tmp_path, frame_of):
    frame = frame_of(sample.tweets)
    for function in (fieldmark.cascades, fieldmark.influence):
        assert list(function(frame)) == list(function(dump))
    fieldmark.analyze(frame, tmp_path)
    for name in ("accounts.csv", "shares.csv", "results.txt"):
        assert (tmp_path / name).read_text() == (folder / name).read_text()


@pytest.mark.parametrize("name", [name for name in STORIES if name != "bluesky"])
def test_a_frame_of_any_networks_records(name):
    assert list(fieldmark.influence(pd.DataFrame(STORIES[name]))) == list(
        fieldmark.influence(STORIES[name])
    )


@pytest.mark.parametrize(
    "times", [[0, 5], pd.to_timedelta([0, 5], "s"), [17 * 10**11, 18 * 10**11]]
)
def test_a_frame_of_events_has_its_handles(times):
    events = {"cascade_id": 1, "time": times, "user_id": [7, 8], "screen_name": ["ann", "bob"]}
    first, _ = fieldmark.influence(pd.DataFrame(events))
    assert list(first.values()) == ["7", "ann", 2, 2, 1]


@pytest.mark.parametrize(
    "lost",
    ["username,text\nzoë,Hi\n".encode("cp1252"), b"wer,was\nann,Tag\n", b"\x1f\x8bdamaged"],
    ids=["encoding", "columns", "damage"],
)
def test_a_folder_that_loses_a_file_says_what_its_files_would(tmp_path, lost):
    (data := tmp_path / "data").mkdir()
    files = {"a.csv": b"username,text\nann,Hi\n", "b.csv": lost}
    for name, content in files.items():
        (data / name).write_bytes(content)
    reports = []
    for name, sources in {"folder": [data], "files": [data / name for name in files]}.items():
        assert run("analyze", *sources, "--out", tmp_path / name).exit_code == 1
        assert "covers only part of the input" in (tmp_path / name / "report.html").read_text()
        (failure,) = json.loads((tmp_path / name / "provenance.json").read_text())["failures"]
        reports.append(
            (failure.replace("data/", ""), (tmp_path / name / "methods.txt").read_text())
        )
    assert reports[0] == reports[1]


def test_a_folders_notes_and_empty_files_are_named_and_fail_nothing(tmp_path):
    (data := tmp_path / "data").mkdir()
    files = {"a.csv": "username\nann", "b.csv": "username\n", "c.jsonl": "", "query": "#rye OR tea"}
    for name, content in files.items():
        (data / name).write_text(content)
    assert run("analyze", data, "--out", tmp_path / "out").exit_code == 0
    assert "data/b.csv, data/c.jsonl, data/query." in (tmp_path / "out/report.html").read_text()
    assert "skipped" not in (tmp_path / "out/methods.txt").read_text()
