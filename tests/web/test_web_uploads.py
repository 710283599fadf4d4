"""Uploads through the web app's API: formats, names, corrections and what is kept."""

import gc
import gzip
import json
import re
import socket
import sqlite3
import tempfile
import zipfile
from contextlib import closing

import pandas as pd
import pytest
from support import run, wait_until
from web_support import Api

from fieldmark.api import open_input
from fieldmark.web import app as web_app

PEOPLE = pd.DataFrame({"username": ["maria", "john"], "name": ["Maria Quill", "John Oak"]})
CSV = PEOPLE.to_csv(index=False).encode()
COUNTED = b"username,date,text,retweets\nann,2024-05-01 10:00,Hello,9\n"
QUIET_TAIL = b"username,date,text\n" + b"".join(
    b"ann,2024-05-0%d 10:%02d,#rye\n" % (1 + 3 * (minute == 59), minute) for minute in range(60)
)
LIST = "{ reports { name stage canRemake } }"


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def api(scratch, url):
    with Api(url) as client:
        yield client


def uploads_in(scratch):
    return sorted(path.name for path in scratch.glob("fieldmark-*/*/upload/*"))


def fields_of(report):
    (layout,) = report["layouts"]
    return {column["name"]: column["field"] for column in layout["columns"]}


def test_every_format_reads_as_it_does_on_the_command_line(api, tmp_path):
    def people(kind):
        return PEOPLE.assign(username=PEOPLE["username"] + kind)

    folder = tmp_path / "in"
    (folder / "archive/data").mkdir(parents=True)
    (folder / "pan").mkdir()
    people("xlsx").to_excel(folder / "a.xlsx", index=False)
    people("parquet").to_parquet(folder / "a.parquet")
    people("arrow").to_feather(folder / "a.arrow")
    for ending in ("gz", "bz2", "xz"):
        people(ending).to_csv(folder / f"a.tsv.{ending}", sep="\t", index=False)
    with closing(sqlite3.connect(folder / "a.db")) as database:
        people("db").to_sql("users", database, index=False)
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("inner/a.csv", people("zip").to_csv(index=False))
    (folder / "texts.TXT.gz").write_bytes(gzip.compress(b"I love my garden\n"))
    (folder / "pan/abc.xml").write_text(
        "<author><documents><document>Hello all</document></documents></author>"
    )
    for name, part in {
        "account": {"accountId": "1234567", "username": "owner"},
        "tweets": {"id_str": "9", "full_text": "Rye is back"},
    }.items():
        records = json.dumps([{name.removesuffix("s"): part}])
        (folder / f"archive/data/{name}.js").write_text(f"window.YTD.{name}.part0 = {records}")
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    report = api.report_on({p.relative_to(folder).as_posix(): p.read_bytes() for p in paths})
    assert run("analyze", *sorted(folder.iterdir()), "--out", tmp_path / "out").exit_code == 0
    assert (report["accounts"], report["notes"], report["leftOut"]) == (19, [], [])
    assert (
        api.file_of(report, "accounts.csv").content == (tmp_path / "out/accounts.csv").read_bytes()
    )
    written = (tmp_path / "out").rglob("[!.]*.*")
    assert report["files"] == sorted(str(path.relative_to(tmp_path / "out")) for path in written)
    assert {api.file_of(report, name).status_code for name in report["files"]} == {200}
    for name in ("a.xlsx", "..%2Fupload%2Fa.xlsx"):
        assert api.file_of(report, name).status_code == 404


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"t.csv": b"a,b\n1,2\n"}, "say below what they hold"),
        ({"t.csv": b"id,wer\n1,ann\n"}, "Say below what its columns hold"),
        ({"t.json": b'{"wer": "ann"}\n'}, "Say below what its columns hold"),
        ({"t.csv": b"text,sender_x\nHello,@ann\n"}, "choose its field below"),
        ({"t.csv": b"text,name\nHello,Ann Quill\n"}, "an account is an author"),
        ({"t.txt": b"a,b,c\nd,e,f\n"}, "say below what its columns hold"),
        ({"t.png": b"\x89PNG"}, "Describe a profile"),
        ({"f/t.csv": b"name\nZo\xeb\n", "f/u.csv": CSV}, "choose its encoding below"),
        ({"t.csv": COUNTED}, "give that time below"),
        ({"t.csv": QUIET_TAIL}, "a quiet hour"),
        ({"t.csv": b"name,img_path\nAnn,ann.jpg\n"}, "pictures that a table names"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_advice_names_the_pages_controls_and_no_path_or_option(api, scratch, files, advice):
    report = api.report_on(files)
    said = " ".join(
        [*report["notes"], *report["leftOut"], (report["failure"] or {}).get("message", "")]
    )
    assert advice in said
    if report["url"]:
        said += api.get(report["url"]).text.partition("<body>")[2].partition("<script")[0]
        said = re.sub("<[^>]*>", "", said)
    assert "fieldmark " not in said
    assert ("--" in said, str(scratch) in json.dumps(report), report["canRemake"]) == (
        False,
        False,
        True,
    )


def test_every_field_and_encoding_that_the_page_offers_is_taken():
    script = (web_app.STATIC / "mapping.js").read_text()
    fields, encodings = (
        re.findall(r'^    "?([\w-]+)"?: "', script.partition(start)[2].partition(end)[0], re.M)
        for start, end in (("const FIELDS", "const SETTINGS"), ("encoding: [", "}]"))
    )
    assert (len(fields), len(encodings)) == (19, 16)
    for encoding in encodings:
        open_input([], encoding=encoding, columns=dict.fromkeys(fields, "x"))


@pytest.mark.parametrize(
    ("name", "content", "shown"),
    [
        ("t.csv", b"7,ann,Hello there\n8,bob,Good day\n", ["1", "2", "3"]),
        ("t.json", b'{"n": 7, "a": {"wer": "ann", "was": "Hello there"}}', ["n", "a.wer", "a.was"]),
    ],
    ids=["no header", "nested"],
)
def test_columns_that_no_name_explains_are_shown_and_can_be_chosen(api, name, content, shown):
    report = api.report_on({name: content})
    assert (report["stage"], fields_of(report)) == ("FAILED", dict.fromkeys(shown))
    assert report["layouts"][0]["columns"][1]["values"][0] == "ann"
    chosen = dict(zip(shown[1:], ("screen_name", "text"), strict=True))
    api.remake(report["id"], columns=[{"field": f, "column": c} for c, f in chosen.items()])
    report = api.ended(report["id"])
    assert (report["stage"], fields_of(report)) == ("DONE", {shown[0]: None} | chosen)


def test_a_bad_choice_is_refused_and_the_report_stays(api):
    report = api.report_on({"t.csv": CSV})
    assert api.remake(report["id"], encoding="morse")["extensions"] == {"code": "BAD_INPUT"}
    assert api.file_of(report, "accounts.csv").status_code == 200


def test_a_finished_report_stays_until_a_new_one_is_whole(api, scratch, gate):
    files = {"a.csv": CSV, "b.csv": "username,name\nzoe,Zoë\n".encode()}
    first = api.report_on(files)
    id, accounts = first["id"], api.file_of(first, "accounts.csv").text
    for typo in ({"by": ["regoin"]}, {"encoding": "ascii"}):  # The second loses only one file.
        api.remake(id, **typo)
        report = api.ended(id)
        assert (report["stage"], api.file_of(report, "accounts.csv").text) == ("FAILED", accounts)
    gate.clear()
    api.remake(id)
    assert api.file_of(api.report(id), "accounts.csv").text == accounts
    api.ask("mutation ($id: ID!) { cancelReport(id: $id) { id } }", id=id)
    gate.set()
    assert api.file_of(api.ended(id), "accounts.csv").text == accounts
    api.remake(id, by=["file"])
    assert "b.csv" in api.file_of(api.ended(id), "group_shares.csv").text
    wait_until(lambda: len(list(scratch.rglob("report.html"))) == 1)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_healthy_database_is_not_called_damaged(api, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        pd.concat([PEOPLE] * 9).to_sql("users", database, index=False)
    report = api.report_on({"a.db": (tmp_path / "a.db").read_bytes()})
    gc.collect()
    assert (report["stage"], report["notes"]) == ("DONE", [])


def test_groups_by_file_have_the_users_names_and_a_wrong_column_is_named(api, scratch):
    id = api.report_on({"north.csv": CSV, "south.csv": b"username\nann\n"})["id"]
    api.remake(id, by=["file"])
    report = api.ended(id)
    assert "south.csv" in api.file_of(report, "group_shares.csv").text
    assert not [name for name in report["files"] if str(scratch) in api.file_of(report, name).text]
    id = api.report_on({"a.csv": CSV, "b.csv": b"wer\nann\n"})["id"]
    api.remake(id, by=["region"])
    message = api.ended(id)["failure"]["message"]
    assert ("region" in message, "--" in message) == (True, False)


def test_an_upload_is_kept_only_on_request_and_until_it_is_deleted(api, scratch):
    dump = api.ended(api.post("/reports", params={"name": "once.csv"}, content=CSV).json()["id"])
    people = api.report_on({"people.csv": CSV})
    assert (dump["canRemake"], uploads_in(scratch)) == (False, ["people.csv"])
    assert "was not kept" in api.remake(dump["id"])["message"]
    for report in (dump, people):
        assert api.ask("mutation ($id: ID!) { deleteReport(id: $id) }", id=report["id"])
        assert api.get(report["url"]).status_code == 404
    assert not list(scratch.glob("fieldmark-*/*"))


def test_odd_names_stay_inside_the_uploads_folder(api, scratch, gate):
    gate.clear()
    names = ["../../../a.csv", "/b.csv", "..\\c.csv", "d\0.csv", "é" * 300 + ".csv"]
    assert api.send_files(dict.fromkeys(names, CSV)).status_code == 202
    assert api.post("/reports", params={"name": "../e.csv"}, content=CSV).status_code == 202
    saved = [path.relative_to(scratch).parts for path in scratch.rglob("*.csv")]
    assert [parts[2] for parts in saved] == ["upload"] * 6


def test_a_bad_upload_is_refused_and_leaves_nothing(api, scratch):
    for length, body in [("x", b"[]"), ("2", b"[]"), ("9", b"[]"), ("2", b"{}")]:
        assert api.post("/reports", params={"list": length}, content=body).status_code == 400
    short = b'[{"path": "a", "size": 9}]'
    assert "add up" in api.post("/reports", params={"list": len(short)}, content=short).text
    assert "two files are named" in api.send_files({"a:b": CSV, "a_b": CSV}).text
    assert (api.ask(LIST), uploads_in(scratch)) == ([], [])


def test_an_upload_that_breaks_off_is_listed_and_not_kept(api, scratch):
    with socket.create_connection((api.base_url.host, api.base_url.port)) as connection:
        head = (
            "POST /reports?name=cut.csv HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: 999\r\n\r\n"
        )
        connection.sendall(head.encode() + CSV)
        wait_until(lambda: uploads_in(scratch))
    wait_until(lambda: api.ask(LIST))
    assert api.ask(LIST) == [{"name": "cut.csv", "stage": "CANCELLED", "canRemake": False}]
    assert not uploads_in(scratch)


def test_only_four_reports_wait_at_a_time(api, gate):
    gate.clear()
    assert [api.send_files({"t.csv": b""}).status_code for _ in range(5)] == [202] * 4 + [429]
