"""The usual names of a table's columns."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache

ACCOUNT = {
    "id": "id_str id did",
    "screen_name": "screen_name username handle acct twitter_handle nick",
    "name": "display_name full_name name real_name",
    "description": "description bio biography raw_description about",
    "followers": "followers followers_count follower_count num_followers",
    "following": "following_count friends_count follows_count friends follows following",
    "post_count": "post_count posts_count statuses_count tweet_count tweets_count statuses tweets "
    "posts",
    "like_count": "favourites_count favorites_count like_count likes_count likes favourites "
    "favorites",
    "listed_count": "listed_count listed lists",
    "created_at": "created_at created joined join_date date_joined creation_date",
    "observed_at": "observed_at retrieved_at collected_at",
    "avatar": "avatar avatar_path avatar_file profile_image profile_image_path profile_picture "
    "img_path image_path picture photo image",
    "declared_bot": "declared_bot",
    "has_default_avatar": "default_profile_image",
}
POST = {
    "text": "text full_text tweet_text post_text raw_content content tweet",
    "post_id": "tweet_id post_id status_id id_str id",
    "posted_at": "created_at posted_at timestamp datetime date_time date time",
    "reshare_of": "reshare_of retweet_of retweeted_id retweeted_status_id retweet_id "
    "referenced_tweets_retweeted_id",
    "is_reshare": "is_retweet is_repost is_reshare",
    "reshares": "retweet_count retweets retweets_count repost_count reposts reblogs_count",
}
OWNERS = ("user", "author", "account")
# In a table of posts, these describe the post unless they have a prefix from `OWNERS`.
POST_OR_ACCOUNT = (
    "id id_str created_at created like_count likes_count likes favourites favorites picture "
)
POST_OR_ACCOUNT += "photo image image_path img_path"
# Beside Fieldmark's own fields, these are too often a user's own to be taken as aliases.
VAGUE_NAMES = (*OWNERS, "image", "photo", "picture")
# Beside `acct`, any of these shows that a table is Mastodon's, and so that `bot` is its flag.
# In any other table, `bot` is most often a researcher's label or another tool's score.
MASTODON_COLUMNS = (
    "note display_name statuses_count locked discoverable last_status_at avatar_static"
)
# A table needs one of these to count as accounts or posts.
IDENTIFYING_FIELDS = ("screen_name", "name", "description", "followers", "avatar", "text")


@lru_cache(maxsize=4096)
def compact_name(name: str) -> str:
    """`author.public_metrics.followers_count` is `authorfollowerscount`."""
    return re.sub(r"[\W_]+", "", name.casefold()).replace("publicmetrics", "")


def spellings(names: str, owners: Iterable[str] = ("",)) -> list[str]:
    return [owner + compact_name(name) for owner in owners for name in names.split()]


ACCOUNT_TABLE_NAMES = {field: spellings(names, (*OWNERS, "")) for field, names in ACCOUNT.items()}
ACCOUNT_TABLE_NAMES["name"].remove("username")
ACCOUNT_TABLE_NAMES["screen_name"] = [
    *spellings("screen_name", (*OWNERS, "")),
    *ACCOUNT_TABLE_NAMES["screen_name"],
    *OWNERS,
]
POST_TABLE_NAMES = {field: spellings(names) for field, names in POST.items()} | {
    field: [name for name in names if name not in spellings(POST_OR_ACCOUNT)]
    for field, names in ACCOUNT_TABLE_NAMES.items()
}
KNOWN = {
    name for names in (*ACCOUNT_TABLE_NAMES.values(), *POST_TABLE_NAMES.values()) for name in names
}


def is_known(column: str) -> bool:
    return compact_name(column) in KNOWN


def find_columns(
    columns: Iterable[str], text_column: str | None, nulls: Container[str] = ()
) -> dict[str, str]:
    """The column for each field that the table has. One in `nulls` is the last choice.

    With no `text_column`, the table is one of accounts.
    """
    present = {compact_name(column): column for column in reversed(list(columns))}

    def column_for(names: list[str]) -> str | None:
        named = [present[name] for name in names if name in present]
        return min(named, key=nulls.__contains__) if named else None

    text = text_column and column_for(
        POST_TABLE_NAMES["text"] if text_column == "text" else [compact_name(text_column)]
    )
    found = {
        field: column
        for field, names in (POST_TABLE_NAMES if text else ACCOUNT_TABLE_NAMES).items()
        if (column := column_for(names)) and column != text and field != "text"
    }
    # `user_name` is a handle, unless there is another.
    if "username" in present and present["username"] not in (text, found.get("screen_name")):
        found.setdefault("name", present["username"])
    for owner in ("account", ""):
        has_flag = f"{owner}acct" in present and f"{owner}bot" in present
        if has_flag and not present.keys().isdisjoint(spellings(MASTODON_COLUMNS, [owner])):
            found.setdefault("mastodon_bot", present[f"{owner}bot"])
    return found | {"text": text} if text else found


def may_hold_flag(column: str, columns: Iterable[str]) -> bool:
    """Whether a record with these columns could have had its bot flag from this one."""
    named = [
        name for name in map(compact_name, columns) if name in ACCOUNT_TABLE_NAMES["declared_bot"]
    ]
    return compact_name(column) in (named or ("bot", "accountbot"))
