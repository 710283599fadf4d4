"""What a column is depends on its values as well as its name."""

import gzip
import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from struct import pack

import pandas
import pyarrow
import pytest
from pyarrow import feather, parquet
from support import accounts_in, read, written

import fieldmark
from fieldmark.errors import FieldmarkError

EIGHT = 1623744300  # 2021-06-15 08:05 UTC


@pytest.fixture
def table(tmp_path):
    def write(content, name="t.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return write


def texts(accounts):
    return {
        each.screen_name or each.name or each.id: [p.text for p in each.posts] for each in accounts
    }


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([r"b'caf\xc3\xa9\n'", 'b"it\'s"'], ["café\n", "it's"]),
        ([r"yes\no", "plain"], [r"yes\no", "plain"]),
        ([r"in C:\new\notes", r"a\nb", r"c\nd"], [r"in C:\new\notes", "a\nb", "c\nd"]),
        (["<p>a</p>", "<p>b</p>", "x<y and z>w"], ["a", "b", "x<y and z>w"]),
        (["b'one'", "plain"], ["b'one'", "plain"]),
        ([r"one\n#two", "three"], ["one\n#two", "three"]),
        ([r"one\n#two", "three\nfour"], [r"one\n#two", "three\nfour"]),
        ([r"C:\new", r"type \n or '\n'"], [r"C:\new", r"type \n or '\n'"]),
        (
            ["bee <U+0001F41D><U+2026>", "<ed><U+00A0><U+00BD><ed><U+00B0><U+009D>"],
            ["bee 🐝…", "🐝"],
        ),
        (["<U+0001F41D> is 🐝", "x"], ["<U+0001F41D> is 🐝", "x"]),
        ([r"caf\u00e9 \ud83d\udc1d", r"\xf0\x9f\x90\x9d"], ["café 🐝", "🐝"]),
        (["<p>a &amp; b</p>", "<p>c<br>d</p>"], ["a & b", "c\nd"]),
        (['"one\\ntwo"', '"three"'], ["one\ntwo", "three"]),
        (['"Quoted"', "not"], ['"Quoted"', "not"]),
        (["'@bob hi", "'tis so"], ["@bob hi", "'tis so"]),
        (['{"text": "a"}', "b"], ['{"text": "a"}', "b"]),
        (['{"a": 1}', "['a', 'b']"], ['{"a": 1}', "['a', 'b']"]),
    ],
)
def test_an_escape_is_undone_only_where_the_column_has_it(table, cells, expected):
    rows = "".join('ann,"{}"\n'.format(cell.replace('"', '""')) for cell in cells)
    assert texts(accounts_in(table(f"user,text\n{rows}"))) == {"ann": expected}


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("date", "2021-06-15 13:35:00 IST+0530"),
        ("date", "2021-06-15 16:05:00 +0800 CST"),
        ("date", "Tue Jun 15 2021 13:35:00 GMT+0530 (India Standard Time)"),
        ("date", '"Jun 15, 2021 · 8:05 AM UTC"'),
        ("date", f"{EIGHT}000L"),
        ("date,time", "2021-06-15,08:05:00"),
        ("date,time,timezone", "2021-06-15,16:05:00,+0800"),
        ("date,time,timezone", "2021-06-15,10:05:00,CEST"),
        ("created_at,timezone", "2021-06-15T08:05:00Z,+0800"),
        ("created_at,timezone", f"{EIGHT}000,+0800"),
        ("created_at,user_timezone,utc_offset", "2021-06-15 08:05:00,Quito,-3600"),
        ("local_time,date_utc", "2021-06-15 10:05:00,2021-06-15 08:05:00"),
        ("date,timezone", "2021-06-15 04:05,America/New_York"),
        ("date,time", "2021-06-15 00:00:00,08:05"),
        ("date", "202106150805"),
        ("date", "2021-06-15 08.05"),
        ("date,epoch", f"2021-06-15,{EIGHT}.0"),
        ("tweetcreatedts,extractedts", "2021-06-15 08:05:00,2022-01-01 00:00:00"),
        ("created_at,timestamp", f"NA,{EIGHT}"),
    ],
)
def test_a_posts_time(table, columns, cells):
    (account,) = accounts_in(table(f"user,text,{columns}\nann,Hi,{cells}"))
    assert account.posts[0].created_at.seconds == EIGHT


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        *(("retweeted_status_id", none, "") for none in ("0", "0.0", "NA", "-1", "\\N", "False")),
        ("retweeted_status_id", "77.0", "77"),
        ("retweeted_status_id", "1.4E+18", "unknown"),
        ("retweeted_status", "True", "unknown"),
        ("retweeted_status.id,retweeted_status.id_str", "1.4e+18,77", "77"),
        ("retweet_of", "https://x.com/bob/status/77", "77"),
        ("retweetedTweet,retweetedTweetID", "True,77", "77"),
        ("retweetedTweet,retweetedTweetID", "False,", ""),
        ("repost_from", "77", "77"),
        ("tweet_retweeted_status", "\"{'id': 77, 'text': 'Hi'}\"", "77"),
        ("referenced_posts", "\"[{'type': 'retweeted', 'id': '77'}]\"", "77"),
        ("retweeted", "True", ""),
        ("retweet", "12", ""),
        ("retweet", "1", "unknown"),
        ("retweeted_user", "bob", "unknown"),
        ("id,retweet_id", "77,77", ""),
        ("tweet_type,retweet_or_quote_id", "retweet,77", "77"),
        ("tweet_type,retweet_or_quote_id", "quote,77", ""),
        ("post_type,retweet", "QUOTE_TWEET,1", ""),
        ("sourcetweet_type,sourcetweet_id", "retweeted,77", "77"),
        ("sourcetweet_type,sourcetweet_id", "quoted,77", ""),
        ("referenced_tweets", "\"[{'type': 'retweeted', 'id': '77'}]\"", "77"),
        ("referenced_tweets", "\"[{'type': 'replied_to', 'id': '77'}]\"", ""),
    ],
)
def test_what_marks_a_reshare(table, columns, cells, expected):
    (record,), _ = read(table(f"user,text,{columns}\nann,Hi,{cells}"))
    assert (record.account.posts[0].reshare_of, record.account.posts[0].text) == (expected, "Hi")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("user,text\n71002003,a\n71002003,b", [("71002003", "", "", 2)]),
        ("user,text\nhttps://x.com/Ann,a\n@ann,b", [("ann", "ann", "", 2)]),
        ("url,text\nhttps://x.com/ann/status/5,a", [("ann", "ann", "", 1)]),
        ("url,text\nhttps://example.org/ann,a", [("1", "", "", 1)]),
        (
            "name,url\nAnn,https://x.com/news\nBob,https://x.com/news",
            [("1", "", "Ann", 0), ("2", "", "Bob", 0)],
        ),
        (
            "text,url\na,https://x.com/news/status/5\nb,https://x.com/news/status/5",
            [("1", "", "", 1), ("2", "", "", 1)],
        ),
        (
            "user_name,user_created,text\n山田,2010-01-01,a\n山田,2015-01-01,b",
            [(f"山田 ({year}-01-01 00:00:00)", "", "山田", 1) for year in (2010, 2015)],
        ),
        (
            "user,instance,text\nann,a.example,a\nann,b.example,b",
            [(f"ann@{host}.example",) * 2 + ("", 1) for host in "ab"],
        ),
        ("author,body\n[deleted],one\n[deleted],two", [("1", "", "", 1), ("2", "", "", 1)]),
        ('"user","text"\n"1","ann","a"\n"2","ann","b"', [("ann", "ann", "", 2)]),
        ('user\ttext\nann\t"Open\nann\t"Hi" she said\nann\t"Two\nlines"', [("ann", "ann", "", 3)]),
        (
            '{"id": "a", "screen_name": "ann", "description": "Baker", "text": "Hi"}',
            [("a", "ann", "", 1)],
        ),
        (
            '{"users": [{"id": 7, "screen_name": "ann"}], "data": [{"user_id": 7, "text": "A"}]}',
            [("7", "ann", "", 1)],
        ),
        (
            '{"user": {"id_str": "7", "screen_name": "ann"}, "timeline": [{"text": "Hi"}]}',
            [("7", "ann", "", 1)],
        ),
        ("user,text\nNA,a\nNA,b", [("1", "", "", 1), ("2", "", "", 1)]),
        ("name,text\nAnn,a\nAnn,b", [("1", "", "", 1), ("2", "", "", 1)]),
        ("author,text\nAnn Quill,a\nAnn Quill,b", [("Ann Quill", "", "Ann Quill", 2)]),
        ("username,user_name,text\nann,Ann,a", [("ann", "ann", "Ann", 1)]),
        ("id,handle,text\n7,ann,a\n7,ann,b", [("7", "ann", "", 2)]),
        ("id,handle,text\n1,ann,a\n2,ann,b\n1,ann,c", [("ann", "ann", "", 3)]),
        ("uid,handle,text\n1,ann,a\n2,ann,b", [("ann", "ann", "", 2)]),
        ("did,text\ndid:plc:ann,a\ndid:plc:ann,b", [("did:plc:ann", "", "", 2)]),
        ("handle,tweets\nann,Rye is back", [("ann", "ann", "", 1)]),
        ("handle,tweets\nann,1 204", [("ann", "ann", "", 0)]),
        ("handle,bio,message\nann,Baker,Ask her first", [("ann", "ann", "", 0)]),
        (
            f"userid,user_screen_name,user_display_name,text\n{'f' * 40},{'f' * 40},{'f' * 40},a",
            [("f" * 40, "", "", 1)],
        ),
    ],
)
def test_who_wrote_a_row(table, content, expected):
    accounts = [record.account for record in read(table(content))[0]]
    assert [
        (each.id, each.screen_name, each.name, len(each.posts)) for each in accounts
    ] == expected


