import csv
import json

import pytest
from invent_dump import invent_dump
from invented_dumps import ANN, V1, v1_user
from mock_networks import HOSTILE
from playwright.sync_api import expect
from pytest import approx
from support import EXAMPLES, run, written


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
    expect(report.locator("#account blockquote")).to_have_text(f"{HOSTILE} #odd")
    expect(report.locator("#cascade-rows tr").first).to_contain_text(HOSTILE)
    expect(report.locator("#scatter .annotation-text")).to_have_text(HOSTILE[:24])
    expect(report.locator("header")).to_contain_text("<b>dump")
    assert report.locator("main img, header b, #account b, #cascades b").count() == 0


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
