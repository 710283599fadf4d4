"""A batch of accounts, with a cache of what has been computed from it."""

import copy
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
import regex
from numpy.typing import NDArray

from fieldmark.features.alphabet import LATEST, AlphabetVersion
from fieldmark.features.entities import unescape
from fieldmark.features.picture import UnreadablePicture, decode_picture
from fieldmark.features.tokens import Offsets, Tokens, tokenise
from fieldmark.unicode import normalize
from fieldmark_client.v1.classifier_pb2 import Account

Value = TypeVar("Value")
# `posts` are the account's own; `all_posts` adds `reshares`. `untagged_posts` is `posts` with
# hashtags folded, and `plain_posts` is `all_posts` without links or anything beyond ASCII.
TextField = Literal[
    "names", "description", "posts", "reshares", "untagged_posts", "all_posts", "plain_posts"
]

RESHARE_MARK = re.compile(r"RT @[^\s:]+:?\s*")
NOT_PLAIN = re.compile(r"(?:https?://|pic\.twitter\.com/)\S*|[^\x00-\x7f]+")
EMOJI_CODE = re.compile(r":\w{2,}:", re.ASCII)
FAMILY_NAME_FIRST = regex.compile(r"(\p{Lu}[\p{Lu}' -]{2,}) (\p{Lu}\p{Ll}.*)")
MAX_NAME_LENGTH = 200  # The characters that are read of a name or a handle.
WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class AccountBatch:
    def __init__(self, accounts: Sequence[Account]) -> None:
        self.accounts = accounts
        self.alphabet: AlphabetVersion = LATEST
        self.warnings: dict[int, str] = {}
        self._computed: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.accounts)

    def with_alphabet(self, version: AlphabetVersion) -> Self:
        """The same batch, with its text folded as a model of that alphabet expects."""
        batch = self if version == self.alphabet else copy.copy(self)
        batch.alphabet = version
        return batch

    def cached(self, compute: Callable[..., Value], *settings: Hashable) -> Value:
        """`compute(batch, *settings)`, shared by every branch and model that asks for it."""
        key = (compute, settings, None if compute is avatars else self.alphabet)
        value: Value | None = self._computed.get(key)
        if value is None:
            value = self._computed[key] = compute(self, *settings)
        return value


class FieldTokens(NamedTuple):
    tokens: Tokens
    text_offsets: Offsets  # Per account.
    present: NDArray[np.bool_]  # Per account: whether the field holds any token.

    @property
    def counts(self) -> Offsets:
        """Tokens per account."""
        starts = self.tokens.token_offsets[self.text_offsets]
        return starts[1:] - starts[:-1]


def field_tokens(batch: AccountBatch, field: TextField) -> FieldTokens:
    if field == "untagged_posts":
        posts = batch.cached(field_tokens, "posts")
        return posts._replace(tokens=posts.tokens.untagged(batch.alphabet))
    texts = field_texts(batch, field)
    tokens = tokenise([text for own in texts for text in own], batch.alphabet)
    text_offsets = np.array([0, *map(len, texts)], dtype=np.int64).cumsum()
    token_offsets = tokens.token_offsets[text_offsets]
    return FieldTokens(tokens, text_offsets, token_offsets[1:] > token_offsets[:-1])


def field_texts(batch: AccountBatch, field: TextField) -> list[list[str]]:
    if field == "names":
        display_name, end = (str, None) if batch.alphabet == 1 else (plain_name, MAX_NAME_LENGTH)
        return [
            [display_name(each.name), WORD_START.sub(" ", bare_handle(each.screen_name)[:end])]
            for each in batch.accounts
        ]
    if field == "description":
        return [[unescape(account.description)] for account in batch.accounts]
    posts = batch.cached(split_posts)
    if field == "all_posts":
        return [own + shared for own, shared in zip(posts["posts"], posts["reshares"], strict=True)]
    if field == "plain_posts":
        return [
            [NOT_PLAIN.sub("", text) for text in own] for own in field_texts(batch, "all_posts")
        ]
    return posts[field]


def plain_name(name: str) -> str:
    """Without Mastodon's `:emoji:` codes, with letters that are typed in parts composed, and
    with a family name last if capitals mark it, as in "SATO Yui".
    """
    name = name[:MAX_NAME_LENGTH]
    name = EMOJI_CODE.sub(" ", name) if ":" in name else name
    name = name if name.isascii() else normalize("NFKC", name)[:MAX_NAME_LENGTH]
    if name[:2].isupper() and (marked := FAMILY_NAME_FIRST.fullmatch(name)):
        return f"{marked[2]} {marked[1]}"
    return name


def bare_handle(screen_name: str) -> str:
    """`oak` from `@oak@example.social` or `oak.bsky.social`: the rest is not the owner's choice."""
    return screen_name.strip().lstrip("@").partition("@")[0].removesuffix(".bsky.social")


def split_posts(batch: AccountBatch) -> dict[str, list[list[str]]]:
    """Each account's own posts and its reshares, as separate lists of texts."""
    posts: list[list[str]] = [[] for _ in batch.accounts]
    reshares: list[list[str]] = [[] for _ in batch.accounts]
    for account, own, reshared in zip(batch.accounts, posts, reshares, strict=True):
        for post in account.posts:
            text = post.text
            if "&" in text:  # Twitter's API writes & as &amp;.
                text = unescape(text)
            if text[:4] == "RT @" and (mark := RESHARE_MARK.match(text)):
                reshared.append(text[mark.end() :])
            elif text and not text.isspace():
                (reshared if post.reshare_of else own).append(text)
    return {"posts": posts, "reshares": reshares}


def post_counts(batch: AccountBatch) -> Offsets:
    """How many posts each account came with, reshares included."""
    posts = batch.cached(split_posts)
    pairs = zip(posts["posts"], posts["reshares"], strict=True)
    return np.array([len(own) + len(reshared) for own, reshared in pairs], dtype=np.int64)


def avatars(batch: AccountBatch, side: int) -> dict[int, NDArray[np.uint8]]:
    """The pixels of each readable avatar, by row."""
    pixels = {}
    for row, account in enumerate(batch.accounts):
        if data := account.avatar:
            try:
                pixels[row] = decode_picture(data, side)
            except UnreadablePicture as error:
                batch.warnings[row] = f"avatar set aside: {error}"
    return pixels
