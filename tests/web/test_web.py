"""Accounts in the web app, in a browser: looked up or described."""

from base64 import b64decode
from functools import partial

import pytest
from mock_networks import HOSTILE, PICTURE
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from statement_models import models_with_statements
from support import free_port, saved
from web_support import PHONE, chromium_only, classifier_of, serving

from fieldmark.api import SHIPPED
from fieldmark.api.models import remote_classifier
from fieldmark.api.pages import handle_in, thumbnail
from fieldmark.engine.engine import load_engine
from fieldmark_client import Account, Client

ARABIC = "مريم تحب الطيور!"


def look_up(page, handle):
    page.get_by_label("Look up a handle").fill(handle)
    page.keyboard.press("Enter")
    return page.locator("#cards .card").first


def describe(page, **fields):
    page.locator("#describe").evaluate("details => (details.open = true)")
    for label, text in fields.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name="Classify").click()
    return page.locator("#cards .card").first


def choose_picture(page, content):
    file = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": content}
    page.locator("#picture").set_input_files(file)


def test_the_home_page_says_what_it_answers_and_has_examples(app):
    expect(app.locator("#purpose")).to_contain_text("whether it is a bot")
    verdicts = app.locator(".role-verdict .figure")
    app.get_by_role("button", name="A bakery").click()
    expect(verdicts).to_contain_text(["a brand"])
    expect(app.get_by_label("Name", exact=True)).to_have_value("Oak Street Bakery")
    app.get_by_role("button", name="A birder").click()
    expect(verdicts).to_contain_text(["a woman", "a brand"])


def test_a_lookup_shows_a_spinner_and_then_an_explained_result(app, gate):
    gate.clear()
    card = look_up(app, "ann.bsky.social")
    expect(card.locator(".spinner")).to_be_visible()
    app.keyboard.press("Enter")  # An impatient second press looks nothing up.
    gate.set()
    role = card.locator(".role-verdict")
    expect(role.locator(".figure")).to_contain_text("a woman")
    expect(role.locator("> .stack span")).to_have_count(3)
    expect(role.locator(".chips")).to_contain_text("the name “Ann Quill”")
    expect(role).to_contain_text("The spelling of the names: ")
    expect(card.locator(".spinner")).to_have_count(0)
    expect(card).to_contain_text("100 posts read")
    expect(app.locator("#handle")).to_have_value("")
    expect(app.locator("#cards .card")).to_have_count(1)


def test_cards_accumulate_and_are_dismissed_from_the_keyboard(app):
    expect(look_up(app, "ann.bsky.social")).to_contain_text("posts read")
    expect(look_up(app, "@me@alias.test")).to_contain_text("is an alias for @ann@birds.test")
    expect(app.locator(".verdicts")).to_have_count(2)
    app.get_by_label("Dismiss @me@alias.test").press("Enter")
    expect(app.locator("#cards .card")).to_have_count(1)
    app.keyboard.press("Enter")
    expect(app.locator("#empty")).to_be_visible()
    expect(app.locator("#handle")).to_be_focused()


def test_the_form_stays_and_its_card_follows(app):
    choose_picture(app, PICTURE)
    card = describe(app, Bio="Order our cakes online 🎂", Followers="0")
    expect(card).to_contain_text("a brand")
    expect(card).to_contain_text("The picture: ")
    expect(card.locator(".role-verdict .chips")).to_contain_text("our")
    expect(card.locator("img")).to_have_js_property("naturalWidth", 96)
    expect(app.get_by_label("Bio")).to_have_value("Order our cakes online 🎂")
    app.get_by_label("Bio").fill("Mum of two, wife and sister")
    expect(card).to_contain_text("a woman")
    expect(card).to_contain_text("The picture: ")
    app.get_by_role("button", name="Remove the picture").click()
    expect(card).not_to_contain_text("The picture: ")
    expect(card).to_contain_text("0 followers")
    expect(app.locator("#cards .card")).to_have_count(1)
    app.get_by_role("button", name="Start another").click()
    expect(app.get_by_label("Bio")).to_have_value("")
    describe(app, Name="John Fernby")
    expect(app.locator(".role-verdict .figure")).to_contain_text(["a man", "a woman"])


