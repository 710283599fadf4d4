"""A data folder of invented accounts and pictures, laid out as the real one is."""

import gzip
import json
import tarfile
import zipfile
from random import Random

import numpy as np
from support import invented_picture, saved

NAMES = {"brand": ["Acme", "Globex"], "female": ["Maria", "Susan"], "male": ["John", "Peter"]}
WORDS = {
    "brand": ["quartz", "basalt", "granite", "🏭"],
    "female": ["heron", "egret", "ibis", "🦩"],
    "male": ["otter", "stoat", "marten", "🦦"],
    "bot": ["beep", "boop", "whirr", "🤖"],
}
FILLER = ["the", "and", "today", "near", "here", "was"]


def sentence(label, random):
    return " ".join(random.choices(WORDS[label] + FILLER, k=8))


def account(label, number, posts, random):
    name = random.choice(NAMES.get(label, ["Feed"]))
    return {
        "id": f"{label}{number}-{random.randrange(10**9)}",
        "label": label,
        "name": name,
        "screen_name": f"{name}{number}",
        "description": sentence(label, random),
        "followers": random.randrange(1000),
        "following": random.randrange(1000),
        "posts": [
            {"text": "RT @a: " * (n % 5 == 4) + sentence(label, random)} for n in range(posts)
        ],
    }


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))


def write_bot_set(path, random):
    labels = {number: ["bot", "human"][number % 2] for number in range(1, 200)}
    users = [
        {
            "id": number,
            "screen_name": f"user{number}",
            "created_at": "Mon Jan 01 00:00:00 +0000 2018",
            "followers_count": random.randrange(1000),
            "friends_count": random.randrange(1000) + 5000 * (label == "bot"),
        }
        for number, label in labels.items()
    ]
    records = [{"created_at": "Tue Jan 01 00:00:00 +0000 2019", "user": user} for user in users]
    path.parent.mkdir()
    path.with_name("a.json").write_text(json.dumps(records))
    path.with_name("a.tsv").write_text("".join(f"{n}\t{label}\n" for n, label in labels.items()))
    with tarfile.open(path, "w:gz") as archive:
        for name in ("a.json", "a.tsv"):
            archive.add(path.with_name(name), name)


def write_data(root):
    random = Random(0)

    def accounts(labels, each, posts):
        return [account(label, n, posts, random) for label in labels for n in range(each)]

    write_lines(root / "role/crowdflower.jsonl.gz", accounts(NAMES, 80, 1))
    write_lines(root / "role/liu-ruths.jsonl.gz", accounts(["female", "male"], 15, 0))
    people = [person | {"label": "person"} for person in accounts(["female", "male"], 10, 0)]
    write_lines(root / "role/humanizr.jsonl.gz", people + accounts(["brand"], 10, 0))
    write_lines(root / "role/congress.jsonl.gz", accounts(NAMES, 4, 12))
    for name in ("en-train", "en-dev", "es-train", "es-dev"):
        authors = accounts(["bot", "female", "male"], 10, 20)
        only_posts = [{key: each[key] for key in ("id", "label", "posts")} for each in authors]
        write_lines(root / f"pan19/{name}.jsonl.gz", only_posts)

    write_bot_set(root / "bots/invented.tar.gz", random)
    (root / "images").mkdir()
    for source, folders in {
        "faces": ["train/female", "train/male"],
        "portraits": ["female", "male"],
        "logos": ["brand"],
        "other": ["things"],
    }.items():
        with zipfile.ZipFile(root / "images" / f"{source}.zip", "w") as archive:
            for folder in folders:
                for number in range(40):
                    archive.writestr(f"{folder}/{number}.png", saved(invented_picture(random)))
    return root


def token_table():
    words = [word for own in WORDS.values() for word in own if word.isalpha()] + FILLER
    return words, np.random.default_rng(0).normal(size=(len(words), 8)).astype(np.float32)
