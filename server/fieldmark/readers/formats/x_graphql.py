"""What X's web app receives, as Zeeschuimer captures it."""

from fieldmark.readers.formats import twitter_v1
from fieldmark.readers.formats.twitter_v1 import TWITTER
from fieldmark.readers.formats.values import Json, dig, time_of
from fieldmark.readers.gathering.observations import Observation, Posting, Profile, with_original

# Where the newer layouts moved each of a user's `legacy` fields.
MOVED_FIELDS = {
    "id_str": ("rest_id",),
    "screen_name": ("core", "screen_name"),
    "name": ("core", "name"),
    "created_at": ("core", "created_at"),
    "description": ("profile_bio", "description"),
    "followers_count": ("relationship_counts", "followers"),
    "friends_count": ("relationship_counts", "following"),
    "statuses_count": ("tweet_counts", "tweets"),
    "favourites_count": ("action_counts", "favorites_count"),
    "profile_image_url_https": ("avatar", "image_url"),
}


def result_in(record: Json) -> Json:
    data = record.get("data", record)
    result = dig(data, "user", "result") or dig(data, "tweetResult", "result") or data
    return unwrapped(result) if isinstance(result, dict) else {}


def unwrapped(result: Json) -> Json:
    """A tweet with limited replies or reach comes inside another object."""
    limited = result.get("__typename") == "TweetWithVisibilityResults"
    return result.get("tweet") or {} if limited else result


def is_capture(record: Json) -> bool:
    return "source_platform" in record or not {"rest_id", "legacy"}.isdisjoint(result_in(record))


def capture_observations(record: Json) -> list[Observation]:
    result, seen_at = result_in(record), time_of(record.get("timestamp_collected"))
    if result.get("__typename") == "User" or dig(result, "legacy", "screen_name"):
        return [Observation(TWITTER, profile_of(result), None, seen_at)]
    if "legacy" not in result:
        platform = str(record.get("source_platform", "X"))[:40]
        raise ValueError(f"a capture from {platform} that holds no X post or user")
    retweeted = dig(result, "legacy", "retweeted_status_result", "result")
    original = profile_and_posting(unwrapped(retweeted)) if retweeted else None
    return with_original(TWITTER, *profile_and_posting(result), original, seen_at)


def profile_and_posting(tweet: Json) -> tuple[Profile, Posting]:
    legacy = tweet.get("legacy") or {}
    user = dig(tweet, "core", "user_results", "result") or {"legacy": tweet.get("user")}
    whole_text = dig(tweet, "note_tweet", "note_tweet_results", "result", "text")
    fields = {"id": tweet.get("rest_id"), **legacy}
    posting = twitter_v1.posting_of(fields | {"full_text": whole_text} if whole_text else fields)
    return profile_of({"rest_id": legacy.get("user_id_str"), **user}), posting


def profile_of(user: Json) -> Profile:
    moved = {
        name: value
        for name, path in MOVED_FIELDS.items()
        if (value := dig(user, *path)) is not None
    }
    profile = twitter_v1.profile_of((user.get("legacy") or {}) | moved)
    # The same place holds a business's badge.
    if dig(user, "affiliates_highlighted_label", "label", "userLabelType") == "AutomatedLabel":
        profile.declared_bot = True
    return profile
