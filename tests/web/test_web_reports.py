"""Uploads and the list of reports, in a browser."""

import csv
import io

import pandas as pd
import pytest
from invent_dump import invent_dump
from mock_networks import HOSTILE
from playwright.sync_api import expect
from support import written
from web_support import PHONE, Api, chromium_only

pytestmark = pytest.mark.usefixtures("no_charts")

PEOPLE = "name,bio\nMaria Quill,Mum of two\nJohn Oak,Dad\n"


def upload(page, *paths):
    page.locator("#dump").set_input_files(paths)
    return page.locator("#reports .card").first


def accounts_of(card, url):
    path = card.get_by_role("link", name="accounts.csv").get_attribute("href")
    with Api(url) as api:
        return list(csv.DictReader(io.StringIO(api.get(path).text)))


def remake(card):
    card.get_by_role("button", name="Make the report again").click()


def test_a_dump_goes_through_to_a_selected_account(app, gate, tmp_path):
    tweets = list(invent_dump(200))
    owner = next(
        tweet["retweeted_status"]["user"] for tweet in tweets if "retweeted_status" in tweet
    )
    gate.clear()
    card = upload(app, written(tmp_path / "fair.jsonl", *tweets, "junk"))
    expect(card).to_contain_text("Waiting")
    gate.set()
    expect(card).to_contain_text("200 accounts")
    expect(card).to_contain_text(f"skipped fair.jsonl:{len(tweets) + 1}: expected an object")
    with app.context.expect_page() as opened:
        card.get_by_text("Open the report").click()
    report = opened.value
    report.get_by_role("searchbox").fill("@" + owner["screen_name"])
    report.keyboard.press("Enter")
    expect(report.locator("#account h3")).to_have_text(owner["name"])
    expect(report.locator("#account .chips")).to_contain_text("#")


def test_reports_survive_a_reload_and_can_be_cancelled_and_deleted(app, url, gate, table):
    expect(upload(app, table(PEOPLE, "first.csv"))).to_contain_text("2 accounts")
    gate.clear()
    newest = upload(app, table(PEOPLE + "Ann Fern,Baker\n", "second.csv"))
    expect(newest).to_contain_text("Waiting")
    app.reload()
    names = app.locator("#reports h3")
    expect(names).to_have_text(["second.csv", "first.csv"])
    newest.get_by_role("button", name="Cancel").click()
    expect(newest).to_contain_text("Cancelled")
    gate.set()
    remake(newest)
    expect(newest).to_contain_text("3 accounts")
    newest.get_by_role("button", name="Delete").click()
    newest.get_by_role("button", name="Delete for good").click()
    expect(names).to_have_text(["first.csv"])
    app.reload()
    expect(names).to_have_text(["first.csv"])
    assert len(accounts_of(newest, url)) == 2


def test_a_report_outlives_a_double_click_and_a_typo_and_the_focus_stays(app, url, gate, table):
    card = upload(app, table(PEOPLE))
    card.get_by_role("button", name="Delete").dblclick()
    card.get_by_text("Correct how it is read").click()
    card.get_by_label("Compare groups by").fill("tonw")
    app.keyboard.press("Enter")
    expect(card.get_by_role("alert")).to_contain_text("tonw")
    expect(card).to_be_focused()
    gate.clear()
    card.get_by_role("button", name="Undo my choices").press("Enter")
    card.get_by_role("button", name="Cancel").press("Enter")
    expect(card).to_contain_text("Cancelled")
    expect(card).to_be_focused()
    expect(card.get_by_role("link", name="Open the earlier report")).to_be_visible()
    assert len(accounts_of(card, url)) == 2


@chromium_only
@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["wer", "was (bereinigt)"], {}),
        ([0, 1], {"index": False}),
        (["Who?", 2024], {"index": False}),
        (["V1", "V2"], {"index_label": False}),
    ],
)
def test_a_pandas_header_with_unusual_names_is_no_account(app, url, table, names, options):
    frame = pd.DataFrame([["ann", "Guten Tag"], ["bob", "Ja, gut"]], columns=names)
    card = upload(app, table(frame.to_csv(**options)))
    for place, field in ((-2, "screen_name"), (-1, "text")):
        width = 2 + options.get("index", True)
        expect(card.locator(".column")).to_have_count(width)
        card.locator(".column select").nth(width + place).select_option(field)
    remake(card)
    expect(card).to_contain_text("2 accounts · 2 records read")
    assert [row["screen_name"] for row in accounts_of(card, url)] == ["ann", "bob"]


