"""Print invented tweets to try things on: python examples/invent_dump.py > dump.jsonl"""

import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from random import Random
from typing import Any

START, HOURS = datetime(2024, 5, 3, 6, tzinfo=UTC).timestamp(), 36
SURNAMES = [
    "Quill",
    "Fernby",
    "Marsh",
    "Thistle",
    "Wren",
    "Alder",
    "Brook",
    "Heron",
    "Sedge",
    "Rowan",
    "Tarn",
    "Gorse",
]
HASHTAGS = ["#MarshFair"] * 4 + ["#SaveTheReeds"] * 2 + ["#DawnChorus", "#birding"]
# For each kind: its weight, names, bios and posts.
KINDS = {
    "woman": (
        38,
        ["Maria", "Chloe", "Priya", "Hannah", "Grace", "Sofia", "Emily", "Aisha"],
        ["Mum of two, tea and books", "she/her, nurse, walks a lot", "Sketching birds badly"],
        ["Took my daughter to see the herons 😍", "I am so happy we got up early for this"],
    ),
    "man": (
        36,
        ["Tom", "Daniel", "Omar", "James", "Peter", "Luis", "Sam", "Henry"],
        ["Dad, cyclist, bad golfer", "Engineer. Views my own", "Husband and twitcher"],
        ["Not bad for a Friday, mate", "I finally saw a bittern, took me ten years"],
    ),
    "brand": (
        18,
        ["Bakery", "Optics", "Trust", "Gazette", "Brewery", "Council"],
        ["Official account. Visit our shop or order online", "Local news and events from our team"],
        ["Join us this weekend! Tickets on sale now", "Our stall opens at 9. See you there"],
    ),
    "feed": (
        8,
        ["Alerts", "Deals", "Jobs", "Bot"],
        ["Automated updates every hour", ""],
        [
            "Hiring: Site Warden - Full Time https://example.org/j",
            "Price drop: Binoculars 8x42 https://example.org/d",
        ],
    ),
}


def twitter_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%a %b %d %H:%M:%S +0000 %Y}"


def invent_user(number: int, random: Random) -> tuple[dict[str, Any], list[str]]:
    (kind,) = random.choices(list(KINDS), [weight for weight, *_ in KINDS.values()])
    _, names, bios, posts = KINDS[kind]
    parts = [random.choice(names), random.choice(SURNAMES)]
    name = " ".join(parts if kind in ("woman", "man") else reversed(parts))
    user = {
        "id_str": str(number),
        "name": name,
        "screen_name": f"{name.replace(' ', random.choice(['', '_']))}{number}",
        "description": random.choice(bios),
        "followers_count": int(random.lognormvariate(7 if kind == "brand" else 5.3, 1.5)),
        "friends_count": int(random.lognormvariate(1 if kind == "feed" else 5.5, 1)),
        "statuses_count": int(random.lognormvariate(10 if kind == "feed" else 7.5, 1.3)),
        "favourites_count": int(random.lognormvariate(0 if kind == "feed" else 7, 1.5)),
        "created_at": twitter_time(START - random.uniform(30, 4000) * 86_400),
    }
    return user, posts


def invent_dump(accounts: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    random = Random(seed)
    people = [invent_user(number, random) for number in range(1, accounts + 1)]
    for number, (user, posts) in enumerate(people):
        time = START + 3600 * random.triangular(0, HOURS, 0.8 * HOURS)
        text = f"{random.choice(posts)} {random.choice(HASHTAGS)}"
        original = {
            "id_str": f"{number}0000",
            "created_at": twitter_time(time),
            "text": text,
            "user": user,
        }
        yield original
        reach = random.expovariate(6) * user["followers_count"] ** 0.5
        for reshare in range(1, min(int(reach * random.random() ** 3 * 3), 999)):
            if (later := time + random.lognormvariate(7.5, 1.5)) < START + 3600 * HOURS:
                own = {
                    "id_str": f"{number}{reshare:04}",
                    "created_at": twitter_time(later),
                    "text": f"RT {text}",
                }
                yield own | {"user": random.choice(people)[0], "retweeted_status": original}


if __name__ == "__main__":
    for tweet in invent_dump(int(sys.argv[1]) if sys.argv[1:] else 1500):
        print(json.dumps(tweet))