def test_a_damaged_dict_is_no_handle(table):
    records, (message, _) = read(
        table("user,text\n\"{'id': 7, 'screen_na\",a\n{'screen_name': 'bob'},b")
    )
    assert [record.account.screen_name for record in records] == ["", "bob"]
    assert "is not a handle" in message


def test_a_dict_as_pandas_prints_it(table):
    joined = "datetime.datetime(2021, 6, 15, 8, 5, tzinfo=datetime.timezone.utc)"
    user = f"{{'username': 'ann', 'created': {joined}, 'bio': nan, 'followers': np.int64(7)}}"
    (account,) = accounts_in(table(f'user,text\n"{user}",Hi'))
    assert (account.screen_name, account.created_at.seconds, account.followers) == ("ann", EIGHT, 7)


def test_a_cell_is_never_run(table, tmp_path):
    read(table(f"user,text\n\"{{'name': open('{tmp_path}/made', 'w')}}\",Hi"))
    assert not (tmp_path / "made").exists()


def test_a_bad_value_in_a_networks_record_costs_only_itself(tmp_path):
    user = {"id_str": "7", "screen_name": "ann", "followers_count": "lots", "friends_count": 5}
    (record,), (message,) = read(written(tmp_path / "a", {"user": user, "text": "Hi"}))
    assert (record.account.HasField("followers"), record.account.following) == (False, 5)
    assert "'lots' is not a count" in message


