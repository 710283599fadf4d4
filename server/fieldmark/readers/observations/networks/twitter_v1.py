"""Tweets and users of Twitter's API v1.1, and the Bot Repository's `{created_at, user}`."""

from typing import Any

from fieldmark.readers.observations.networks import values
from fieldmark.readers.observations.networks.values import Json
from fieldmark.readers.observations.observation import (
    Observation,
    Posting,
    Profile,
    with_original,
)

CUT_MARK = "… https://t.co/"


def page_items(record: Json) -> list[Any] | None:
    """The tweets of a search response, or a list of users."""
    items = record.get("statuses", record.get("users", record.get("results")))
    return items if isinstance(items, list) and "screen_name" not in record else None


def is_tweet(record: Json) -> bool:
    user = record.get("user")
    if type(user) is not dict or "username" in user:
        return False
    return "id_str" in user or (
        "screen_name" in user and ("followers_count" in user or "friends_count" in user)
    )


def tweet_observations(tweet: Json) -> list[Observation]:
    author = profile_of(tweet["user"])
    if not (author.id or author.screen_name):
        raise ValueError("its user has no id or screen name")
    return observations_by(author, tweet)


def observations_by(author: Profile, tweet: Json) -> list[Observation]:
    posting = posting_of(tweet)
    if original := tweet.get("retweeted_status"):
        first = profile_of(original.get("user") or {}), posting_of(original)
        posting.cut_words = cut_words(first[1].text, posting.text)
        return with_original(author, posting, first)
    has_post = "text" in tweet or "full_text" in tweet or "extended_tweet" in tweet
    return [Observation(author, posting if has_post else None, posting.created_at)]


def cut_words(original: str, reshare: str) -> str:
    """The whole words that a reshare still has, of those that X cut from its original."""
    kept, cut, _ = original.rpartition(CUT_MARK)
    if not cut or not (body := reshare.partition(": ")[2]).startswith(kept):
        return ""
    return (body.rsplit(maxsplit=1)[0] if body.endswith("…") else body)[len(kept) :]


def is_user(record: Json) -> bool:
    keys = record.keys()
    return {"screen_name", "id_str"} <= keys or {"screen_name", "id", "statuses_count"} <= keys


def user_observations(user: Json) -> list[Observation]:
    latest = user.get("status")
    observations = observations_by(profile_of(user), latest if isinstance(latest, dict) else {})
    observations[0].fields, observations[0].is_user_record = values.plain_fields(user), True
    return observations


def profile_of(user: Json) -> Profile:
    get = user.get
    is_default = values.X_DEFAULT_PICTURE in str(get("profile_image_url_https"))
    return Profile(
        values.id_of(get("id_str") or get("id")),
        values.text_of(get("screen_name")),
        values.text_of(get("name")),
        values.text_of(get("description")),
        values.count_of(get("followers_count")),
        values.count_of(get("friends_count")),
        values.count_of(get("statuses_count")),
        values.count_of(get("favourites_count")),
        values.count_of(get("listed_count")),
        values.time_of(get("created_at")),
        has_default_avatar=is_default or bool(values.flag_of(get("default_profile_image"))),
    )


def posting_of(tweet: Json) -> Posting:
    get = tweet.get
    reshares = get("retweet_count")  # Until 2012, large ones were written as "100+".
    return Posting(
        values.id_of(get("id_str") or get("id")),
        values.text_of((get("extended_tweet") or tweet).get("full_text") or get("text")),
        values.time_of(get("created_at")),
        reshares=values.count_of(100 if reshares == "100+" else reshares),
    )
