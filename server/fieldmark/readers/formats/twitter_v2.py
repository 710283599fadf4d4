"""X's API v2: pages and stream events with `includes`, and twarc's flattened lines."""

from typing import Any

from fieldmark.readers.formats.profile_flags import is_default_picture
from fieldmark.readers.formats.twitter_v1 import TWITTER
from fieldmark.readers.formats.values import (
    Json,
    count_of,
    dig,
    id_of,
    is_flat,
    plain_fields,
    text_of,
    time_of,
)
from fieldmark.readers.gathering.observations import Observation, Posting, Profile, with_original
from fieldmark.readers.tables.columns import is_known

KEYS_ALSO_COLUMNS = {"id", "text", "created_at", "author_id"}
TWEET_KEYS = {"referenced_tweets", "edit_history_tweet_ids", "conversation_id", "public_metrics"}


def page_items(page: Json) -> list[Any] | None:
    """A page's tweets or users, in the flattened form."""
    data = page.get("data")
    if data is None and dig(page, "meta", "result_count") == 0:
        return []
    if not (isinstance(data, list) or dig(data, "text") is not None or dig(data, "username")):
        return None
    users, tweets = (
        {each.get("id"): each for each in dig(page, "includes", kind) or ()}
        for kind in ("users", "tweets")
    )

    def with_author(tweet: Json) -> dict[str, Any]:
        return {"author": users.get(tweet.get("author_id"), {}), **tweet}

    def flattened(item: Any) -> Any:
        if not isinstance(item, dict) or "text" not in item:
            return item | {"__twarc": page.get("__twarc")} if dig(item, "username") else item
        links = [
            with_author(link | tweets.get(link.get("id"), {}))
            for link in item.get("referenced_tweets") or ()
        ]
        return with_author(item) | {"referenced_tweets": links, "__twarc": page.get("__twarc")}

    return list(map(flattened, data if isinstance(data, list) else [data]))


def is_tweet(record: Json) -> bool:
    return "text" in record and (
        isinstance(record.get("author"), dict)
        or "__twarc" in record
        or ("author_id" in record and bool(record.keys() & TWEET_KEYS) and not is_row(record))
    )


def is_row(tweet: Json) -> bool:
    """Whether it was flattened into a table's columns, such as `author.username`."""
    return is_flat(tweet) and any(map(is_known, tweet.keys() - KEYS_ALSO_COLUMNS))


def tweet_observations(tweet: Json) -> list[Observation]:
    posting, original = posting_of(tweet), None
    for link in tweet.get("referenced_tweets") or ():
        if link.get("type") == "retweeted":
            posting.reshare_of, posting.needs_original = id_of(link.get("id")), True
            if "text" in link:
                original = author_of(link), posting_of(link)
    return with_original(TWITTER, author_of(tweet), posting, original, retrieved_at(tweet))


def is_user(record: Json) -> bool:
    return "username" in record and ("public_metrics" in record or "__twarc" in record)


def user_observations(user: Json) -> list[Observation]:
    return [Observation(TWITTER, profile_of(user), None, retrieved_at(user), plain_fields(user))]


def retrieved_at(record: Json) -> float | None:
    return time_of(dig(record, "__twarc", "retrieved_at"))


def author_of(tweet: Json) -> Profile:
    return profile_of({"id": tweet.get("author_id")} | (tweet.get("author") or {}))


def profile_of(user: Json) -> Profile:
    metrics = user.get("public_metrics") or {}
    return Profile(
        id_of(user.get("id")),
        text_of(user.get("username")),
        text_of(user.get("name")),
        text_of(user.get("description")),
        count_of(metrics.get("followers_count")),
        count_of(metrics.get("following_count")),
        count_of(metrics.get("tweet_count")),
        count_of(metrics.get("like_count")),
        count_of(metrics.get("listed_count")),
        time_of(user.get("created_at")),
        has_default_avatar=is_default_picture(user.get("profile_image_url")),
    )


def posting_of(tweet: Json) -> Posting:
    return Posting(
        id_of(tweet.get("id")),
        text_of(dig(tweet, "note_tweet", "text") or tweet.get("text")),
        time_of(tweet.get("created_at")),
        reshares=count_of(dig(tweet, "public_metrics", "retweet_count")),
    )
