import base64
import signal
import socket
import threading
from contextlib import contextmanager
from functools import partial

import httpx
import pytest
import uvicorn
from invent_dump import invent_dump
from mock_networks import HOSTILE, PICTURE
from playwright.sync_api import expect
from statement_models import models_with_statements
from support import ServerProcess, free_port, wait_until, written

from fieldmark.api import SHIPPED, Classifier
from fieldmark.api.models import remote_classifier
from fieldmark.inference.engine import load_engine
from fieldmark.web.app import MAX_QUERY_BYTES, create_app
from fieldmark_client import Client

expect.set_options(timeout=30_000)


@contextmanager
def serving(connect, lookups):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(connect, lookups), log_level="warning"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def gate():
    """While it is cleared, no classification starts."""
    event = threading.Event()
    event.set()
    return event


@pytest.fixture
def url(engine, networks, gate):
    classifier = Classifier([model.describe() for model in engine.select(())], engine.classify_all)
    with serving(lambda: gate.wait(30) and classifier, networks.lookups()) as address:
        yield address


@pytest.fixture
def app(page, url):
    page.goto(url)
    return page


def look_up(page, handle):
    page.get_by_label("Look up a handle").fill(handle)
    page.keyboard.press("Enter")
    return page.locator("#cards .card").first


def test_a_lookup_shows_a_spinner_and_then_an_explained_result(app, gate):
    gate.clear()
    card = look_up(app, "ann.bsky.social")
    expect(card.locator(".spinner")).to_be_visible()
    expect(app.locator("#handle")).to_have_value("")
    gate.set()
    role = card.locator(".role-verdict")
    expect(role.locator(".figure")).to_contain_text("a woman")
    expect(role.locator("> .stack span")).to_have_count(3)
    expect(role.locator(".chips")).to_contain_text("the name “Ann Quill”")
    expect(role).to_contain_text("The spelling of the names: ")
    expect(card.locator(".spinner")).to_have_count(0)
    expect(card).to_contain_text("100 posts read")


def test_cards_accumulate_and_are_dismissed_from_the_keyboard(app):
    look_up(app, "ann.bsky.social")
    look_up(app, "@ann@birds.test")
    expect(app.locator(".verdicts")).to_have_count(2)
    app.get_by_label("Dismiss @ann@birds.test").press("Enter")
    expect(app.locator("#cards .card")).to_have_count(1)
    app.keyboard.press("Enter")
    expect(app.locator("#empty")).to_be_visible()
    expect(app.locator("#handle")).to_be_focused()


