"""Tell which network's record a JSON object is."""

from collections.abc import Callable
from typing import Any

from fieldmark.readers.formats import (
    activitypub,
    bluesky,
    mastodon,
    snscrape,
    topsy,
    twitter_v1,
    twitter_v2,
    x_graphql,
)
from fieldmark.readers.formats.values import Json
from fieldmark.readers.gathering.observations import Observation
from fieldmark.readers.tables.cells import cell_text

Convert = Callable[[Json], list[Observation]]

PAGES = (
    twitter_v2.includes_items,
    twitter_v1.page_items,
    twitter_v2.page_items,
    bluesky.page_items,
    activitypub.page_items,
    x_graphql.page_items,
)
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
    (activitypub.is_activity, activitypub.activity_observations),
    (activitypub.is_actor, activitypub.actor_observations),
    (twitter_v2.is_tweet, twitter_v2.tweet_observations),
    (twitter_v2.is_user, twitter_v2.user_observations),
    (snscrape.is_user, snscrape.user_observations),
    (twitter_v1.is_user, twitter_v1.user_observations),
    (x_graphql.is_capture, x_graphql.capture_observations),
)
NATIVE_FIELDS = ("screen_name", "screenName", "name", "description", "followers")
COMMON_ALIASES = ("username", "handle", "bio", "followers_count")
POST_IDS = ("tweet_id", "post_id", "status_id")
COMMON_COLUMNS = (*COMMON_ALIASES, *POST_IDS)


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


def has_own_profile(record: Json) -> bool:
    """Whether a handle, a name, a bio or a count of followers is among its top-level fields."""
    return any(cell_text(record.get(key)) for key in (*NATIVE_FIELDS, *COMMON_ALIASES))


def is_false_match(record: Json, observations: list[Observation]) -> bool:
    """Whether a format matched only an account's extra field, such as `user`, and so lost it."""
    if observations:
        first = observations[0]
        if first.posting and (first.posting.text or first.posting.reshare_of):
            return False
        if first.fields is not None:  # It was read as a stand-alone user.
            has_words = record.get("name") or record.get("description")
            return bool(has_words) and first.profile.fullness < 2
    return has_own_profile(record)


def may_be_a_row(record: Json) -> bool:
    """Whether it may be a table's row. Beside native fields, only a common column shows that."""
    keys = record.keys()
    if not keys.isdisjoint(NATIVE_FIELDS) and keys.isdisjoint(COMMON_COLUMNS):
        return False
    avatar = cell_text(record.get("avatar"))
    has_picture = avatar and "." not in avatar  # In base64, and not a path.
    return not (has_picture or is_native_account(record))


def page_items(record: Json) -> list[Any] | None:
    """A list in an account makes it a page only if the list holds a network's records."""
    if is_native_account(record):
        return None
    items = next((items for find in PAGES if (items := find(record)) is not None), None)
    if items is None or not has_own_profile(record):
        return items
    return items if any(isinstance(item, dict) and converter_for(item) for item in items) else None
