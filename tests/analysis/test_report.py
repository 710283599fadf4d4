import csv
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from invent_dump import invent_dump, twitter_time
from invented_dumps import ANN, BOB, V1, v1_user
from mock_networks import HOSTILE
from playwright.sync_api import expect
from pytest import approx
from support import EXAMPLES, run, wait_until, written
from web_support import chromium_only


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    author = v1_user(ANN | {"name": HOSTILE, "bio": HOSTILE, "handle": "=1+1", "fans": 10**6})
    first = {"id_str": "x", "created_at": V1[0], "text": f"{HOSTILE} #odd", "user": author}
    tweets = list(invent_dump(300))
    reshares = [
        {"id_str": f"x{n}", "created_at": V1[1], "user": tweet["user"], "retweeted_status": first}
        for n, tweet in enumerate(tweets[:400])
    ]
    assert (
        run("analyze", written(folder / "<b>dump", *tweets, *reshares), "--out", folder).exit_code
        == 0
    )
    return folder


@pytest.fixture
def report(page, folder):
    page.goto((folder / "report.html").as_uri())
    return page


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_tables_agree_with_the_single_commands(folder):
    def rows(*command):
        lines = run(*command, folder / "<b>dump", "--format", "jsonl").stdout.splitlines()
        return list(map(json.loads, lines))

    accounts = {row["id"]: row for row in table(folder / "accounts.csv")}
    assert {key: float(row["bot_bot"]) for key, row in accounts.items()} == {
        each["id"]: each["predictions"]["bot"]["probabilities"]["bot"] for each in rows("classify")
    }
    assert {key: float(row["influence"]) for key, row in accounts.items()} == approx(
        {each["user_id"]: each["influence"] for each in rows("influence")}
    )
    (top,) = rows("cascades", "--by", "account", "--top", 1)
    assert (top["user_id"], top["size_max"]) == (ANN["id"], 401)
    assert float(accounts[ANN["id"]]["branching_factor"]) == top["branching_factor"]
    assert accounts[ANN["id"]]["screen_name"] == "'=1+1"
    assert table(folder / "cascades.csv")[0]["observed_size"] == "401"
    assert [float(row["predicted"]) for row in table(folder / "hashtags.csv")] == [
        each["predicted"] for each in rows("forecast")
    ]


def test_users_text_shows_as_text(report):
    expect(report.locator("#account h3")).to_have_text(HOSTILE)
    expect(report.locator("#account blockquote [dir]")).to_have_text(f"{HOSTILE} #odd")
    expect(report.locator("#cascade-rows tr").first).to_contain_text(HOSTILE)
    expect(report.locator("#scatter .annotation-text")).to_have_text(HOSTILE[:24])
    expect(report.locator("header")).to_contain_text("<b>dump")
    assert report.locator("main img, header b, #account b, #cascades b").count() == 0


@chromium_only
def test_it_opens_with_the_shares(report, folder):
    shares = {
        row["class"]: float(row["share"])
        for row in table(folder / "shares.csv")
        if row["of"] == "accounts" and row["model"] == "role"
    }
    for label in ("brand", "female", "male"):
        expect(report.locator(f"#share-{label}")).to_have_text(f"{shares[label]:.0%}")
    assert (shares["brand"], shares["female"]) == approx((0.26, 0.38), abs=0.08)


def test_search_filters_and_selection_work_from_the_keyboard(report, folder):
    accounts = table(folder / "accounts.csv")
    report.get_by_label("Brands").press("Space")
    report.get_by_label("Men", exact=True).press("Space")
    report.get_by_label("No label").press("Space")
    women = [row for row in accounts if row["role"] == "female"]
    expect(report.locator("#matches")).to_contain_text(f"{len(women)} accounts")
    expect(report.locator("#scatter .point")).to_have_count(len(women))
    report.get_by_role("searchbox").fill("@" + women[5]["screen_name"].upper())
    report.keyboard.press("Enter")
    expect(report.locator("#account")).to_contain_text(women[5]["screen_name"])


@chromium_only
def test_accounts_with_no_label_have_their_own_checkbox(page, tmp_path):
    rows = [{"name": "Maria Quill"}, {"name": "Sam Oak", "description": "they/them"}, {"id": "1"}]
    run("analyze", written(tmp_path / "dump", *rows), "--out", tmp_path / "out")
    page.goto((tmp_path / "out/report.html").as_uri())
    page.get_by_label("Women").uncheck()
    expect(page.locator("#matches")).to_contain_text("2 accounts")
    page.get_by_label("No label").uncheck()
    expect(page.locator("#matches")).to_contain_text("0 accounts")


def test_a_dot_can_be_clicked_and_the_plot_zoomed(report):
    report.get_by_role("searchbox").fill("heron")
    expect(report.locator("#names button").first).to_contain_text("Heron")
    report.locator("#scatter .point").first.click(force=True)
    expect(report.locator("#account h3")).to_contain_text("Heron")
    box = report.locator("#scatter").bounding_box()
    report.mouse.move(box["x"] + 300, box["y"] + 100)
    report.mouse.down()
    report.mouse.move(box["x"] + 450, box["y"] + 250, steps=4)
    report.mouse.up()
    low, high = report.locator("#scatter").evaluate("plot => plot.layout.xaxis.range")
    assert high - low < 0.4