@pytest.mark.parametrize(
    "record",
    [
        {"user": {"screen_name": "ann", "followers": 7}, "content": "Hi", "date": EIGHT},
        {"user": {"username": "ann", "followers": 7}, "text": "Hi", "timestamp": EIGHT},
        {"acct": "ann", "followers": 7, "text": "Hi", "date": EIGHT},
        {"id_str": "5", "screen_name": "ann", "followers_count": 7, "tweet": "Hi", "date": EIGHT},
        {
            "author": {"did": "did:a", "handle": "ann", "followers_count": 7},
            "record": {"text": "Hi", "created_at": EIGHT},
        },
        {"screen_name": "ann", "followers": 7, "text": "Hi", "created_at": EIGHT},
    ],
)
def test_a_record_that_only_resembles_a_format_loses_nothing(tmp_path, record):
    (account,) = accounts_in(written(tmp_path / "a", record))
    (post,) = account.posts
    assert (account.screen_name, account.followers, post.text, post.created_at.seconds) == (
        "ann",
        7,
        "Hi",
        EIGHT,
    )


def test_rows_on_one_line_stay_apart(table):
    rows = [{"bio": "Baker"}, {"bio": "Runner"}]
    assert [each.id for each in accounts_in(table(json.dumps(rows), "a.json"))] == ["1", "2"]