def test_a_form_with_a_picture(app):
    app.get_by_text("Describe a profile").click()
    app.get_by_label("Bio").fill("Order our cakes online 🎂")
    app.get_by_label("Followers").fill("0")
    app.locator("#picture").set_input_files(
        {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": PICTURE}
    )
    app.get_by_role("button", name="Classify").click()
    card = app.locator("#cards .card")
    expect(card).to_contain_text("a brand")
    expect(card).to_contain_text("0 followers")
    expect(card).to_contain_text("The picture: ")
    expect(card.locator(".role-verdict .chips")).to_contain_text("our")
    assert card.locator("img").evaluate("image => image.naturalWidth") == 96
    expect(app.get_by_label("Bio")).to_have_value("")


def test_a_card_gives_reasons_in_plain_words(page, networks, tmp_path):
    engine = load_engine(models_with_statements(tmp_path), "cpu")
    classifier = Classifier([model.describe() for model in engine.select(())], engine.classify_all)
    with serving(lambda: classifier, networks.lookups()) as url:
        page.goto(url)
        card = look_up(page, "she.bsky.social")
        expect(card.locator(".role-verdict")).to_contain_text("A woman, as stated")
        page.get_by_text("Describe a profile").click()
        page.get_by_label("Its network marks it as automated").check()
        page.get_by_role("button", name="Classify").click()
        expect(card.locator(".bot-verdict")).to_contain_text("says that it is automated")
        expect(card.locator(".role-verdict")).to_contain_text("Too little to go on")
        page.get_by_label("Bio").fill("Baker, they/them")
        page.get_by_role("button", name="Classify").click()
        expect(card.locator(".role-verdict")).to_contain_text("other or mixed pronouns")
        expect(card.locator(".role-verdict .vote")).to_have_count(0)
        expect(card.locator(".bot-verdict")).not_to_contain_text("automated")


@pytest.mark.parametrize(
    ("handle", "cause"),
    [
        ("nobody.bsky.social", "No such account"),
        ("ann@offline.test", "No network"),
        ("busy.bsky.social", "Rate limit reached"),
        ("@ann", "Access refused"),
        ("moved.bsky.social", "A private address"),
        (HOSTILE, "Not a handle"),
    ],
)
def test_errors_name_their_cause(app, handle, cause):
    alert = look_up(app, handle).get_by_role("alert")
    expect(alert.locator("h3")).to_have_text(cause)
    expect(alert).to_contain_text(handle)


def test_a_server_that_is_down_and_then_the_app_itself(page, networks):
    address = f"127.0.0.1:{free_port()}"
    with (
        Client(address) as client,
        serving(partial(remote_classifier, client, address, SHIPPED), networks.lookups()) as url,
    ):
        page.goto(url)
        expect(look_up(page, "ann.bsky.social")).to_contain_text("The server is down")
        expect(page.get_by_role("alert")).to_contain_text(address)
    expect(look_up(page, "ann.bsky.social")).to_contain_text("still running?")


def test_html_in_a_name_or_bio_shows_as_text(page, url):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(url)
    card = look_up(page, "hostile.bsky.social")
    expect(card.locator("h3")).to_have_text(HOSTILE)
    expect(card.locator(".bio")).to_have_text(HOSTILE)
    assert card.locator("img[src=x], h3 b, .bio b, .chips b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_dump_goes_through_to_a_selected_account(app, gate, tmp_path):
    tweets = list(invent_dump(200))
    owner = next(
        tweet["retweeted_status"]["user"] for tweet in tweets if "retweeted_status" in tweet
    )
    gate.clear()
    app.locator("#dump").set_input_files(written(tmp_path / "fair.jsonl", *tweets, "junk"))
    card = app.locator("#cards .card")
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
    expect(report.locator("#account")).to_contain_text("Viral score")
    expect(report.locator("#account .chips")).to_contain_text("#")
    expect(report.locator("#own-cascades .js-line").first).to_be_attached()


def test_a_file_that_holds_nothing_says_what_was_expected(app, tmp_path):
    app.locator("#dump").set_input_files(written(tmp_path / "empty.csv"))
    expect(app.get_by_role("alert")).to_contain_text("no accounts in empty.csv: expected")


@pytest.fixture(scope="module")
def api(server):
    """The real command, against a real server."""
    with (
        ServerProcess("--server", server.address, command=("web", "--port", "0")) as web,
        httpx.Client(base_url=web.address, trust_env=False, timeout=60) as client,
    ):
        yield client


def test_other_programs_can_use_the_api(api, classify):
    query = (
        "query ($a: AccountInput!) { classify(account: $a) { notes predictions { model label } } }"
    )

    def ask(**account):
        return api.post("/graphql", json={"query": query, "variables": {"a": account}}).json()

    card = ask(name="Maria Quill", avatar=base64.b64encode(b"junk").decode())["data"]["classify"]
    assert card["predictions"][0] == {"model": "role", "label": "female"}
    assert "not a JPEG" in card["notes"][0]
    for wrong in ({"followers": -1}, {"name": "x" * 200_000}):
        assert ask(**wrong)["errors"][0]["extensions"] == {"code": "BAD_INPUT"}


@pytest.mark.parametrize(
    ("query", "hint"),
    [
        ("{ report(id: 1) { a { b { c { d { e { f } } } } } } }", "depth"),
        ("{" + " ".join(f"a{n}: __typename" for n in range(11)) + "}", "aliases"),
        ("{" + "__typename " * 3000 + "}", "tokens"),
    ],
    ids=["depth", "aliases", "tokens"],
)
def test_queries_are_limited(api, query, hint):
    answer = api.post("/graphql", json={"query": query}).json()
    assert not answer["data"]
    assert any(hint in error["message"] for error in answer["errors"])


def test_other_origins_hosts_and_sizes_are_refused(api):
    def status(path="/graphql", content=b'{"query": "{ __typename }"}', **headers):
        return api.post(
            path, content=content, headers={"content-type": "application/json"} | headers
        ).status_code

    assert status() == status(origin=str(api.base_url).rstrip("/")) == 200
    for path in ("/graphql", "/reports"):
        for header in (
            {"origin": "http://127.0.0.1:1"},
            {"origin": "null"},
            {"host": "rebound.test"},
        ):
            assert status(path, **header) == 403
    assert status(content=bytes(MAX_QUERY_BYTES + 1)) == 413
    assert status(content=iter([b"{}"])) == 411
    assert api.get("/graphql", params={"query": "{ __typename }"}).status_code == 405
    assert api.get("/reports/x/upload").status_code == 404


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM", "SIGINT", "SIGKILL"])
def test_an_upload_is_removed_however_the_app_ends_in_a_job(tmp_path, name):
    def kept():
        return list(tmp_path.glob("fieldmark-*/*/upload"))

    # The job waits for a server that accepts and never answers.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        options = ["--server", f"127.0.0.1:{silent.getsockname()[1]}"]
        with ServerProcess(*options, command=("web", "--port", "0"), TMPDIR=str(tmp_path)) as app:
            httpx.post(f"{app.address}/reports", content=b'{"name": "Ann"}\n', timeout=60)
            with silent.accept()[0]:
                assert kept()
                app.process.send_signal(signal.Signals[name])
                app.process.wait(60)
                assert name == "SIGKILL" or not kept()
    wait_until(lambda: not list(tmp_path.glob("fieldmark-*")))
