"""The pool and its watchdog, on real processes that run a tiny handler."""

import asyncio
import os

import psutil
import pytest

from fieldmark.errors import FieldmarkError
from fieldmark.serving.errors import WorkerLost
from fieldmark.serving.workers import pool as pool_module
from fieldmark.serving.workers.pool import WorkerPool
from fieldmark.serving.workers.process import WorkerSpec

HANDLER = """
import os
from fieldmark.errors import FieldmarkError

def load(path):
    if not os.path.exists(path):
        raise FieldmarkError("nothing to load")
    return "loaded", handle

def handle(action, payloads):
    while action == "spin":
        pass
    if action == "raise":
        raise ValueError("private text")
    return os.getpid()
"""


@pytest.fixture
def run_pool(tmp_path, monkeypatch):
    """Runs `scenario(pool, events)`, and checks that no process is left."""
    (tmp_path / "tiny.py").write_text(HANDLER)
    (tmp_path / "model").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(pool_module, "START_WAITS", (0, 0, 0))

    async def run(scenario, call_seconds=60, idle_seconds=60):
        spec, events = WorkerSpec("tiny:load", (tmp_path / "model",), "text", call_seconds), []
        pool = WorkerPool(spec, spec._replace(idle_seconds=idle_seconds), 1, events.append)
        before = set(psutil.Process().children())
        async with asyncio.timeout(60):
            await pool.start([2])
            await scenario(pool, events)
            await pool.close()
        assert set(psutil.Process().children()) <= before

    return lambda scenario, **options: asyncio.run(run(scenario, **options))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


@pytest.mark.parametrize("action", ["spin", "raise"])
def test_a_worker_that_spins_or_raises_is_replaced(run_pool, action, capfd):
    async def scenario(pool, events):
        first = await pool.run("answer", [], False)
        with pytest.raises(WorkerLost):
            await pool.run(action, [], False)
        assert await pool.run("answer", [], False) != first
        assert events == ["started", "died", "started"]

    run_pool(scenario, call_seconds=2)
    assert "private text" not in capfd.readouterr().err


def test_an_isolated_worker_starts_on_demand_and_ends_when_idle(run_pool):
    async def scenario(pool, events):
        shared, isolated = [await pool.run("answer", [], kind) for kind in (False, True)]
        assert shared != isolated
        await until(lambda: not psutil.pid_exists(isolated))
        assert await pool.run("answer", [], True) not in (shared, isolated)
        assert await pool.run("answer", [], False) == shared
        assert "died" not in events

    run_pool(scenario, idle_seconds=1)


def test_a_worker_that_cannot_be_started_is_reported(run_pool, tmp_path):
    async def scenario(pool, events):
        (tmp_path / "model").unlink()
        with pytest.raises(FieldmarkError, match="could be started: nothing to load"):
            await pool.run("answer", [], True)
        assert pool.is_ready
        psutil.Process(await pool.run("answer", [], False)).kill()
        await until(lambda: "failed" in events)
        assert not pool.is_ready

    run_pool(scenario)