@pytest.mark.parametrize("as_folder", [False, True])
@pytest.mark.parametrize(
    ("users", "posts"),
    [
        ("id,name\n1,Ann\n2,Bob", "user_id,text\n2,b\n1,a"),
        ("id,name\nu1,Ann\nu2,Bob", "author_id,text\n2,b\n1,a"),
        ("id,handle,name\n71002003,ann,Ann\n71002004,bob,Bob", "user,text\n@BOB,b\nann,a"),
        ("handle,name\nann,Ann\nbob,Bob", "user_id,handle,text\n71002004,bob,b\n71002003,ann,a"),
        ('{"id": "1", "name": "Ann"}\n{"id": "2", "name": "Bob"}', "user_id,text\n2,b\n1,a"),
        (
            '{"screen_name": "ann", "name": "Ann"}\n{"screen_name": "bob", "name": "Bob"}',
            "user,text\nbob,b\nann,a",
        ),
    ],
)
def test_users_and_posts_in_two_files_are_joined(table, tmp_path, users, posts, as_folder):
    paths = table(users, "a"), table(posts, "b")
    accounts = accounts_in(*[tmp_path] if as_folder else paths)
    assert {each.name: [post.text for post in each.posts] for each in accounts} == {
        "Ann": ["a"],
        "Bob": ["b"],
    }


def test_posts_join_no_profile_that_may_be_another_persons(table, tmp_path):
    table("id,name\n1,Ann", "a"), table("id,name\n1,Bob", "b"), table("name\nCat\nDan", "c")
    table("user_id,text\n1,one\n2,two", "d")
    records, (message,) = read(tmp_path)
    assert texts(record.account for record in records) == {
        **{name: [] for name in ("Ann", "Bob", "Cat", "Dan")},
        **{"1": ["one"], "2": ["two"]},
    }
    assert "several profiles are 1" in message


def test_a_column_may_stand_twice_only_with_the_same_cells(table):
    assert texts(accounts_in(table("user,text,user\nann,Hi,ann"))) == {"ann": ["Hi"]}
    with pytest.raises(FieldmarkError, match='two columns named "user"'):
        read(table("user,text,user\nann,Hi,bob"))


def test_a_full_row_above_the_header_is_counted(table):
    _, (message,) = read(table("bob,Hello\nuser,text\nann,Hi"))
    assert message.endswith("t.csv:1: it is above the header, on line 2")


@pytest.mark.parametrize("gap", [{"text": None}, {}])
def test_a_post_without_its_text_is_not_an_account(tmp_path, gap):
    post = {"id": "5", "user_id": "7", "screen_name": "ann", "created_at": EIGHT}
    (account,) = accounts_in(
        written(tmp_path / "a", post | {"text": "Hi"}, post | {"id": "6"} | gap)
    )
    assert (account.id, len(account.posts), account.HasField("created_at")) == ("7", 1, False)


def test_a_file_that_is_cut_off_within_its_sample_gives_what_it_holds(tmp_path):
    rows = "user,text\n" + "".join(f"user{number},Hi\n" for number in range(3000))
    (tmp_path / "a").write_bytes(gzip.compress(rows.encode(), compresslevel=0)[:-100])
    records, (message,) = read(tmp_path / "a")
    assert (len(records) > 2000, "the rest of" in message) == (True, True)


def test_an_original_without_an_id_is_not_counted_beside_itself(table):
    content = "user,text,retweet_user,retweet_text\nann,Hi,,\nbob,RT,ann,Hi\ncat,RT,ann,Hi"
    assert texts(accounts_in(table(content))) == {"ann": ["Hi"], "bob": ["Hi"], "cat": ["Hi"]}


def test_a_databases_other_tables_are_not_accounts(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a")) as database:
        database.executescript(
            "CREATE TABLE users AS SELECT 1 id, 'Ann' name;"
            "CREATE TABLE tweets AS SELECT 1 user_id, 'Hi' text;"
            "CREATE TABLE towns AS SELECT 1 id, 'Paris' name;"
            "CREATE TABLE runs AS SELECT 1 id, 'Started at six' message;"
            "CREATE TABLE mentions AS SELECT 'cat' screen_name;"
        )
    records, (message,) = read(tmp_path / "a")
    assert texts(record.account for record in records) == {"Ann": ["Hi"]}
    assert message.endswith("no accounts or posts: towns, runs, mentions")
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_an_author_in_a_partitions_name_or_a_frames_index(tmp_path):
    frame = pandas.DataFrame({"username": ["ann", "bob", "ann"], "text": ["a", "b", "c"]})
    frame.to_parquet(tmp_path, partition_cols=["username"])
    assert texts(accounts_in(tmp_path)) == {"ann": ["a", "c"], "bob": ["b"]}
    assert list(fieldmark.classify_frame(frame.set_index("username")).id) == ["ann", "bob", "ann"]


ANN = {"screen_name": "ann", "name": "Ann"}


def fields_of(account):
    return {field.name: value for field, value in account.ListFields() if field.name != "id"}


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("post", "Minister of Health"),
        ("body", "Senate"),
        ("message", "Ask her first"),
        ("timestamp", "2024-05-01 10:00"),
        ("followed", "1"),
        ("source.name", "Crawler"),
        ("doc.description", "A list"),
    ],
)
def test_a_users_own_column_is_not_an_accounts_field(table, column, cell):
    (account,) = accounts_in(table(f"screen_name,name,{column}\nann,Ann,{cell}"))
    assert fields_of(account) == ANN


