"""Named numbers about an account. Each measure gives a row of columns, NaN where unknown."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.batch import (
    AccountBatch,
    TextField,
    avatars,
    bare_handle,
    field_tokens,
    post_counts,
)
from fieldmark.features.default_avatars import real_avatars
from fieldmark.features.first_names import name_scores
from fieldmark.features.habits import (
    CAPITALS,
    LENGTH,
    PER_TEXT,
    WORD_LENGTH,
    habits,
    text_statistics,
)
from fieldmark.features.languages import Languages, familiar_in
from fieldmark.features.picture import SIDE, brightness
from fieldmark.unicode import normalize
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


def first_name_matches(batch: AccountBatch) -> Columns:
    """Accounts x (display name, screen name) x (leading, likeliest) x four values."""
    return name_scores(batch.cached(field_tokens, "names").tokens).reshape(len(batch), 2, 2, -1)


@measure
def first_name_scores(batch: AccountBatch) -> Columns:
    """The display name's first name, and the likeliest name within the screen name."""
    return batch.cached(first_name_matches)[:, (0, 1), (0, 1), 0]


@measure
def first_name_evidence(batch: AccountBatch) -> Columns:
    """Every name found, with how common it is and how well it fits, then their weighted vote."""
    found = batch.cached(first_name_matches).reshape(len(batch), 4, -1)
    votes = found[..., 0] * found[..., 1] * (found[..., 2] + found[..., 3])
    vote = np.where(np.isnan(votes).all(axis=1), np.nan, np.nansum(votes, axis=1))
    return np.column_stack([found.reshape(len(batch), -1), vote])


@measure
def name_shapes(batch: AccountBatch) -> Columns:
    """Length, digits, capitals and gaps of each name."""

    def shape(name: str) -> tuple[float, ...]:
        if not name:
            return (np.nan,) * 4
        name = normalize("NFC", name)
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
    followers, following, *_ = batch.cached(counts).T
    ratio: Columns = np.log((followers**2 + 1) / (following + 1))
    return ratio[:, None]


@measure
def activity(batch: AccountBatch) -> Columns:
    """Logs of four counts, of followers per followed, and of likes and followers per post."""
    followers, following, posts, likes, _ = np.log1p(batch.cached(counts)).T
    ratios = [followers - following, likes - posts, followers - posts]
    return np.array([followers, following, posts, likes, *ratios]).T


@measure
def avatar_brightness(batch: AccountBatch) -> Columns:
    return brightness_column(len(batch), batch.cached(avatars, SIDE))


@measure
def real_avatar_brightness(batch: AccountBatch) -> Columns:
    return brightness_column(len(batch), batch.cached(real_avatars, SIDE))


def brightness_column(accounts: int, pictures: dict[int, NDArray[np.uint8]]) -> Columns:
    column = np.full((accounts, 1), np.nan)
    for row, pixels in pictures.items():
        column[row] = brightness(pixels)
    return column


@measure
def name_styles(batch: AccountBatch) -> Columns:
    """`text_statistics` of the display name and the handle. Unknown unless they are in Latin."""
    values = text_statistics(batch.cached(field_tokens, "names").tokens, batch.alphabet)
    return if_latin(batch, "names", values.reshape(len(batch), -1))


@measure
def latin_bio_style(batch: AccountBatch) -> Columns:
    values = text_statistics(batch.cached(field_tokens, "description").tokens, batch.alphabet)
    return if_latin(batch, "description", values)


def if_latin(batch: AccountBatch, field: TextField, columns: Columns) -> Columns:
    """Lengths and capitals mean other things in other scripts."""
    columns[~batch.cached(familiar_in, Languages(field, ("Latin",)))] = np.nan
    return columns


@measure
def amount_of_text(batch: AccountBatch) -> Columns:
    """Logs of the number of posts, and of the tokens in own posts and the bio. Never unknown."""
    fields = [batch.cached(field_tokens, field) for field in ("posts", "description")]
    tokens = [field.counts for field in fields]
    logs: Columns = np.log1p([batch.cached(post_counts), *tokens]).T
    return logs


@measure
def rates(batch: AccountBatch) -> Columns:
    """Logs of the account's age in days, of each count per day, and of its lists."""
    days = np.array([age_in_days(account) for account in batch.accounts])[:, None]
    own = batch.cached(counts)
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
    return batch.cached(habits, "description")[:, :PER_TEXT]


@measure
def posting_habits(batch: AccountBatch) -> Columns:
    """The habits of own posts, their number, and the share of all posts that are reshares."""
    given = batch.cached(post_counts)
    posts = np.where(given > 0, given, np.nan)
    own = np.diff(batch.cached(field_tokens, "posts").text_offsets)
    return np.column_stack([batch.cached(habits, "posts"), np.log(posts), 1 - own / posts])


@measure
def habits_in_any_language(batch: AccountBatch) -> Columns:
    """`posting_habits` without the length of words, which tells Finnish from English. The length
    and capitals of posts are unknown unless they are in Latin.
    """
    columns = batch.cached(posting_habits).copy()
    by_script = [place + spread for place in (LENGTH, CAPITALS) for spread in (0, PER_TEXT)]
    columns[:, by_script] = if_latin(batch, "posts", columns[:, by_script])
    return np.delete(columns, (WORD_LENGTH, PER_TEXT + WORD_LENGTH), axis=1)
