import logging
import threading
from pathlib import Path

import pytest
from hypothesis import settings
from mock_networks import MockNetworks
from playwright.sync_api import sync_playwright
from support import ServerProcess, program
from web_support import classifier_of, serving

from fieldmark.engine.engine import load_engine

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def is_own_record(record):
    """grpcio reports a cancelled call whose loop has closed to the next loop: another test's."""
    is_late = record.exc_info and str(record.exc_info[1]) == "Event loop is closed"
    return not (is_late and "PollerCompletionQueue" in record.getMessage())


logging.getLogger("asyncio").addFilter(is_own_record)


def pytest_make_parametrize_id(val, argname):
    """A file's bytes may hold the time, and each test process must give a test the same name."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def engine():
    return load_engine(None, "cpu")


@pytest.fixture(scope="session")
def classify(engine):
    return lambda *accounts: engine.classify(accounts, engine.select(())).results


@pytest.fixture(scope="session")
def server():
    with ServerProcess("--http-port", 0) as running:
        yield running


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    """Each is the system's own build. The "moz-firefox" channel drives it by WebDriver BiDi."""
    quiet = ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
        else:
            yield playwright.firefox.launch(
                executable_path=program("firefox-esr"),
                channel="moz-firefox",
                firefox_user_prefs={
                    "ui.useOverlayScrollbars": 1
                },  # They take no width, as on a phone.
            )


@pytest.fixture
def page(browser):
    """It fails the test on any script error, dialog or request that would leave the machine."""
    problems = []

    def check(route):
        if route.request.url.startswith(("file:", "http://127.0.0.1:")):
            return route.continue_()
        problems.append(route.request.url)
        return route.abort()

    with browser.new_context() as context:
        context.route("**/*", check)
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        yield context.new_page()
    assert not problems


@pytest.fixture
def gate():
    """While it is cleared, the web app at `url` starts no classification."""
    event = threading.Event()
    event.set()
    yield event
    event.set()


@pytest.fixture
def url(engine, networks, gate):
    classifier = classifier_of(engine)
    with serving(lambda: gate.wait(30) and classifier, networks.lookups()) as address:
        yield address


@pytest.fixture
def app(page, url):
    page.goto(url)
    return page


@pytest.fixture(scope="session")
def networks(tmp_path_factory):
    with MockNetworks(tmp_path_factory.mktemp("networks")) as running:
        yield running


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="The research data, for tests/reference.")


@pytest.fixture(scope="session")
def data(request):
    return request.config.getoption("--data") or pytest.fail("give the research data with --data")


@pytest.fixture
def no_charts(monkeypatch):
    """For tests that make many reports and look at no chart. Drawing is most of their time."""
    monkeypatch.setattr("fieldmark.analysis.report.charts.CHARTS", {})


@pytest.fixture
def table(tmp_path):
    def write(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write
