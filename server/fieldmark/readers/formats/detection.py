"""Tell which network's record a JSON object is."""

from collections.abc import Callable
from typing import Any

from fieldmark.readers.formats import (
    bluesky,
    mastodon,
    snscrape,
    topsy,
    twitter_v1,
    twitter_v2,
    x_graphql,
)
from fieldmark.readers.formats.values import Json, dig
from fieldmark.readers.gathering.observations import Observation
from fieldmark.readers.records import DateOrder, ReadOptions, Record, column_key, text_record
from fieldmark.readers.tables.cells import cell_text, parse_datetime
from fieldmark_client import Account, to_account

Convert = Callable[[Json], list[Observation]]

PAGES = (twitter_v1.page_items, twitter_v2.page_items, bluesky.page_items)
# The first that matches is taken, so formats with more distinctive keys come first.
FORMATS: tuple[tuple[Callable[[Json], bool], Convert], ...] = (
    (topsy.is_citation, topsy.citation_observations),
    (twitter_v1.is_tweet, twitter_v1.tweet_observations),
    (snscrape.is_tweet, snscrape.tweet_observations),
    (bluesky.is_event, bluesky.event_observations),
    (bluesky.is_post, bluesky.post_observations),
    (bluesky.is_profile, bluesky.profile_observations),
    (mastodon.is_status, mastodon.status_observations),
    (mastodon.is_account, mastodon.account_observations),
    (twitter_v2.is_tweet, twitter_v2.tweet_observations),
    (twitter_v2.is_user, twitter_v2.user_observations),
    (snscrape.is_user, snscrape.user_observations),
    (twitter_v1.is_user, twitter_v1.user_observations),
    (x_graphql.is_capture, x_graphql.capture_observations),
)
ACCOUNT_FIELDS = {
    name for field in Account.DESCRIPTOR.fields for name in (field.name, field.json_name)
}
DATE_FIELDS = ("created_at", "createdAt", "observed_at", "observedAt")
NATIVE_FIELDS = ("screen_name", "screenName", "name", "description", "followers")
COMMON_ALIASES = ("username", "handle", "bio", "followers_count")


def converter_for(record: Json) -> Convert | None:
    if is_native_account(record):
        return None
    for matches, convert in FORMATS:
        if matches(record):
            return convert
    return None


def is_native_account(record: Json) -> bool:
    """Whether it is surely in Fieldmark's own form, whatever other fields it carries."""
    return (
        "post_count" in record
        or "observed_at" in record
        or (isinstance(record.get("posts"), list) and bluesky.page_items(record) is None)
    )


def may_be_a_row(record: Json) -> bool:
    """Whether to look for column aliases. Beside native fields, only a common alias triggers it."""
    if is_native_account(record) or "avatar" in record:
        return False
    return record.keys().isdisjoint(NATIVE_FIELDS) or not record.keys().isdisjoint(COMMON_ALIASES)


def page_items(record: Json) -> list[Any] | None:
    if is_native_account(record):
        return None
    return next((items for find in PAGES if (items := find(record)) is not None), None)


def native_record(fields: dict[str, Any], place: str, number: int, options: ReadOptions) -> Record:
    """An account in Fieldmark's own form, or a lone text."""
    keyed = {column_key(key): value for key, value in fields.items()}
    text = keyed.get(column_key(options.text_column))
    if isinstance(text, str) and "posts" not in fields:
        if not fields.keys() & (ACCOUNT_FIELDS - {"id", "created_at"}):
            return text_record(place, text, str(fields.get("id", number)), keyed)
        fields = fields | {"posts": [{"text": text}]}
    if "predictions" in fields and fields.keys() & ACCOUNT_FIELDS == {"id"}:
        raise ValueError("this is a result, not an account")
    if not fields.keys() & ACCOUNT_FIELDS:
        raise ValueError(api_error(fields) or "none of its fields is an account's or a post's")
    return Record(place, native_account(fields, options.date_order), keyed)


def native_account(fields: dict[str, Any], date_order: DateOrder | None) -> Account:
    """Its dates may be written in any way that a table's may."""
    try:
        return to_account(fields)  # Most have standard dates, and parsing each twice is slow.
    except ValueError:
        fields = with_standard_dates(fields, date_order)
    if isinstance(posts := fields.get("posts"), list):
        fields["posts"] = [with_standard_dates(post, date_order) for post in posts]
    return to_account(fields)


def with_standard_dates(record: Any, date_order: DateOrder | None) -> Any:
    if not isinstance(record, dict):
        return record
    moments = {
        key: parse_datetime(cell_text(record[key]), date_order)
        for key in DATE_FIELDS
        if isinstance(record.get(key), str | int | float)
    }
    return record | {key: moment and moment.isoformat() for key, moment in moments.items()}


def api_error(record: Json) -> str | None:
    errors = record.get("errors")
    first = errors[0] if isinstance(errors, list) and errors else record
    message = next(filter(None, (dig(first, key) for key in ("detail", "message", "error"))), None)
    return message and f"the network's error message, not a record: {str(message)[:100]}"
