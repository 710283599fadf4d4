"""Named numbers about an account. Each measure gives a row of columns, NaN where unknown."""

import unicodedata
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.batch import AccountBatch, avatars, bare_handle, field_tokens, post_counts
from fieldmark.features.first_names import name_scores
from fieldmark.features.habits import PER_TEXT, habits
from fieldmark.features.picture import SIDE, brightness
from fieldmark_client import Account

Columns = NDArray[np.float64]
Measure = Callable[[AccountBatch], Columns]

MEASURES: dict[str, Measure] = {}
SECONDS_PER_DAY = 86_400
COUNTS = ("followers", "following", "post_count", "like_count", "listed_count")


def measure(function: Measure) -> Measure:
    """Manifests refer to a measure by its function's name, so its columns must never change."""
    MEASURES[function.__name__] = function
    return function


def counts(batch: AccountBatch) -> Columns:
    return np.array(
        [
            [getattr(account, name) if account.HasField(name) else np.nan for name in COUNTS]  # type: ignore[arg-type]
            for account in batch.accounts
        ],
        dtype=np.float64,
    )


def names_found(batch: AccountBatch) -> Columns:
    """Accounts x (display name, screen name) x (leading, likeliest) x four figures."""
    return name_scores(batch.once(field_tokens, "names").tokens).reshape(len(batch), 2, 2, -1)


@measure
def first_name_scores(batch: AccountBatch) -> Columns:
    """The display name's first name, and the likeliest name within the screen name."""
    return batch.once(names_found)[:, (0, 1), (0, 1), 0]


@measure
def first_name_evidence(batch: AccountBatch) -> Columns:
    """Every name found, with how common it is and how well it fits, then their weighted vote."""
    found = batch.once(names_found).reshape(len(batch), 4, -1)
    votes = found[..., 0] * found[..., 1] * (found[..., 2] + found[..., 3])
    vote = np.where(np.isnan(votes).all(axis=1), np.nan, np.nansum(votes, axis=1))
    return np.column_stack([found.reshape(len(batch), -1), vote])


@measure
def name_shapes(batch: AccountBatch) -> Columns:
    """Length, digits, capitals and gaps of each name."""

    def shape(name: str) -> tuple[float, ...]:
        if not name:
            return (np.nan,) * 4
        name = unicodedata.normalize("NFC", name)
        gaps = name.count(" ") + name.count("\xa0") + name.count("_")
        return len(name), sum(map(str.isdigit, name)), sum(map(str.isupper, name)), gaps

    return np.array(
        [
            shape(each.name.strip()) + shape(bare_handle(each.screen_name))
            for each in batch.accounts
        ],
        dtype=np.float64,
    )


@measure
def follower_ratio(batch: AccountBatch) -> Columns:
    followers, following, *_ = batch.once(counts).T
    ratio: Columns = np.log((followers**2 + 1) / (following + 1))
    return ratio[:, None]


@measure
def activity(batch: AccountBatch) -> Columns:
    """Logs of four counts, of followers per followed, and of likes and followers per post."""
    followers, following, posts, likes, _ = np.log1p(batch.once(counts)).T
    ratios = [followers - following, likes - posts, followers - posts]
    return np.column_stack([followers, following, posts, likes, *ratios])


@measure
def avatar_brightness(batch: AccountBatch) -> Columns:
    column = np.full((len(batch), 1), np.nan)
    for row, pixels in batch.once(avatars, SIDE).items():
        column[row] = brightness(pixels)
    return column


@measure
def amount_of_text(batch: AccountBatch) -> Columns:
    """Logs of the number of posts, and of the tokens in own posts and the bio. Never unknown."""
    fields = [batch.once(field_tokens, field) for field in ("posts", "description")]
    tokens = [np.diff(field.tokens.token_offsets[field.text_offsets]) for field in fields]
    logs: Columns = np.log1p(np.column_stack([batch.once(post_counts), *tokens]))
    return logs


@measure
def rates(batch: AccountBatch) -> Columns:
    """Logs of the account's age in days, of each count per day, and of its lists."""
    days = np.array([age_in_days(account) for account in batch.accounts])[:, None]
    own = batch.once(counts)
    logs: Columns = np.log(np.hstack([days, (own + 1) / days, own[:, -1:] + 1]))
    return logs


def age_in_days(account: Account) -> float:
    """Its age when it was observed, or else at its latest post. Never by the clock."""
    if not account.HasField("created_at"):
        return np.nan
    if account.HasField("observed_at"):
        moments = [account.observed_at.seconds]
    else:
        moments = [post.created_at.seconds for post in account.posts if post.HasField("created_at")]
    days = (max(moments, default=np.nan) - account.created_at.seconds) / SECONDS_PER_DAY
    return max(days, 1) if days > -1 else np.nan


@measure
def bio_style(batch: AccountBatch) -> Columns:
    return batch.once(habits, "description")[:, :PER_TEXT]


@measure
def posting_habits(batch: AccountBatch) -> Columns:
    """The habits of own posts, their number, and the share of all posts that are reshares."""
    given = batch.once(post_counts)
    posts = np.where(given > 0, given, np.nan)
    own = np.diff(batch.once(field_tokens, "posts").text_offsets)
    return np.column_stack([batch.once(habits, "posts"), np.log(posts), 1 - own / posts])
