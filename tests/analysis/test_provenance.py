"""What a report says of how it was made."""

import gzip
import hashlib
import json
import subprocess
from importlib.metadata import version

import pytest
from invent_dump import invent_dump
from invented_dumps import ANN, V1, v1_user
from playwright.sync_api import expect
from support import run, written

pytestmark = pytest.mark.usefixtures("no_charts")

LINES = "".join(json.dumps(tweet) + "\n" for tweet in invent_dump(150)).encode()
TABLE = b"username,text,followers\nann,Hello,1\nbob,Hi,2\n"


def made_from(folder, *arguments):
    run("analyze", *arguments, "--out", folder / "out")
    return json.loads((folder / "out/provenance.json").read_text())


def test_it_names_versions_digests_options_and_what_was_left_out(tmp_path, engine):
    (dump := tmp_path / "dump.jsonl").write_bytes(b'oops\n{"id": "1"}\n' + LINES)
    made = made_from(tmp_path, dump, "--by", "screen_name", "--date-order", "dmy")
    assert made["fieldmark"] == version("fieldmark")
    assert made["models"] == {each.name: each.describe().version for each in engine.select(())}
    digest = hashlib.sha256(dump.read_bytes()).hexdigest()
    assert made["inputs"] == [{"name": dump.name, "bytes": dump.stat().st_size, "sha256": digest}]
    assert (made["options"]["by"], made["options"]["date_order"]) == (["screen_name"], "dmy")
    assert (made["records_skipped"], made["answers"]["role"]["no_input"]) == (1, 1)
    assert made["warnings"][0].startswith("skipped dump.jsonl:1:")
    assert not made["cut_off"]
    for path in (tmp_path / "out").rglob("*.*"):
        assert bytes(tmp_path) not in path.read_bytes(), path
    assert digest in (tmp_path / "out/report.html").read_text()


def test_a_folders_digest_is_that_of_its_checksums_without_the_report(tmp_path):
    (tmp_path / "inner").mkdir()
    for name in ("b.jsonl", "inner/a.jsonl"):
        (tmp_path / name).write_bytes(LINES)
    listed = subprocess.check_output(["sha256sum", "b.jsonl", "inner/a.jsonl"], cwd=tmp_path)
    for _ in range(2):
        (found,) = made_from(tmp_path, tmp_path)["inputs"]
        assert found["sha256"] == hashlib.sha256(listed).hexdigest()


@pytest.mark.parametrize(
    ("name", "content", "is_cut"),
    [
        ("dump.jsonl.gz", gzip.compress(LINES)[:-2000], True),
        ("dump.jsonl", LINES[:-90], True),
        ("dump.json", b"[" + LINES.replace(b"\n", b",")[:-90], True),
        ("dump.csv", TABLE + b"cat,Goo", True),
        ("dump.csv", TABLE + b'cat,"Goo', True),
        ("dump.csv", TABLE + b"cat,Good,3", False),
        ("dump.csv", TABLE + b"cat,Good\n", False),
        ("dump.jsonl", LINES[:-90] + b"\n" + LINES, False),
    ],
    ids=range(8),
)
def test_a_file_that_ends_within_a_record_is_cut_off(tmp_path, name, content, is_cut):
    (tmp_path / name).write_bytes(content)
    assert made_from(tmp_path, tmp_path / name)["cut_off"] == [name] * is_cut
    assert ("cut off" in (tmp_path / "out/methods.txt").read_text()) == is_cut


def test_the_page_flags_it_at_the_top_and_has_the_methods_to_copy(tmp_path, page):
    (tmp_path / "dump.gz").write_bytes(gzip.compress(LINES)[:-2000])
    made_from(tmp_path, tmp_path / "dump.gz", written(tmp_path / "empty"))
    page.goto((tmp_path / "out/report.html").as_uri())
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_role("alert")).to_contain_text("Cut off or damaged: dump.gz")
    expect(page.get_by_role("alert")).to_contain_text("no accounts in empty")
    page.get_by_role("button", name="Copy the paragraph").click()
    _, paragraph, _, *references = (tmp_path / "out/methods.txt").read_text().strip().split("\n\n")
    assert page.evaluate("getSelection().toString()").strip().split("\n\n") == [
        paragraph,
        *references,
    ]
    assert [each.split(",")[0] for each in references if "software" not in each] == [
        "Kong",
        "Rizoiu",
        "Saerens",
        "Zhao",
        "Zou",
    ]
    for link in page.locator("#provenance a").all():
        assert (tmp_path / "out" / link.get_attribute("href")).is_file()


@pytest.mark.parametrize("count", [None, 0, 50])
def test_the_methods_leave_out_what_was_not_done(tmp_path, count):
    original = {"id_str": "1", "created_at": V1[0], "text": "#rye", "user": v1_user(ANN)}
    later = original | {"id_str": "2", "created_at": V1[0].replace(":00:00", ":20:00")}
    posts = [each | {"retweet_count": count} for each in (original, later)]
    made_from(tmp_path, written(tmp_path / "dump", *posts))
    methods = (tmp_path / "out/methods.txt").read_text()
    assert ("No growth was predicted" in methods) == bool(count)
    claims = ["SEISMIC", "Hawkes", "Rizoiu", "trees", "forecast", "differences", "corrected"]
    assert [claim for claim in [*claims, "pronouns", "left out of the"] if claim in methods] == []


def test_a_files_name_may_be_in_another_encoding(tmp_path, monkeypatch):
    monkeypatch.setattr("fieldmark.readers.accounts.authors.MAX_BUFFERED_BYTES", 1000)
    (path := tmp_path / "caf\udce9.jsonl").write_bytes(LINES)
    assert made_from(tmp_path, path, "--by", "file")["inputs"][0]["name"] == "caf?.jsonl"
