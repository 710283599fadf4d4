"""Invented Jetstream events, and what `classify` and `stream` each make of a feed."""

import json
from random import Random

import pytest
from support import NAMES, TEXT

import fieldmark
from fieldmark.readers.formats.bluesky import POST, PROFILE, REPOST
from fieldmark_client import to_dict

START_US = 1_725_911_162_000_000


def did(author):
    return f"did:plc:{author:024}"


def commit(number, author, collection, key, record=None, operation=None):
    fields = {
        "rev": "3l3qo2vutsw2b",
        "operation": operation or ("create" if record else "delete"),
        "collection": collection,
        "rkey": str(key),
    }
    if record:
        fields |= {"record": {"$type": collection, **record}, "cid": "bafyrei" + "a" * 52}
    return event(number, author, "commit", fields)


def event(number, author, kind, fields):
    return {"did": did(author), "time_us": START_US + 1000 * number, "kind": kind, kind: fields}


def post(number, author, text="Rye is back at the bakery today"):
    return commit(number, author, POST, number, {"text": text, "langs": ["en"]})


def repost(number, author, original):
    uri = f"at://{original['did']}/{POST}/{original['commit']['rkey']}"
    return commit(number, author, REPOST, number, {"subject": {"uri": uri}})


def deletion(number, original):
    gone = {k: v for k, v in original["commit"].items() if k not in ("record", "cid")}
    return original | {
        "time_us": START_US + 1000 * number,
        "commit": gone | {"operation": "delete"},
    }


def account_deletion(number, author):
    fields = {"active": False, "did": did(author), "status": "deleted"}
    return event(number, author, "account", fields)


def sentence(random):
    return " ".join(random.choices(TEXT.split(), k=random.randint(3, 25)))


def posts_feed(count, authors, seed=0):
    """Each event has exactly one result."""
    random = Random(seed)
    return [post(n, random.randrange(authors), sentence(random)) for n in range(1, count + 1)]


def mixed_feed(count, authors, seed=0):
    """Every kind of event that changes an account."""
    random = Random(seed)
    events, posts, reposts = [], [], []
    for number in range(1, count + 1):
        author, draw = random.randrange(authors), random.random()
        if draw < 0.5 or not posts:
            posts.append(found := post(number, author, sentence(random)))
        elif draw < 0.75:
            reposts.append(found := repost(number, author, random.choice(posts)))
        elif draw < 0.85:
            found = deletion(number, random.choice(random.choice([posts, reposts or posts])))
        elif draw < 0.88:
            first = random.choice(posts)
            record = {"text": sentence(random)}
            edit = commit(number, 0, POST, first["commit"]["rkey"], record, "update")
            found = edit | {"did": first["did"]}
        elif draw < 0.95:
            record = {"displayName": random.choice(NAMES), "description": sentence(random)}
            found = commit(number, author, PROFILE, "self", record, "update")
        elif draw < 0.99:
            handle = f"{random.choice(['kate', 'news', 'john'])}{number}.example.org"
            found = event(number, author, "identity", {"did": did(author), "handle": handle})
        else:
            found = account_deletion(number, author)
        events.append(found)
    return events


def as_lines(events):
    return "".join(json.dumps(each) + "\n" for each in events)


def classified(source, **options):
    return {result.id: to_dict(result) for result in fieldmark.classify(source, **options)}


def check_last_answers(rows, expected):
    """`stream` also withdraws its answers for authors that `classify` leaves out."""
    last = {row["id"]: row for row in rows}
    assert expected and expected.keys() <= last.keys()
    for author, row in last.items():
        if author not in expected:
            assert row["posts"] == 0
            assert not any(each["label"] for each in row["predictions"].values())
            continue
        assert row["predictions"].keys() == expected[author]["predictions"].keys()
        for name, wanted in expected[author]["predictions"].items():
            found = row["predictions"][name]
            assert found["label"] == wanted["label"]
            assert found["probabilities"] == pytest.approx(wanted["probabilities"], abs=1e-5)