@chromium_only
def test_counts_are_read_as_a_tables_cells_are(app):
    card = describe(app, Name="Ann", Followers="12K", Following="1.204")
    expect(card).to_contain_text("12,000 followers · 1,204 following")
    describe(app, Followers="12 cats")
    expect(app.locator("#followers-trouble")).to_contain_text("'12 cats' is not a count")
    expect(app.locator("#followers-trouble")).to_be_in_viewport()
    expect(app.get_by_label("Followers")).to_be_focused()
    expect(card).to_contain_text("12,000 followers")
    app.reload()
    expect(app.locator("#followers-trouble")).to_contain_text("'12 cats' is not a count")
    describe(app, Followers="-1")
    expect(app.locator("#followers-trouble")).to_contain_text("'-1' is read as unknown")
    describe(app, Followers="1")
    expect(app.locator("#followers-trouble")).to_be_empty()


@chromium_only
def test_a_picture_that_cannot_be_used_gets_a_message_beside_its_field(app):
    app.set_viewport_size(PHONE)
    app.get_by_text("Describe a profile").click()
    trouble = app.locator("#picture-trouble")
    for content, cause in [(b"", "empty"), (b"%PDF", "not a JPEG"), (bytes(11 * 2**20), "10 MB")]:
        choose_picture(app, content)
        expect(trouble).to_contain_text(cause)
        expect(trouble).to_be_in_viewport()
        expect(app.locator("#chosen-picture")).to_be_hidden()
    choose_picture(app, PICTURE)
    expect(trouble).to_be_empty()
    expect(app.locator("#chosen-picture")).to_be_visible()


def test_the_picture_that_the_page_keeps_gives_the_whole_pictures_result(classify):
    kept = b64decode(thumbnail(PICTURE).partition(",")[2])
    whole, small = classify(Account(avatar=PICTURE), Account(avatar=kept))
    assert whole.predictions["role"].label
    assert whole.predictions == small.predictions


def test_the_form_and_the_cards_return_without_another_lookup(app, url, networks):
    expect(look_up(app, "ann.bsky.social")).to_contain_text("100 posts read")
    choose_picture(app, PICTURE)
    expect(describe(app, Name="John Oak")).to_contain_text("The picture: ")
    cards, requests = app.locator("#cards .card"), len(networks.seen)
    shown = cards.all_text_contents()
    for leave in (
        app.reload,
        lambda: (app.goto(f"{url}/?elsewhere"), app.evaluate("history.back()")),
    ):
        leave()
        expect(cards).to_have_text(shown)
        expect(app.get_by_label("Name", exact=True)).to_have_value("John Oak")
        expect(app.locator("#picture-name")).to_have_text("a.jpg")
    app.get_by_label("Name", exact=True).fill("John Fern")
    expect(cards.locator("h3")).to_have_text(["John Fern", "Ann Quill"])
    expect(cards.first).to_contain_text("The picture: ")
    app.get_by_label("Dismiss ann.bsky.social").click()
    app.reload()
    expect(cards.locator("h3")).to_have_text(["John Fern"])
    assert len(networks.seen) == requests


@chromium_only
def test_what_was_typed_can_be_brought_back_after_examples(app):
    choose_picture(app, PICTURE)
    expect(describe(app, Bio="A long bio")).to_contain_text("The picture: ")
    for example in ("A bakery", "A birder"):
        app.get_by_role("button", name=example).click()
        app.get_by_label("Followers").fill("5")
    expect(app.locator("#chosen-picture")).to_be_hidden()
    for name in ("Oak Street Bakery", ""):
        app.get_by_role("button", name="Bring back what you typed").click()
        expect(app.get_by_label("Name", exact=True)).to_have_value(name)
    expect(app.get_by_label("Bio")).to_have_value("A long bio")
    expect(app.locator("#picture-name")).to_be_visible()


@chromium_only
def test_a_profiles_link_stands_for_its_handle(app):
    card = describe(app, Handle="https://x.com/MariaQuill?s=20")
    expect(card.locator("h3")).to_have_text("@MariaQuill")
    expect(card).to_contain_text("a woman")
    expect(look_up(app, "https://other.test/@ann@birds.test")).to_contain_text("100 posts read")


