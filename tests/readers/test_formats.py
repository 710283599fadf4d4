import bz2
import gzip
import io
import json
import lzma
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from invented_dumps import (
    ANN,
    BOB,
    EPOCH,
    STORIES,
    USERS,
    WHOLE,
    as_csv,
    as_workbook,
    check_story,
    profile,
    table_rows,
    v1,
    v1_user,
)
from support import accounts_in, read, written

import fieldmark
from fieldmark.common.errors import FieldmarkError
from fieldmark.readers.accounts import authors
from fieldmark.readers.records import json as objects
from fieldmark.readers.records import json_damage
from fieldmark.readers.sources import source as sources

LINES = "".join(json.dumps(tweet) + "\n" for tweet in v1()).encode()
LAYOUTS = {
    "array": json.dumps,
    "pretty array": lambda records: json.dumps(records, indent=2),
    "pretty objects": lambda records: "\n".join(json.dumps(each, indent=4) for each in records),
    "run together": lambda records: "".join(map(json.dumps, records)),
    "commas": lambda records: "[\n" + ",\r\n".join(map(json.dumps, records)) + ",\n]",
}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("spilled", [False, True], ids=["held", "spilled"])
@pytest.mark.parametrize("name", STORIES)
def test_every_network_tells_the_same_story(tmp_path, monkeypatch, name, spilled):
    if spilled:
        monkeypatch.setattr(authors, "MAX_BUFFERED_BYTES", 0)
    check_story(accounts_in(written(tmp_path / "dump", *STORIES[name], *STORIES[name])))


@pytest.mark.parametrize("name", USERS)
def test_user_records(tmp_path, name):
    (account,) = accounts_in(written(tmp_path / "users", USERS[name]))
    assert (profile(account), len(account.posts)) == (tuple(ANN.values()), 0)


@pytest.mark.parametrize("piece", [7, 2**20])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_of_json(tmp_path, monkeypatch, layout, piece):
    monkeypatch.setattr(sources, "PIECE_CHARACTERS", piece)
    monkeypatch.setattr(sources, "BLOCK_BYTES", piece)
    (tmp_path / "dump").write_text(LAYOUTS[layout](v1() * 40))
    check_story(accounts_in(tmp_path / "dump"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_bad_record_costs_only_itself_in_any_layout(tmp_path, layout):
    users = [v1_user(ANN | {"id": str(n), "bio": "}{ BAD" if n == 70 else "}"}) for n in range(200)]
    text = LAYOUTS[layout](users)
    before, _, after = text.partition("BAD")
    (tmp_path / "dump").write_text(before + after.replace("false", "False", 1))
    records, (message,) = read(tmp_path / "dump")
    assert [record.account.id for record in records] == [str(n) for n in range(200) if n != 70]
    line = before[: before.rindex("{", 0, before.rindex('"id"'))].count("\n") + 1
    assert f"dump:{line}: not JSON, but Python's" in message


def test_a_record_past_the_limit_costs_only_itself(tmp_path, monkeypatch):
    for module in (objects, json_damage):
        monkeypatch.setattr(module, "MAX_RECORD", 50_000)
    monkeypatch.setattr(sources, "PIECE_CHARACTERS", 1000)
    records, (message,) = read(written(tmp_path / "a", {"name": "x" * 400_000}, {"id": "2"}))
    assert ([record.place[-3:] for record in records], "longer than" in message) == (["a:2"], True)


def test_a_bad_tweet_in_a_page_costs_only_itself(tmp_path):
    page = {"statuses": [{"user": v1_user(ANN), "text": ["?"]}, *v1()]}
    records, (message,) = read(written(tmp_path / "page", page))
    check_story([record.account for record in records])
    assert "expected text" in message


def test_only_plain_names_make_an_account_a_row(tmp_path):
    own = {"id": "1", "name": "Ann", "account": "sales", "content": "none", "image": "a.jpg"}
    row = {"screen_name": "bob", "bio": "Runner", "followers_count": "1,204"}
    first, second = accounts_in(written(tmp_path / "a", own, row))
    assert (profile(first), len(first.posts)) == (("1", "", "Ann", "", 0), 0)
    assert profile(second) == ("bob", "bob", "", "Runner", 1204)


def test_half_an_emoji_does_not_cost_the_post(tmp_path):
    (account,) = accounts_in(written(tmp_path / "a", {"user": v1_user(ANN), "text": "Hi \ud83d"}))
    assert account.posts[0].text == "Hi ?"


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        sources.zstd.compress,
        lambda data: zipped({"in/a.txt": data, "README.txt": "Hi", "__MACOSX/._a": "\0"}),
        lambda data: gzip.compress(zipped({"a.gz": gzip.compress(data)})),
    ],
    ids=["gzip", "bz2", "xz", "zstd", "zip", "nested"],
)
def test_compression_is_told_by_content(tmp_path, pack):
    (tmp_path / "dump").write_bytes(pack(LINES))
    check_story(accounts_in(tmp_path / "dump"))


def test_authors_are_gathered_across_files_and_folders(tmp_path):
    (tmp_path / "day 2").mkdir()
    paths = [
        written(tmp_path / name, each) for name, each in zip(["a", "day 2/b"], v1(), strict=True)
    ]
    check_story(accounts_in(*paths))
    check_story(accounts_in(tmp_path, output=written(tmp_path / "results", {"id": "5"})))
    (tmp_path / "results").write_text("Collected in May")
    assert "results" in read(tmp_path)[1][0]