@pytest.mark.parametrize(
    "content",
    [
        "screen_name,name,message,date\nann,Ann,Rye,2021-06-15",
        "screen_name,name,bio,body\nann,Ann,Baker,Rye\nann,Ann,Baker,Spelt",
        "screen_name,name,post\nann,Ann,Rye\nbob,Bob,Off for a #run\ncat,Cat,雨です。",
    ],
)
def test_a_vague_column_beside_a_profile_holds_posts_if_the_rows_show_it(table, content):
    assert texts(accounts_in(table(content)))["ann"][0] == "Rye"


@pytest.mark.parametrize("handle", ["screen_name", "username"])
@pytest.mark.parametrize(
    "extra",
    [
        {"source": {"id": "77", "name": "Crawler", "description": "Nightly"}},
        {"user": {"id": "9", "username": "annotator", "followers": 3}},
        {"doc": {"description": "A list"}, "value": {"id": "4"}},
        {"profile": {"name": "Default"}},
    ],
)
def test_a_nested_object_does_not_overrule_the_top_level(tmp_path, handle, extra):
    (account,) = accounts_in(written(tmp_path / "a", {handle: "ann", "name": "Ann"} | extra))
    assert (account.id in ("", "ann"), fields_of(account)) == (True, ANN)


def test_a_nested_post_leaves_the_account_its_id_and_join_date(tmp_path):
    record = {"id": "7", "username": "ann", "bio": "Baker", "created_at": EIGHT}
    (account,) = accounts_in(written(tmp_path / "a", record | {"post": {"id": "5", "text": "Hi"}}))
    assert (account.id, account.created_at.seconds, account.posts[0].id) == ("7", EIGHT, "5")


def test_a_text_keeps_its_authors_name(table, tmp_path):
    (account,) = accounts_in(written(tmp_path / "a", {"id": "1", "name": "Ann Q", "text": "Hi"}))
    assert texts([account]) == {"Ann Q": ["Hi"]}
    rows = table("id,name,text\n1,Ann Q,a\n2,Ann Q,b")
    assert texts(fieldmark.read(rows, per="author")) == {"Ann Q": ["a", "b"]}


def test_a_tables_direct_messages_are_left_out(table):
    records, (message,) = read(table("acct,content,visibility\nann,Psst,direct\nann,Hi,public"))
    assert texts(record.account for record in records) == {"ann": ["Hi"]}
    assert "direct message" in message


def test_a_first_text_that_looks_like_a_header(table):
    lines = ["name, message", "is all", "that I ask", "of you", "name, date"]
    accounts = accounts_in(table("\n".join(lines), "a.txt"))
    assert [account.posts[0].text for account in accounts] == lines


def test_a_very_wide_table(table):
    names = ",".join(f"feature_{number}" for number in range(10_000))
    (account,) = accounts_in(table(f"{names},screen_name,name\n{'0,' * 10_000}ann,Ann"))
    assert fields_of(account) == ANN


@pytest.mark.parametrize("extra", [{}, {"tags": [["a"]]}])
def test_typed_cells_in_parquet(tmp_path, extra):
    columns = {
        "user_id": [Decimal("1404711102374809601.000")],
        "username": ["ann"],
        "followers": [Decimal("812.000")],
        "joined": pyarrow.array([2**60], pyarrow.timestamp("ms", "UTC")),
    }
    parquet.write_table(pyarrow.table(columns | extra), tmp_path / "a")
    (record,), (message,) = read(tmp_path / "a")
    assert (record.account.id, record.account.followers) == ("1404711102374809601", 812)
    assert '"joined" is left out' in message


