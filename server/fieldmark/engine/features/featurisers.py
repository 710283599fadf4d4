"""The featurisers that a manifest can name. Each says what it `needs` of an account, and makes one
graph's `inputs` for the accounts that it runs on.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fieldmark.engine.arrays import Bytes, Doubles, Floats, Mask, Offsets
from fieldmark.engine.features.batch import AccountBatch, avatars
from fieldmark.engine.features.contents import TextField
from fieldmark.engine.features.feeds import Feed
from fieldmark.engine.features.measures import MEASURES, picture_column
from fieldmark.engine.features.names.name_words import SLOTS, name_outline, name_words
from fieldmark.engine.features.pictures.decoding import SIDE
from fieldmark.engine.features.pictures.default_avatars import real_avatars
from fieldmark.engine.features.settings import Settings
from fieldmark.engine.features.text import ngrams
from fieldmark.engine.features.text.ngrams import Family, Ngrams, SparseRows
from fieldmark.engine.features.text.word_lists import Lists, phrase_counts, term_shares

Inputs = dict[str, NDArray[Any]]
Part = tuple[Any, ...]  # A function from a batch to some columns, then its other arguments.


class Needs(NamedTuple):
    """What a featuriser reads. It runs on an account that has a token in one of the `fields`, or a
    known value in one of the `parts`. Its dense row is the `parts`, then the `extras`.
    """

    fields: tuple[TextField, ...] = ()
    parts: tuple[Part, ...] = ()
    extras: tuple[Part, ...] = ()


class NgramFeaturiser(Settings):
    """Families of hashed n-grams, side by side in one sparse row."""

    kind: Literal["ngrams"] = "ngrams"
    families: tuple[Family, ...]

    @property
    def width(self) -> int:
        return sum(family.width for family in self.families)

    @property
    def needs(self) -> Needs:
        return Needs(fields=tuple(family.field for family in self.families))

    def inputs(self, batch: AccountBatch, runs: Mask, dense: Floats) -> Inputs:
        parts = [batch.cached(ngrams.ngram_rows, each, runs.tobytes()) for each in self.families]
        return sparse_inputs(self.families, parts, np.flatnonzero(runs))


class NameWordsFeaturiser(Settings):
    """A sparse row of n-grams for each slot of `name_words`, and a dense row per account."""

    kind: Literal["name_words"] = "name_words"
    families: tuple[Ngrams, ...]
    join_hyphens: bool = True  # Whether Jean-Marie is one word in a display name, or two.

    @property
    def width(self) -> int:
        return sum(family.width for family in self.families)

    @property
    def needs(self) -> Needs:
        return Needs(parts=((name_outline, self.join_hyphens),))

    def inputs(self, batch: AccountBatch, runs: Mask, dense: Floats) -> Inputs:
        tokens, slots = batch.cached(name_words, self.join_hyphens).tokens, runs.repeat(SLOTS)
        each = np.arange(len(slots) + 1)
        parts = [ngrams.token_ngrams(tokens, family, each, slots) for family in self.families]
        return sparse_inputs(self.families, parts, np.flatnonzero(slots)) | {"outline": dense}


def sparse_inputs(families: Sequence[Family], parts: Sequence[SparseRows], kept: Offsets) -> Inputs:
    """Put the families side by side, and number the `kept` rows from 0."""
    rows, columns, values = zip(*parts, strict=True)
    first_columns = accumulate((family.width for family in families[:-1]), initial=0)
    return {
        "size": np.array([len(kept)]),
        "rows": kept.searchsorted(np.concatenate(rows)),
        "columns": np.concatenate(list(map(np.add, columns, first_columns))),
        "values": np.concatenate(values),
    }


class WordLists(Settings):
    field: TextField
    lists: Lists


class MeasureFeaturiser(Settings):
    """A dense row of measures, terms and phrases. It runs if any but the `extras` is known."""

    kind: Literal["measures"] = "measures"
    measures: tuple[str, ...] = ()
    terms: tuple[WordLists, ...] = ()
    phrases: tuple[WordLists, ...] = ()
    extras: tuple[str, ...] = ()

    @model_validator(mode="after")
    def measures_exist(self) -> Self:
        if unknown := {*self.measures, *self.extras} - MEASURES.keys():
            raise ValueError(f"unknown measures: {', '.join(sorted(unknown))}")
        return self

    @property
    def needs(self) -> Needs:
        parts: list[Part] = [(MEASURES[name],) for name in self.measures]
        parts += [(term_shares, each.field, each.lists) for each in self.terms]
        parts += [(phrase_counts, each.field, each.lists) for each in self.phrases]
        return Needs((), tuple(parts), tuple((MEASURES[name],) for name in self.extras))

    def inputs(self, batch: AccountBatch, runs: Mask, dense: Floats) -> Inputs:
        return {"features": dense}


class PictureFeaturiser(Settings):
    kind: Literal["picture"] = "picture"
    side: int = SIDE
    skip_defaults: bool = False  # Whether a network's default avatar counts as no picture.

    @property
    def needs(self) -> Needs:
        return Needs(parts=((self._has_picture,),))

    def inputs(self, batch: AccountBatch, runs: Mask, dense: Floats) -> Inputs:
        return {"pixels": np.array([own for row, own in self._pixels(batch).items() if runs[row]])}

    def _pixels(self, batch: AccountBatch) -> dict[int, Bytes]:
        return batch.cached(real_avatars if self.skip_defaults else avatars, self.side)

    def _has_picture(self, batch: AccountBatch) -> Doubles:
        return picture_column(batch.size, self._pixels(batch), lambda _: 1)


class FeedFeaturiser(Settings):
    """An imported graph's inputs. It runs if any is present, and no required one is absent."""

    kind: Literal["feeds"] = "feeds"
    feeds: tuple[Feed, ...]

    @property
    def needs(self) -> Needs:
        return Needs(parts=((self._has_input,),))

    def inputs(self, batch: AccountBatch, runs: Mask, dense: Floats) -> Inputs:
        return {feed.input: feed.values(batch, np.flatnonzero(runs)) for feed in self.feeds}

    def _has_input(self, batch: AccountBatch) -> Doubles:
        present = np.array([feed.present(batch) for feed in self.feeds])
        required = present[[feed.is_required for feed in self.feeds]]
        return np.where(present.any(axis=0) & required.all(axis=0), 1, np.nan)[:, None]


Featuriser = Annotated[
    NgramFeaturiser | NameWordsFeaturiser | MeasureFeaturiser | PictureFeaturiser | FeedFeaturiser,
    Field(discriminator="kind"),
]
