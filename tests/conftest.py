from pathlib import Path

import pytest
from hypothesis import settings
from support import ServerProcess

from fieldmark.inference.engine import load_engine

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def engine():
    return load_engine(None, "cpu")


@pytest.fixture(scope="session")
def classify(engine):
    return lambda *accounts: engine.classify(accounts, engine.select(())).results


@pytest.fixture(scope="session")
def server():
    with ServerProcess() as running:
        yield running


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="The research data, for tests/reference.")


@pytest.fixture(scope="session")
def data(request):
    return request.config.getoption("--data") or pytest.fail("give the research data with --data")
