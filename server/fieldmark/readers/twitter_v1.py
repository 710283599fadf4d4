"""Tweets and users of Twitter's API v1.1."""

from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from fieldmark_client import Account, Post

Json = Mapping[str, Any]

COUNTS = {
    "followers": "followers_count",
    "following": "friends_count",
    "post_count": "statuses_count",
    "like_count": "favourites_count",
    "listed_count": "listed_count",
}


def is_tweet(record: Json) -> bool:
    return isinstance(record.get("user"), Mapping)


def sightings_in(tweet: Json) -> list[Account]:
    """The author with this one post, then likewise the author of the original that it reshares."""
    original = tweet.get("retweeted_status")
    try:
        seen = date_of(tweet)
        sightings = [author_of(tweet, post_of(tweet, original), seen)]
        if original and is_tweet(original):
            sightings.append(author_of(original, post_of(original, None), seen))
    except (AttributeError, TypeError) as error:
        raise ValueError(f"a field of this tweet has the wrong type ({error})") from None
    if not all(sighting.id or sighting.screen_name for sighting in sightings):
        raise ValueError("its user has no id or screen name")
    return sightings


def author_of(tweet: Json, post: Post | None, seen: Timestamp | None) -> Account:
    user = tweet["user"]
    # A negative count is taken as unknown, which is better than losing the account.
    counts = {
        own: user.get(theirs) for own, theirs in COUNTS.items() if (user.get(theirs) or 0) >= 0
    }
    return Account(
        id=id_of(user),
        screen_name=user.get("screen_name"),
        name=user.get("name"),
        description=user.get("description"),
        created_at=date_of(user),
        observed_at=seen,
        posts=[] if post is None else [post],
        **counts,
    )


def post_of(tweet: Json, original: Json | None) -> Post | None:
    worded = original or tweet
    text = worded.get("extended_tweet", worded).get("full_text") or worded.get("text")
    if text is None:
        return None
    reshare_of = id_of(original) if original else ""
    return Post(id=id_of(tweet), text=text, created_at=date_of(tweet), reshare_of=reshare_of)


def id_of(record: Json) -> str:
    return str(record.get("id_str") or record.get("id") or "")


def date_of(record: Json) -> Timestamp | None:
    if not (text := record.get("created_at")):
        return None
    stamp = Timestamp()
    stamp.FromDatetime(parsedate_to_datetime(text))
    return stamp