def test_an_inner_folder_without_data_costs_nothing(tmp_path, monkeypatch):
    for name in ("notes", "private"):
        (tmp_path / name).mkdir()
    (tmp_path / "notes" / "README").touch()
    written(tmp_path / "dump", *v1())
    iterdir = Path.iterdir

    def refusing(folder):  # Permissions do not stop root, as whom tests may run.
        if folder.name == "private":
            raise PermissionError("Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", refusing)
    reading = fieldmark.open_input(tmp_path, pytest.fail)
    check_story([record.account for record in reading.records()])
    (failure,) = reading.failures
    assert failure.endswith("private: Permission denied")


def test_jetstream_authors_have_only_their_posts(tmp_path):
    def event(did, collection, record):
        commit = {"collection": f"app.bsky.{collection}", "rkey": "k", "record": record}
        return {"did": did, "time_us": EPOCH[0] * 10**6, "kind": "commit", "commit": commit}

    uri = "at://did:a/app.bsky.feed.post/k"
    events = [
        event("did:b", "feed.repost", {"subject": {"uri": uri}}),
        event("did:c", "feed.like", {"subject": {"uri": uri}}),
        event("did:a", "actor.profile", {"displayName": "Ann"}),
        event("did:a", "feed.post", {"text": WHOLE, "createdAt": "2099-01-01T00:00:00Z"}),
    ]
    bob, ann = accounts_in(written(tmp_path / "events", *events))
    assert (bob.id, bob.posts[0].text, bob.posts[0].reshare_of) == ("did:b", WHOLE, uri)
    assert (ann.name, ann.posts[0].created_at.seconds) == ("Ann", EPOCH[0])
    with pytest.raises(FieldmarkError, match="no accounts"):
        read(written(tmp_path / "likes", events[1]))


def test_a_bare_id_does_not_replace_a_profile(tmp_path):
    later = {"created_at": "2020-01-01", "id": 1, "text": "Hi", "user": {"id": int(BOB["id"])}}
    bob, _ = accounts_in(written(tmp_path / "dump", *v1(), later))
    assert (bob.name, len(bob.posts)) == (BOB["name"], 3)


@pytest.mark.parametrize("as_zip", [False, True])
def test_an_archive(tmp_path, as_zip):
    parts = {
        "account": {"account": {"accountId": "7", "username": "ann", "accountDisplayName": "Ann"}},
        "profile": {"profile": {"description": {"bio": "Baker"}, "avatarMediaUrl": "x/me.jpg"}},
        "tweets": {"tweet": {"id_str": "1", "full_text": "One", "retweet_count": "3"}},
        "tweets-part1": {"tweet": {"id_str": "2", "full_text": "RT @bob: Two"}},
        "direct-messages": {"text": "Private"},
    }
    files = {
        f"data/{name}.js": f"window.YTD.{name[:6]}.part0 = {json.dumps([part], indent=2)}"
        for name, part in parts.items()
    } | {"data/profile_media/7-me.jpg": "picture", "Your archive.html": "<html>"}
    path = tmp_path / "archive"
    if as_zip:
        path.write_bytes(zipped(files))
    else:
        zipfile.ZipFile(io.BytesIO(zipped(files))).extractall(path)
        assert accounts_in(path / "data/tweets.js")[0].name == "Ann"
    (account,) = accounts_in(path)
    assert (account.id, account.description, account.avatar) == ("7", "Baker", b"picture")
    assert sorted(post.text for post in account.posts) == ["One", "RT @bob: Two"]


def test_avatars_match_by_id_or_handle(tmp_path):
    (tmp_path / f"{ANN['id']}.jpg").write_bytes(b"ann")
    (tmp_path / "BOB.PNG").write_bytes(b"bob")
    accounts = accounts_in(written(tmp_path / "dump", *v1()), avatars=tmp_path)
    assert [account.avatar for account in accounts] == [b"bob", b"ann"]


RECORDS = [*(record for story in STORIES.values() for record in story), *USERS.values()]
ODD_VALUES = [None, True, -1, 10**30, 1e308, float("nan"), "", "x", "\ud83d", "<![x", [], [1], {}]
ODD_VALUES += [{"id": []}, [[]], "0001-01-01T00:00:00+05:00", "9" * 5000, -1e12]


@settings(max_examples=1500)
@given(st.sampled_from(RECORDS), st.sampled_from(ODD_VALUES), st.randoms(use_true_random=True))
def test_a_wrong_value_never_ends_in_a_traceback(tmp_path_factory, record, value, random):
    record = parent = json.loads(json.dumps(record))
    while True:
        key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (parent[key] and isinstance(parent[key], dict | list)) or random.random() < 0.2:
            break
        parent = parent[key]
    parent[key] = value
    records, said = read(written(tmp_path_factory.getbasetemp() / "odd", record, {"id": "good"}))
    assert "good" in [each.account.id for each in records]
    assert not any("unreadable (" in each for each in said)


@settings(max_examples=600)
@given(st.randoms(use_true_random=True), st.binary(max_size=6))
def test_damaged_bytes_never_end_in_a_traceback(tmp_path_factory, random, noise):
    pack = random.choice([bytes] * 4 + [gzip.compress, bz2.compress, sources.zstd.compress])
    content = pack(random.choice(WHOLE_FILES))
    start = random.randrange(len(content))
    end = start + random.choice([0, 1, 30, len(content)])
    path = tmp_path_factory.getbasetemp() / random.choice(["a", "a.csv", "a.txt"])
    path.write_bytes(content[:start] + noise + content[end:])
    try:
        records, _ = read(path)
    except FieldmarkError as error:
        assert path.name in str(error)
    else:
        assert records


WHOLE_FILES = [
    LINES,
    *(layout(v1()).encode() for layout in LAYOUTS.values()),
    zipped({"a.jsonl": LINES, "b/c.xml": "<author><document>Hi</document></author>"}),
    b"<author><documents><document><![CDATA[Hi]]></document></documents></author>",
    as_csv(table_rows()).encode(),
    as_workbook(table_rows()),
]