def test_an_arrow_file_with_a_damaged_offset_is_refused(tmp_path):
    feather.write_feather(
        pyarrow.table({"username": ["ann", "bobby"]}), path := tmp_path / "a", "uncompressed"
    )
    path.write_bytes(path.read_bytes().replace(pack("<3i", 0, 3, 8), pack("<3i", 0, 2**30, 8)))
    with pytest.raises(FieldmarkError, match="the Arrow file is damaged"):
        read(path)


def test_labels_of_posts_that_were_gathered_say_what_to_do(table):
    posts = table("id,text,url\n1,a,https://x.com/ann/status/5")
    labels, said = table("id,label\n1,bot", "labels.csv"), []
    with pytest.raises(FieldmarkError):
        fieldmark.evaluate(posts, model="bot", labels=labels, warn=said.append)
    assert said[-1].endswith("add --per row")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("time", ["", "2021-06-15"])
def test_a_users_file_fills_what_the_posts_file_lacks(table, order, time):
    users = table("username,name,bio\nann,Ann,Baker", "a")
    posts = table(f"username,name,followers,text,date\nann,Ann,7,Hi,{time}", "b")
    (account,) = accounts_in(*[users, posts][::order])
    assert (account.description, account.followers, len(account.posts)) == ("Baker", 7, 1)


def test_a_table_of_profiles_joins_blueskys_records(table, tmp_path):
    did, post = f"did:plc:{'a' * 24}", {"text": "Hi"}
    commit = {"collection": "app.bsky.feed.post", "rkey": "1", "record": post}
    events = written(tmp_path / "a", {"did": did, "time_us": EIGHT * 10**6, "commit": commit})
    listed = {"uri": f"at://{did}/app.bsky.feed.post/2", "value": post}
    records = written(tmp_path / "b", {"records": [listed]})
    accounts = accounts_in(events, records, table(f"did,handle\n{did},ann.test"))
    assert texts(accounts) == {"ann.test": ["Hi", "Hi"]}


@pytest.mark.parametrize("top", [{"screen_name": "ann"}, {"name": "Wave 1"}])
def test_a_nested_profile_is_read_if_the_top_level_only_names_it(tmp_path, top):
    user = ANN | {"description": "Baker"}
    (account,) = accounts_in(written(tmp_path / "a", top | {"user": user}))
    assert fields_of(account) == user


@pytest.mark.parametrize(
    "content", ["screen_name\nann", "Export of May\n\nusername;bio\nann;Baker"]
)
def test_a_table_is_told_from_plain_texts(table, content):
    assert texts(accounts_in(table(content, "a.txt"))) == {"ann": []}


def test_plain_texts_with_even_cells_get_a_note(table):
    _, (message,) = read(table("7,ann,Hi\n8,bob,Hello", "a.txt"))
    assert "if it is a table, name its columns" in message


@pytest.mark.parametrize(
    "content",
    [
        "username,bio,pronouns\nann,Baker,they/them",
        '{"screen_name": "ann", "description": "Baker", "pronouns": "they/them"}',
        "acct,note,fields\nann,Baker,\"[{'name': 'Pronouns', 'value': 'they/them'}]\"",
        "content,account\nHi,\"{'acct': 'ann', 'note': 'Baker', "
        "'fields': [{'name': 'Pronouns', 'value': 'they/them'}]}\"",
    ],
)
def test_stated_pronouns_are_kept(table, content):
    (account,) = accounts_in(table(content))
    assert account.description == "Baker\nPronouns: they/them"


def test_posts_as_a_number_are_a_count(tmp_path):
    (account,) = accounts_in(written(tmp_path / "a", ANN | {"posts": 340}))
    assert fields_of(account) == ANN | {"post_count": 340}


def test_parquets_maps_and_short_floats(tmp_path):
    users = [[("screen_name", "ann")], [("screen_name", "bob")]]
    columns = {
        "user_id": pyarrow.array([123456789.0, 123456790.0], pyarrow.float32()),
        "user": pyarrow.array(users, pyarrow.map_(pyarrow.string(), pyarrow.string())),
        "text": ["a", "b"],
    }
    parquet.write_table(pyarrow.table(columns), tmp_path / "a")
    records, (message,) = read(tmp_path / "a")
    assert texts(record.account for record in records) == {"ann": ["a"], "bob": ["b"]}
    assert "rounded" in message


def test_a_header_alone_is_named_as_the_cause(table):
    with pytest.raises(FieldmarkError, match="it has a header but no rows"):
        read(table("username,bio\n"))
