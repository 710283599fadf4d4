"""The featurisers that a manifest can name. Each turns a batch into one graph's inputs."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from fieldmark.features.batch import AccountBatch, TextField, avatars, field_tokens
from fieldmark.features.default_avatars import real_avatars
from fieldmark.features.measures import MEASURES
from fieldmark.features.name_words import SLOTS, name_words
from fieldmark.features.ngrams import (
    Ngrams,
    SparseRows,
    Subwords,
    append_rows,
    ngram_rows,
    token_ngrams,
)
from fieldmark.features.phrases import PhraseLists, phrase_counts
from fieldmark.features.picture import SIDE
from fieldmark.features.terms import TermLists, term_shares
from fieldmark.jit import kernel

Mask = NDArray[np.bool_]
Inputs = dict[str, NDArray[Any]]

UNKNOWN = -99  # Below every real measure, so that a tree can split it off.


class Features(NamedTuple):
    rows: NDArray[np.intp]  # The accounts that have this input.
    inputs: Inputs  # For those accounts only.


ABSENT = Features(np.empty(0, dtype=np.intp), {})


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class NgramFeaturiser(Settings):
    """Families of hashed n-grams, side by side in one sparse row."""

    kind: Literal["ngrams"] = "ngrams"
    families: tuple[Ngrams | Subwords, ...]

    @property
    def width(self) -> int:
        return sum(family.width for family in self.families)

    def __call__(self, batch: AccountBatch, wanted: Mask) -> Features:
        if not np.count_nonzero(wanted):
            return ABSENT
        fields = {family.field for family in self.families}
        runs = wanted & reduce(or_, (batch.cached(field_tokens, field).present for field in fields))
        (present,) = runs.nonzero()
        if not len(present):
            return ABSENT
        parts = [batch.cached(ngram_rows, family, runs.tobytes()) for family in self.families]
        return Features(present, sparse_inputs(self.families, parts, present))


class NameWordsFeaturiser(Settings):
    """A sparse row of n-grams for each slot of `name_words`, and a dense row per account."""

    kind: Literal["name_words"] = "name_words"
    families: tuple[Ngrams, ...]

    @property
    def width(self) -> int:
        return sum(family.width for family in self.families)

    def __call__(self, batch: AccountBatch, wanted: Mask) -> Features:
        if not np.count_nonzero(wanted & batch.cached(field_tokens, "names").present):
            return ABSENT
        tokens, outline = batch.cached(name_words)
        runs = wanted & outline[:, :SLOTS].any(axis=1)
        slots = runs.repeat(SLOTS)
        each = np.arange(len(slots) + 1)
        parts = [token_ngrams(tokens, family, each, slots) for family in self.families]
        inputs = sparse_inputs(self.families, parts, slots.nonzero()[0])
        return Features(runs.nonzero()[0], inputs | {"outline": outline[runs]})


def sparse_inputs(
    families: Sequence[Ngrams | Subwords], parts: Sequence[SparseRows], kept: NDArray[np.intp]
) -> Inputs:
    """The families side by side, with the `kept` rows numbered from 0."""
    joined, first_column = parts[0], 0
    for family, part in zip(families, parts[1:], strict=False):
        first_column += family.width
        joined = SparseRows(*append_rows(*joined, *part, first_column))
    size, rows = np.array([len(kept)], dtype=np.int64), kept.searchsorted(joined.rows)
    return {"size": size, "rows": rows, "columns": joined.columns, "values": joined.values}


class TermShares(Settings):
    field: TextField
    lists: TermLists


class PhraseCounts(Settings):
    field: TextField
    lists: PhraseLists


class MeasureFeaturiser(Settings):
    """A dense row of measures, terms and phrases. It runs if any but the `extras` is known."""

    kind: Literal["measures"] = "measures"
    measures: tuple[str, ...] = ()
    terms: tuple[TermShares, ...] = ()
    phrases: tuple[PhraseCounts, ...] = ()
    extras: tuple[str, ...] = ()

    @model_validator(mode="after")
    def measures_exist(self) -> Self:
        if unknown := {*self.measures, *self.extras} - MEASURES.keys():
            raise ValueError(f"unknown measures: {', '.join(sorted(unknown))}")
        return self

    def __call__(self, batch: AccountBatch, wanted: Mask) -> Features:
        parts: list[NDArray[Any]] = [batch.cached(MEASURES[name]) for name in self.measures]
        parts += [batch.cached(term_shares, terms.field, terms.lists) for terms in self.terms]
        parts += [batch.cached(phrase_counts, each.field, each.lists) for each in self.phrases]
        table = np.concatenate(parts, axis=1, dtype=np.float32)
        required = table.shape[1]
        if self.extras:
            extras = [batch.cached(MEASURES[name]) for name in self.extras]
            table = np.concatenate([table, *extras], axis=1, dtype=np.float32)
        present, known = known_rows(np.ascontiguousarray(table), required, wanted)
        return Features(present, {"features": known})


@kernel
def known_rows(
    table: NDArray[np.float32], required: int, wanted: Mask
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The wanted rows with a number in their first `required` columns, and their filled values."""
    runs = wanted.copy()
    for row in range(len(table)):
        runs[row] &= not np.isnan(table[row, :required]).all()
    return np.flatnonzero(runs), np.fmax(table[runs], np.float32(UNKNOWN))


class PictureFeaturiser(Settings):
    kind: Literal["picture"] = "picture"
    side: int = SIDE
    skip_defaults: bool = False  # Whether a network's default avatar counts as no picture.

    def __call__(self, batch: AccountBatch, wanted: Mask) -> Features:
        pixels = batch.cached(real_avatars if self.skip_defaults else avatars, self.side)
        rows = [row for row in pixels if wanted[row]]
        stacked = np.array([pixels[row] for row in rows], dtype=np.uint8)
        return Features(np.array(rows, dtype=np.intp), {"pixels": stacked})


Featuriser = Annotated[
    NgramFeaturiser | NameWordsFeaturiser | MeasureFeaturiser | PictureFeaturiser,
    Field(discriminator="kind"),
]