@chromium_only
def test_each_file_has_its_own_choices(app, url, table):
    files = {
        "west.csv": "username,name\nzoe,Zoë\n".encode("cp1252"),
        "east.csv": "username,name\nolga,Ольга\n".encode("cp1251"),
        "wide.csv": "username,name\nmei,美\n".encode("utf-16"),
        "a.csv": b"wer,was\nann,Guten Tag\n",
        "b.csv": b"was,wer,noch\nbob,Ja gut,x\n",
    }
    card = upload(app, *(table(content, name) for name, content in files.items()))

    def form_for(name):
        return card.get_by_role("group", name=name)

    for name, encoding in {
        "west.csv": "cp1252",
        "east.csv": "cp1251",
        "wide.csv": "utf-16",
    }.items():
        form_for(name).get_by_label("Encoding").select_option(encoding)
    for name, (handle, text) in {"a.csv": ("wer", "was"), "b.csv": ("was", "wer")}.items():
        form_for(name).get_by_label(f"Field for {handle}").select_option("screen_name")
        form_for(name).get_by_label(f"Field for {text}").select_option("text")
    remake(card)
    expect(card).to_contain_text("5 accounts")
    found = {row["screen_name"]: row["name"] for row in accounts_of(card, url)}
    assert found == {"zoe": "Zoë", "olga": "Ольга", "mei": "美", "ann": "", "bob": ""}
    card.get_by_text("Correct how it is read").click()
    expect(form_for("east.csv").get_by_label("Encoding")).to_have_value("cp1251")
    expect(form_for("b.csv").get_by_label("Field for was")).to_have_value("screen_name")


@chromium_only
def test_a_sheet_that_is_not_read_is_named_and_has_its_own_choices(app, url, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"username": ["ann"], "text": "Hi"}).to_excel(book, sheet_name="Jan")
        pd.DataFrame({"wer": ["bob"], "was": "Tag"}).to_excel(book, sheet_name="Feb", index=False)
    card = upload(app, tmp_path / "a.xlsx")
    expect(card).to_contain_text("no accounts or posts: Feb")
    card.get_by_text("Correct how it is read").click()
    card.get_by_label("Field for wer").select_option("screen_name")
    card.get_by_label("Field for was").select_option("text")
    remake(card)
    expect(card).to_contain_text("2 accounts · 2 records read")
    assert [row["posts"] for row in accounts_of(card, url)] == ["1", "1"]  # Jan is the wider.


@chromium_only
def test_a_guess_at_the_header_can_be_taken_back_and_other_fields_stay(app, url, table):
    card = upload(app, table("alice,Alice,Tea\nbob,Bob,Rye\n"))
    for place, field in enumerate(("screen_name", "name")):
        card.get_by_label(f"Field for Column {place + 1}").select_option(field)
    remake(card)
    expect(card).to_contain_text("1 account ·")
    card.get_by_text("Correct how it is read").click()
    card.get_by_label("The first row names the columns").uncheck()
    remake(card)
    expect(card).to_contain_text("2 accounts ·")
    assert [row["name"] for row in accounts_of(card, url)] == ["Alice", "Bob"]


def test_no_report_vanishes_silently(app, url):
    with Api(url) as api:
        reports = [api.report_on({f"{number}.csv": b""}) for number in range(25)]
        app.reload()
        expect(app.locator("#reports .card")).to_have_count(25)
        oldest = app.locator("#reports .card").last
        expect(oldest.get_by_role("alert")).to_contain_text("no accounts in 0.csv: expected")
        assert api.ask("mutation ($id: ID!) { deleteReport(id: $id) }", id=reports[0]["id"])
    app.evaluate("dispatchEvent(new Event('focus'))")
    expect(oldest).to_contain_text("It is gone: it was deleted elsewhere")


@pytest.fixture
def study(tmp_path):
    """More files than a browser lists at a time, at two depths."""
    (tmp_path / "study/days").mkdir(parents=True)
    (tmp_path / "study/users.csv").write_text("username,name\nu7,Maria Quill\n")
    for day in range(105):
        (tmp_path / f"study/days/{day}.csv").write_text(f"username,text\nu{day},Good morning\n")
    return tmp_path / "study"


