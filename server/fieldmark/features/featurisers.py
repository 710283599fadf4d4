"""The featurisers that a manifest can name. Each turns a batch into one graph's inputs."""

from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from fieldmark.features.batch import AccountBatch, TextField, avatars, field_tokens
from fieldmark.features.default_avatars import real_avatars
from fieldmark.features.measures import MEASURES
from fieldmark.features.ngrams import Ngrams, ngram_rows
from fieldmark.features.picture import SIDE
from fieldmark.features.terms import TermLists, term_shares

Mask = NDArray[np.bool_]
Inputs = dict[str, NDArray[Any]]

UNKNOWN = -99  # Below every real measure, so that a tree can split it off.


class Features(NamedTuple):
    rows: NDArray[np.intp]  # The accounts that have this input.
    inputs: Inputs  # For those accounts only.


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class NgramFeaturiser(Settings):
    """Families of hashed n-grams, side by side in one sparse row."""

    kind: Literal["ngrams"] = "ngrams"
    families: tuple[Ngrams, ...]

    @property
    def width(self) -> int:
        return sum(1 << family.bits for family in self.families)

    def __call__(self, batch: AccountBatch, wanted: Mask) -> Features:
        if not wanted.any():
            return Features(np.empty(0, dtype=np.intp), {})
        has_text = np.logical_or.reduce(
            [batch.once(field_tokens, family.field).present for family in self.families]
        )
        runs = has_text & wanted
        (present,) = np.nonzero(runs)
        if not len(present):
            return Features(present, {})
        rows, columns, values, first_column = [], [], [], 0
        for family in self.families:
            part = batch.once(ngram_rows, family, runs.tobytes())
            rows.append(part.rows)
            columns.append(part.columns + first_column)
            values.append(part.values)
            first_column += 1 << family.bits
        inputs: Inputs = {
            "size": np.array([len(present)], dtype=np.int64),
            "rows": np.searchsorted(present, np.concatenate(rows)),
            "columns": np.concatenate(columns),
            "values": np.concatenate(values),
        }
        return Features(present, inputs)


class TermShares(Settings):
    field: TextField
    lists: TermLists


class MeasureFeaturiser(Settings):
    """A dense row of measures and term shares. It runs if any but the `extras` is known."""

    kind: Literal["measures"] = "measures"
    measures: tuple[str, ...] = ()
    terms: tuple[TermShares, ...] = ()
    extras: tuple[str, ...] = ()

    @model_validator(mode="after")
    def measures_exist(self) -> Self:
        if unknown := {*self.measures, *self.extras} - MEASURES.keys():
            raise ValueError(f"unknown measures: {', '.join(sorted(unknown))}")
        return self

    def __call__(self, batch: AccountBatch, wanted: Mask) -> Features:
        parts: list[NDArray[Any]] = [batch.once(MEASURES[name]) for name in self.measures]
        parts += [batch.once(term_shares, terms.field, terms.lists) for terms in self.terms]
        table = np.concatenate(parts, axis=1, dtype=np.float32)
        (present,) = np.nonzero(~np.isnan(table).all(axis=1) & wanted)
        if self.extras:
            extras = [batch.once(MEASURES[name]) for name in self.extras]
            table = np.concatenate([table, *extras], axis=1, dtype=np.float32)
        return Features(present, {"features": np.fmax(table[present], UNKNOWN)})


class PictureFeaturiser(Settings):
    kind: Literal["picture"] = "picture"
    side: int = SIDE
    skip_defaults: bool = False  # Whether a network's default avatar counts as no picture.

    def __call__(self, batch: AccountBatch, wanted: Mask) -> Features:
        pixels = batch.once(real_avatars if self.skip_defaults else avatars, self.side)
        rows = [row for row in pixels if wanted[row]]
        stacked = np.array([pixels[row] for row in rows], dtype=np.uint8)
        return Features(np.array(rows, dtype=np.intp), {"pixels": stacked})


Featuriser = Annotated[
    NgramFeaturiser | MeasureFeaturiser | PictureFeaturiser, Field(discriminator="kind")
]
