"""A keyword sample that was fetched long after it was posted, drawn from whole cascades.

Brands write most of what is reshared, and people do the resharing. The sample keeps the posts of a
few short windows, each with its original, and every count is the final one.
"""

from collections import Counter
from random import Random
from typing import NamedTuple

from invent_dump import KINDS, START, invent_user, twitter_time

DAY, DAYS, WINDOW = 86_400, 10, 1500
CLASSES = {"woman": "female", "man": "male", "brand": "brand"}


class Sample(NamedTuple):
    tweets: list
    classes: dict  # By account id.
    reshares: Counter  # That each account's posts had in all, by its id.

    @property
    def authors(self):
        return {tweet["user"]["id_str"] for tweet in self.tweets}


def keyword_sample(seed=0, accounts=6000, posts=3000):
    random, users, classes = Random(seed), [], {}
    while len(users) < accounts:
        user, texts = invent_user(10**8 + len(users), random)
        (kind,) = (kind for kind, (*_, own) in KINDS.items() if own is texts)
        if kind in CLASSES:
            users.append((user, texts))
            classes[user["id_str"]] = CLASSES[kind]
    brands = [each for each in users if classes[each[0]["id_str"]] == "brand"]
    people = [each for each in users if classes[each[0]["id_str"]] != "brand"]
    tweets, reshares = [], Counter()
    for number in range(posts):
        user, texts = random.choice(brands if random.random() < 0.6 else people)
        size = min(int(random.paretovariate(0.8) * 3) - 3, 3000)
        time = START + random.uniform(0, DAYS * DAY)
        text = f"{random.choice(texts)} #{random.choice(['marsh', 'marshfair', 'reeds'])}"
        original = {"id_str": f"p{number}", "created_at": twitter_time(time), "text": text}
        original |= {"retweet_count": size, "user": user}
        reshares[user["id_str"]] += size
        if is_collected(time):
            tweets.append(original)
        for reshare in range(size):
            if is_collected(later := time + random.lognormvariate(9, 1.5)):
                own = {"id_str": f"p{number}r{reshare}", "created_at": twitter_time(later)}
                own |= {"user": random.choice(people)[0], "retweet_count": 0}
                tweets.append(own | {"text": f"RT {text}", "retweeted_status": original})
    return Sample(tweets, classes, reshares)


def is_collected(time):
    return time < START + DAYS * DAY and (time - START) % (DAY / 2) < WINDOW