def test_it_fits_a_phone(page, folder):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((folder / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_accounts_without_times_or_anything_to_go_on(page, tmp_path):
    for path, shown in [
        (EXAMPLES, "Brands"),
        (written(tmp_path / "bare", {"id": "1"}), "Most went unanswered"),
    ]:
        run("analyze", path, "--out", tmp_path / "out")
        page.goto((tmp_path / "out/report.html").as_uri())
        expect(page.locator("#shares")).to_contain_text(shown)
        expect(page.locator("#account h3")).to_be_visible()
        expect(page.locator("#cascade-section")).to_be_hidden()


def test_a_users_own_table_is_not_overwritten(tmp_path):
    (tmp_path / "accounts.csv").write_text("name\nAnn")
    for source in (EXAMPLES, tmp_path / "accounts.csv", tmp_path):
        assert run("analyze", source, "--out", tmp_path).exit_code == 1
    assert (tmp_path / "accounts.csv").read_text() == "name\nAnn"


def opened(page, folder, *records):
    run("analyze", written(folder / "dump", *records), "--out", folder / "out")
    page.goto((folder / "out/report.html").as_uri())
    return page


def test_a_search_lists_every_match_with_the_exact_handle_first(page, tmp_path):
    others = [{"screen_name": f"ann{n}", "name": "Zoë", "followers": 999} for n in range(230)]
    posts = [
        {"text": f"Day {day}", "created_at": f"2024-05-0{day}T00:00:00Z"} for day in range(1, 8)
    ]
    posts[5] |= {"reshare_of": "1"}
    wanted = {"screen_name": "Ann", "name": "مريم", "followers": 1, "posts": posts}
    by_bio = {"screen_name": "z", "description": "Planner", "followers": 10**6}
    opened(page, tmp_path, *others, by_bio, wanted).get_by_role("searchbox").fill("ann")
    expect(page.locator("#matches")).to_contain_text("232 accounts")
    page.get_by_role("button", name="Show 32 more").click()
    expect(page.locator("#names button")).to_have_count(232)
    expect(page.locator("#names button").last).to_have_text("@z")
    page.get_by_role("searchbox").press("Enter")
    expect(page.locator("#account h3")).to_have_css("direction", "rtl")
    expect(page.locator("#account blockquote [dir]")).to_have_text(
        [f"Day {n}" for n in range(7, 2, -1)]
    )
    expect(page.locator("#account blockquote").nth(1)).to_contain_text("2024-05-06 00:00 reshared")
    page.get_by_role("searchbox").fill("ZOE")
    expect(page.locator("#matches")).to_contain_text("230 accounts")


@pytest.mark.parametrize("reset", ["double-click", "button"])
def test_a_reset_brings_back_every_account_at_any_height(report, reset):
    hidden = """plot => {
      const { xaxis, yaxis } = plot._fullLayout, { x, y } = plot.data[0];
      const within = (value, { range }) => range[0] <= value && value <= range[1];
      return x.filter((_, n) => !within(x[n], xaxis) || !within(Math.log10(y[n]), yaxis)).length;
    }"""
    plot = report.locator("#scatter")
    report.get_by_label("Height").select_option("followers")
    expect(plot.locator(".ytitle")).to_have_text("Followers")
    plot.scroll_into_view_if_needed()
    left, top = (plot.bounding_box()[key] for key in "xy")
    report.mouse.move(left + 300, top + 200)
    report.mouse.down()
    report.mouse.move(left + 450, top + 350, steps=4)
    report.mouse.up()
    wait_until(lambda: plot.evaluate(hidden) > 200, 10)
    in_view = plot.evaluate("plot => plot.data[0].x.length") - plot.evaluate(hidden)
    expect(report.locator("#matches")).to_contain_text(re.compile(f"^{in_view} accounts? in view"))
    report.wait_for_timeout(400)  # Or the drag's press would be the first of a double-click.
    if reset == "button":
        plot.locator("[data-title='Reset axes']").click()
    else:
        report.mouse.dblclick(left + 400, top + 60)
    wait_until(lambda: plot.evaluate(hidden) == 0, 10)
    expect(report.locator("#matches")).not_to_contain_text("in view")
    report.wait_for_timeout(400)  # Or this click would be the double-click's third.
    plot.locator(".point").nth(5).click(force=True)
    expect(report.locator("#account h3")).not_to_have_text(HOSTILE)


def tagged(*minutes, tag="rye"):
    times = (datetime(2024, 5, 1, tzinfo=UTC) + timedelta(minutes=each) for each in minutes)
    return {"id": tag, "posts": [{"text": f"#{tag}", "created_at": t.isoformat()} for t in times]}


PLOTTED = """plot => plot.data.map(({ name, x, y, xaxis }) => {
  const [low, high] = plot._fullLayout[xaxis === "x2" ? "xaxis2" : "xaxis"].range;
  const time = (text) => new Date(text.replace(" ", "T") + "Z");
  return [name, y.filter((_, n) => time(low) <= time(x[n]) && time(x[n]) <= time(high))];
})"""


def test_the_hashtag_chart_has_the_last_hour_and_every_hashtag(page, tmp_path):
    late = [tagged(130, tag=f"late{n}") for n in range(20)]
    opened(page, tmp_path, tagged(0, 1, 2, 70, 125, 126), *late)
    expect(page.locator("#hashtag-rows tr")).to_have_count(21)
    assert page.locator("#volume").evaluate(PLOTTED)[:2] == [["posts", [3, 1]], ["so far", [2]]]
    page.get_by_role("button", name="#late7").click()
    assert ["so far", [1]] in page.locator("#volume").evaluate(PLOTTED)


@chromium_only
def test_a_hashtag_with_no_forecast_is_shown_with_the_reason(page, tmp_path):
    opened(page, tmp_path, tagged(5, 10, 20))
    expect(page.locator("#hashtag-rows td")).to_have_text(["#rye", "3"])
    expect(page.locator("#hashtag-note")).to_contain_text("no whole hour")
    assert ["so far", [3]] in page.locator("#volume").evaluate(PLOTTED)


def test_a_burst_and_a_last_hour_long_after_it_are_both_in_view(page, tmp_path):
    opened(page, tmp_path, tagged(*range(180), 60 * 24 * 90))
    (_, burst), _, last, _ = page.locator("#volume").evaluate(PLOTTED)
    assert (burst[:3], last) == ([60] * 3, ["so far", [1]])
    expect(page.locator("#hashtag-note")).to_contain_text("activity stopped")


@chromium_only
def test_an_outage_is_not_drawn_as_quiet_hours(page, tmp_path):
    minutes = [half / 2 for half in (*range(120), *range(480, 722))]
    opened(page, tmp_path, tagged(*minutes))
    assert page.locator("#volume").evaluate(PLOTTED)[0] == ["posts", [120, None, None, 120, 120]]


@chromium_only
def test_a_long_post_is_marked_and_whole_on_request(page, tmp_path):
    text = "Rye 🥖 " * 200 + "the end"
    first = {"id_str": "1", "created_at": V1[0], "text": text, "user": v1_user(ANN)}
    reshare = {"id_str": "2", "created_at": V1[1], "user": v1_user(BOB), "retweeted_status": first}
    opened(page, tmp_path, reshare)
    for post in (page.locator("#account blockquote [dir]"), page.locator("#cascade-rows div")):
        expect(post).to_have_text(f"{text[:280]}… Show all")
        post.get_by_role("button").press("Enter")
        expect(post).to_have_text(text)
        expect(post).to_be_focused()


@chromium_only
def test_on_a_phone_two_alike_hashtags_are_told_apart(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 740})
    opened(page, tmp_path, tagged(1, tag="ottawashooting"), tagged(2, tag="ottawastrong"))
    expect(page.locator("#comparison thead bdi")).to_have_text(["#ottawashooting", "#ottawastrong"])
    assert page.get_by_label("First group").bounding_box()["width"] > 200


def test_the_last_show_more_hands_the_focus_on(report):
    more = report.locator("#more-cascades")
    while more.is_visible():
        first_new = report.locator("#cascade-rows tr").count()
        more.press("Enter")
    expect(report.locator("#cascade-rows tr").nth(first_new)).to_be_focused()


def test_terms_are_explained_in_place(page, tmp_path):
    def tweet(name, seconds, who, **more):
        at = twitter_time(1_700_000_000 + seconds)
        return {"id_str": name, "created_at": at, "text": "Hi", "user": v1_user(who)} | more

    posts = [tweet(f"p{n}", 10**5 * n, ANN) for n in range(150)]
    reshares = [
        tweet(f"r{n}", 10**5 * n + 60 + n, BOB | {"fans": ANN["fans"]}, retweeted_status=posts[n])
        for n in range(0, 150, 4)
    ]
    opened(page, tmp_path, *posts, *reshares)
    expect(page.locator("#account dt", has_text="Viral score")).to_contain_text("reshares expected")
    expect(page.locator("#account dt", has_text="Total influence")).to_contain_text(
        "150 originals + 38 reshares here"
    )
    expect(page.locator("#own-cascades .trace")).to_have_count(20)


@chromium_only
def test_a_sample_is_flagged_and_stated_counts_stand_beside_those_seen(page, tmp_path):
    first = {"id_str": "1", "created_at": V1[0], "text": "A &amp; B", "user": v1_user(ANN)}
    reshare = {"id_str": "2", "created_at": V1[1], "user": v1_user(BOB)}
    opened(page, tmp_path, reshare | {"retweeted_status": first | {"retweet_count": 412_908}})
    expect(page.locator("#sample")).to_contain_text("1 of the 412,908 reshares")
    expect(page.locator("#cascade-rows td")).to_contain_text(
        ["A & B", "1", "412,908", "412,909or more"]
    )
