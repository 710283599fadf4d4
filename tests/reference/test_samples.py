"""Real samples of each format, against counts made here without any of the readers' code."""

import gzip
import json
import re
from collections import Counter
from contextlib import suppress

import pytest
from support import read


def values(path):
    text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()
    with suppress(ValueError):
        whole = json.loads(text)
        return whole if isinstance(whole, list) else [whole]
    found = []
    for line in text.split("\n"):
        with suppress(ValueError):
            found.append(json.loads(line))
    return found


# Each of these gives (author, post) pairs. A post of None is a user record.
def v1(record):
    if "user" not in record:
        return [(record["id_str"], None)]
    tweets = filter(None, [record, record.get("retweeted_status")])
    return [(tweet["user"]["id_str"], tweet["id_str"]) for tweet in tweets]


def v2(page):
    data = page.get("data", page)
    included = {tweet["id"]: tweet for tweet in page.get("includes", {}).get("tweets", [])}
    for item in data if isinstance(data, list) else [data]:
        yield (item["author_id"], item["id"]) if "text" in item else (item["id"], None)
        for link in item.get("referenced_tweets", []):
            if link["type"] == "retweeted" and "text" in (first := included.get(link["id"], link)):
                yield first["author_id"], first["id"]


def zeeschuimer(record):
    if "user" in record["data"]:
        return [(record["data"]["user"]["result"]["rest_id"], None)]
    return [(record["data"]["legacy"]["user_id_str"], record["item_id"])]


def snscrape(record):
    tweets = filter(None, [record, record["retweetedTweet"]])
    return [(str(tweet["user"]["id"]), tweet["id"]) for tweet in tweets]


def mastodon(record):
    if "acct" in record:
        return [(record["id"], None)]
    return [
        (each["account"]["id"], each["id"]) for each in filter(None, [record, record["reblog"]])
    ]


def bluesky(record):
    for profile in record.get("profiles", [record] if "handle" in record else []):
        yield profile["did"], None
    for item in record.get("feed", []):
        yield item["post"]["author"]["did"], item["post"]["uri"]
        if "reason" in item:
            yield item["reason"]["by"]["did"], "repost of " + item["post"]["uri"]
    commit = record.get("commit", {})
    if "record" in commit and commit["collection"] in (
        "app.bsky.feed.post",
        "app.bsky.feed.repost",
    ):
        yield record["did"], commit["rkey"]


COUNTERS = {
    "formats/twitter-v1": v1,
    "formats/twitter-v2": v2,
    "formats/zeeschuimer": zeeschuimer,
    "formats/snscrape": snscrape,
    "formats/mastodon": mastodon,
    "formats/bluesky": bluesky,
    "dumps": v1,
}


def posts_by_account(path):
    records, _ = read(path)
    counts = {record.account.id: len(record.account.posts) for record in records}
    assert len(counts) == len(records)
    return counts


@pytest.mark.parametrize("folder", COUNTERS)
def test_json_samples(data, folder):
    paths = sorted((data / folder).iterdir())
    assert paths
    for path in paths:
        pairs = {pair for record in values(path) for pair in COUNTERS[folder](record)}
        posts = Counter(author for author, post in pairs if post)
        assert posts_by_account(path) == {author: posts[author] for author, _ in pairs}, path


def test_pheme(data):
    assert len(posts_by_account(data / "dumps/pheme.jsonl.gz")) == 12_107


def test_pan(data):
    files = (data / "formats/pan").glob("*.xml")
    expected = {path.stem: path.read_text().count("<document>") for path in files}
    assert posts_by_account(data / "formats/pan") == expected


def test_the_archive(data):
    folder = data / "formats/x-archive"
    owner = re.search(r'"accountId" : "(\d+)"', (folder / "data/account.js").read_text())[1]
    posts = (folder / "data/tweet.js").read_text().count('"full_text"')
    assert posts_by_account(folder) == {owner: posts}
