"""What an imported graph's inputs are fed: an account's text, counts or avatar, as they are."""

from typing import Annotated, Any, Literal, get_args

import numpy as np
import regex
from numpy.typing import NDArray
from pydantic import Field

from fieldmark.engine.arrays import Bytes, Doubles, Mask, Offsets
from fieldmark.engine.features.batch import AccountBatch, avatars
from fieldmark.engine.features.contents import contents
from fieldmark.engine.features.fields import RESHARE_MARK
from fieldmark.engine.features.pictures.decoding import Frame
from fieldmark.engine.features.settings import Settings
from fieldmark_client.v1.classifier_pb2 import Account

TextName = Literal["name", "screen_name", "description", "posts", "reshares"]
CountName = Literal["followers", "following", "post_count", "like_count", "listed_count"]
TEXT_NAMES, COUNT_NAMES = get_args(TextName), get_args(CountName)
VISIBLE = regex.compile(r"[^\p{Separator}\p{Other}\p{Mark}]")


class Tokens(Settings):
    """How a text becomes token ids. The feed's own input takes the ids."""

    tokenizer: str  # A file of the `tokenizers` library, in the model's folder.
    min_tokens: int = 1  # A shorter text is padded,
    max_tokens: int  # and a longer one loses its end,
    keeps_end: bool = False  # or else its start.
    pad_id: int
    mask_input: str | None = None
    type_input: str | None = None
    position_input: str | None = None


class TextFeed(Settings):
    """Some text fields, joined: a string for each account, or its tokens."""

    kind: Literal["text"] = "text"
    input: str
    fields: tuple[TextName, ...]
    separator: str = " "
    is_lowercase: bool = False
    tokens: Tokens | None = None

    @property
    def is_required(self) -> bool:
        return False

    def present(self, batch: AccountBatch) -> Mask:
        texts = batch.cached(joined_texts, self.fields, " ")  # A separator is no text.
        return np.array([bool(VISIBLE.search(text)) for text in texts])

    def values(self, batch: AccountBatch, rows: Offsets) -> NDArray[Any]:
        texts = batch.cached(joined_texts, self.fields, self.separator)
        return np.array(list(map(str.lower, texts)) if self.is_lowercase else texts, object)[rows]


class CountFeed(Settings):
    """A column for each of some counts. An absent one is NaN, if the graph can impute it."""

    kind: Literal["counts"] = "counts"
    input: str
    fields: tuple[CountName, ...]
    is_required: bool = True

    def present(self, batch: AccountBatch) -> Mask:
        known = ~np.isnan(self._counts(batch))
        return np.asarray(known.all(axis=1) if self.is_required else known.any(axis=1))

    def values(self, batch: AccountBatch, rows: Offsets) -> NDArray[Any]:
        return self._counts(batch)[rows]

    def _counts(self, batch: AccountBatch) -> Doubles:
        return batch.cached(contents).numbers[:, list(map(COUNT_NAMES.index, self.fields))]


class PixelFeed(Settings):
    """The avatar as bytes of red, green and blue. The graph's first nodes scale and order them."""

    kind: Literal["pixels"] = "pixels"
    input: str
    frame: Frame

    @property
    def is_required(self) -> bool:
        return True

    def present(self, batch: AccountBatch) -> Mask:
        return np.isin(np.arange(batch.size), list(self._pixels(batch)))

    def values(self, batch: AccountBatch, rows: Offsets) -> NDArray[Any]:
        return np.array([self._pixels(batch)[row] for row in rows.tolist()])

    def _pixels(self, batch: AccountBatch) -> dict[int, Bytes]:
        return batch.cached(avatars, self.frame)


Feed = Annotated[TextFeed | CountFeed | PixelFeed, Field(discriminator="kind")]


def joined_texts(batch: AccountBatch, fields: tuple[TextName, ...], separator: str) -> list[str]:
    return [joined_text(account, fields, separator) for account in batch.accounts]


def joined_text(account: Account, fields: tuple[TextName, ...], separator: str) -> str:
    texts = (text for field in fields for text in texts_in(account, field))
    return separator.join(filter(str.strip, texts))


def texts_in(account: Account, field: TextName) -> list[str]:
    """A reshare has no mark, so that its two forms give the same text."""
    if field not in ("posts", "reshares"):
        return [getattr(account, field)]
    marked = ((post, RESHARE_MARK.match(post.text)) for post in account.posts)
    return [
        post.text[mark.end() :] if mark else post.text
        for post, mark in marked
        if bool(mark or post.reshare_of) == (field == "reshares")
    ]