@pytest.mark.parametrize(
    ("text", "handle"),
    [
        ("mobile.twitter.com/Ann_Q/status/123", "Ann_Q"),
        ("https://bsky.app/profile/ann.bsky.social/post/3k", "ann.bsky.social"),
        ("https://birds.example/@Ann/1099#top", "Ann@birds.example"),
        ("https://www.instagram.com/ann.quill/", "ann.quill"),
        ("https://www.tiktok.com/@ann/video/12", "ann"),
        ("@ann@birds.example", "@ann@birds.example"),
        ("tea/books", "tea/books"),
        ("<https://twitter.com/#!/Ann>", "Ann"),
        ("https://x.com/intent/user?screen_name=ann", "ann"),
        ("https://x.com/i/user/123", None),
        ("https://bsky.app/profile/did:plc:abc", None),
        ("https://example.org", None),
        ("facebook.com/profile.php?id=4", None),
    ],
)
def test_the_handle_in_a_link(text, handle):
    assert handle_in(text) == handle


def test_the_reasons_name_a_picture_that_decides_the_label(app):
    logo = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(logo).ellipse((10, 10, 190, 190), "darkred")
    ImageDraw.Draw(logo).text((100, 100), "OAK", "white", anchor="mm", font_size=64)
    role = describe(app, Bio="Tea and walks").locator(".role-verdict")
    expect(role).to_contain_text("The wording of the bio")
    expect(role.locator(".figure")).not_to_contain_text("brand")
    choose_picture(app, saved(logo, "JPEG"))
    expect(role.locator(".figure")).to_contain_text("a brand")
    expect(role.locator(".chips li").first).to_have_text("the picture")
    expect(app.locator(".bot-verdict")).not_to_contain_text("the picture")


def test_on_a_phone_the_verdict_comes_into_view(app):
    app.set_viewport_size(PHONE)
    for ask in (partial(look_up, app, "ann.bsky.social"), partial(describe, app, Name="John Oak")):
        card = ask()
        expect(card).to_have_attribute("aria-busy", "false")
        expect(card.locator(".role-verdict .figure")).to_be_in_viewport(ratio=1)
        expect(card.locator("h3")).to_be_in_viewport(ratio=1)


def test_arabic_runs_from_right_to_left(app):
    card = describe(app, Name=ARABIC, Bio=ARABIC)
    boxes = [app.get_by_label(label, exact=True) for label in ("Name", "Bio")]
    for each in (*boxes, card.locator(".bio"), card.locator("h3 bdi")):
        expect(each).to_have_css("direction", "rtl")
    expect(card.locator("header p")).to_have_css("direction", "ltr")


@chromium_only
def test_a_card_gives_reasons_in_plain_words(page, networks, tmp_path):
    engine = load_engine(models_with_statements(tmp_path), "cpu")
    with serving(partial(classifier_of, engine), networks.lookups()) as url:
        page.goto(url)
        card = look_up(page, "she.bsky.social")
        expect(card.locator(".role-verdict")).to_contain_text("A woman, as stated")
        page.get_by_text("Describe a profile").click()
        page.get_by_label("Its network marks it as automated").check()
        page.get_by_role("button", name="Classify").click()
        expect(card.locator(".bot-verdict")).to_contain_text("says that it is automated")
        expect(card.locator(".role-verdict")).to_contain_text("Too little to go on")
        page.get_by_label("Its network marks it as automated").uncheck()
        page.get_by_label("Bio").fill("Baker, they/them")
        page.get_by_role("button", name="Classify").click()
        expect(card.locator(".role-verdict")).to_contain_text("other or mixed pronouns")
        expect(card.locator(".role-verdict .vote")).to_have_count(0)
        expect(card.locator(".bot-verdict")).not_to_contain_text("automated")


def test_a_failed_lookup_names_its_cause_and_keeps_the_handle(app):
    for handle, cause in [
        ("nobody.bsky.social", "No such account"),
        ("ann@offline.test", "No network"),
        ("@ann", "Access refused"),
        ("shy.bsky.social", "only to people who are logged in"),
        ("moved.bsky.social", "A private address"),
        (HOSTILE, "Not a handle"),
        ("busy.bsky.social", "Rate limit reached"),
    ]:
        alert = look_up(app, handle).get_by_role("alert")
        expect(alert).to_contain_text(handle)
        expect(alert).to_contain_text(cause)
        expect(app.locator("#handle")).to_have_value(handle)
    expect(app.locator(".verdicts")).to_have_count(0)


@chromium_only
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
    page.set_viewport_size(PHONE)
    page.goto(url)
    card = look_up(page, "hostile.bsky.social")
    expect(card.locator("h3")).to_have_text(HOSTILE)
    expect(card.locator(".bio")).to_have_text(HOSTILE)
    assert card.locator("img[src=x], h3 b, .bio b, .chips b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