def drop_folder(page, folder):
    box, session = page.locator("#dump").bounding_box(), page.context.new_cdp_session(page)
    drag = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "x": box["x"] + 20, "y": box["y"] + 20, "data": drag}
        session.send("Input.dispatchDragEvent", event)


def choose_folder(page, folder):
    with page.expect_file_chooser() as chooser:
        page.get_by_label("Choose a folder").click()
    chooser.value.set_files(folder)


@chromium_only  # WebDriver BiDi cannot give Firefox a folder from the disk.
@pytest.mark.parametrize("give", [drop_folder, choose_folder])
def test_a_folder_is_read(app, url, study, give):
    give(app, study)
    card = app.locator("#reports .card")
    expect(card).to_contain_text("105 accounts · 106 records read")
    expect(card.locator("h3")).to_have_text("study")
    (maria,) = (row for row in accounts_of(card, url) if row["screen_name"] == "u7")
    assert (maria["role"], maria["posts"]) == ("female", "1")


def test_several_files_are_read_together_and_a_bad_one_is_named(app, study, table):
    card = upload(app, study / "users.csv", study / "days/7.csv", table("%PDF-1.4", "paper.pdf"))
    expect(card).to_contain_text("1 account · 2 records read")
    expect(card).to_contain_text("Missing from the report: paper.pdf is a PDF")


def test_dropped_files_are_read(app):
    dropped = app.evaluate_handle(
        """(text) => {
          const data = new DataTransfer();
          for (const name of ["a", "b"]) data.items.add(new File([text + name], `${name}.csv`));
          return data;
        }""",
        "username\nann",
    )
    app.locator("#dump").dispatch_event("drop", {"dataTransfer": dropped})
    expect(app.locator("#reports h3")).to_have_text("a.csv, b.csv")
    expect(app.locator("#reports")).to_contain_text("2 records read")


def test_an_ambiguous_table_is_corrected_without_another_upload(app, url, table):
    app.set_viewport_size(PHONE)
    rows = f"wer;was;wann\nann;Grüße {HOSTILE};01/02/2024\nann;Tag;03/02/2024\nbob;Ja;02/02/2024\n"
    path = table(rows.encode("cp1252"))
    card = upload(app, path)
    alert = card.get_by_role("alert")
    expect(alert).to_contain_text("choose its encoding below")
    path.unlink()
    card.get_by_label("Encoding").select_option("cp1252")
    remake(card)
    expect(alert).to_contain_text("say below what they hold")
    expect(card.get_by_label("The first row names the columns")).to_be_checked()
    expect(card).to_contain_text(f"Grüße {HOSTILE}")
    assert app.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    for column, field in {"wer": "Handle", "was": "Post’s text", "wann": "Time of posting"}.items():
        card.get_by_label(f"Field for {column}").select_option(label=field)
    remake(card)
    expect(alert).to_contain_text("choose the order of dates below")
    expect(card).not_to_contain_text("--")
    card.get_by_label("Order of dates").select_option("dmy")
    remake(card)
    expect(card).to_contain_text("2 accounts · 3 records read")
    assert {row["screen_name"]: row["posts"] for row in accounts_of(card, url)} == {
        "ann": "2",
        "bob": "1",
    }


@chromium_only
def test_a_column_that_cannot_be_listed_can_be_typed(app, tmp_path):
    pd.DataFrame({"wer": ["ann"], "m": [{"was": "Guten Tag"}]}).to_parquet(tmp_path / "t.parquet")
    card = upload(app, tmp_path / "t.parquet")
    card.get_by_label("A column’s name").fill("m.was")
    remake(card)
    expect(card).to_contain_text("1 account")


@chromium_only
def test_a_mapping_can_be_changed_and_groups_compared(app, url, table):
    card = upload(app, table("username,followers,fans,town\nann,1,12K,Leeds\nbob,1,2,York\n"))
    card.get_by_text("Correct how it is read").click()
    expect(card.get_by_label("Field for username")).to_have_value("screen_name")
    expect(card.get_by_label("Field for fans")).to_have_value("")
    card.get_by_label("Field for fans").select_option("followers")
    expect(card.get_by_label("Field for followers")).to_have_value("")
    card.get_by_label("Compare groups by").fill("town")
    remake(card)
    expect(card.get_by_label("Field for fans")).to_have_count(0)
    assert accounts_of(card, url)[0]["followers"] == "12000"
    app.goto(url + card.get_by_role("link", name="Open the report").get_attribute("href"))
    expect(app.locator("main")).to_contain_text("Leeds")
