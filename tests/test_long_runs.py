import subprocess

import pandas
import pytest
from support import EXAMPLES, FIELDMARK, run, wait_until, written

from fieldmark.cli import progress

ACCOUNTS = [{"id": f"={number}\né", "name": "Ann Quill"} for number in range(3)]


@pytest.mark.parametrize("ending", ["jsonl", "csv"])
def test_a_run_resumes_from_wherever_it_was_cut(tmp_path, server, ending):
    output = tmp_path / f"out.{ending}"
    command = ["classify", written(tmp_path / "in", *ACCOUNTS), "--server", server.address]
    run(*command, "-o", output, "--resume")
    whole = output.read_bytes()
    breaks = [place + 1 for place, byte in enumerate(whole) if byte in b"\n\r\xc3"]
    for cut in [0, 5, *breaks]:
        output.write_bytes(whole[:cut])
        assert run(*command, "-o", output, "--resume").exit_code == 0
        assert output.read_bytes() == whole


@pytest.mark.parametrize("ending", ["jsonl", "csv"])
def test_resuming_another_run_is_refused(tmp_path, ending):
    output = tmp_path / f"out.{ending}"
    run("classify", EXAMPLES, "-o", output)
    before = output.read_bytes()
    for other in ([written(tmp_path / "in", *ACCOUNTS)], [EXAMPLES, "--model", "bot"]):
        assert "cannot resume" in run("classify", *other, "-o", output, "--resume").stderr
    assert output.read_bytes() == before


def test_parquet_survives_a_kill(tmp_path):
    path = written(tmp_path / "in", *({"id": str(n), "name": "Ann"} for n in range(3000)))
    output, journal = tmp_path / "out.parquet", tmp_path / ".out.parquet.partial"
    with subprocess.Popen(
        [*FIELDMARK, "classify", "-", "-o", output], stdin=subprocess.PIPE
    ) as first:
        first.stdin.write(path.read_bytes()[:70_000])
        first.stdin.flush()
        wait_until(lambda: journal.exists() and journal.stat().st_size > 10_000)
        first.kill()
    assert "kept" in run("classify", path, "-o", output, "--resume").stderr
    table = pandas.read_parquet(output)
    assert list(table["id"]) == list(map(str, range(3000)))
    assert (set(table["role"]), table["role_female"].dtype) == ({"female"}, float)
    assert not journal.exists()


def test_progress_is_shown_only_once_a_run_is_long(monkeypatch):
    command = ["labels", EXAMPLES]
    monkeypatch.setattr(progress, "DELAY_SECONDS", 10**6)
    assert run(*command).stderr == "9 read, 0 skipped, 9 written\n"
    monkeypatch.setattr(progress, "DELAY_SECONDS", 1e-9)
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0)
    *_, last, closing = run(*command).stderr.split("\n")[:-1]
    assert last.startswith("so far 9 read, 9 accounts done [")
    assert closing == "9 read, 0 skipped, 9 written"
