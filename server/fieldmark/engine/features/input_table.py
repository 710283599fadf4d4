"""Decide which branches run on which accounts, and compute the numbers that their graphs read.

Serving does this for all the branches of its models at once, and training for one at a time.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fieldmark.common.jit import kernel
from fieldmark.engine.arrays import Floats, Mask, Offsets
from fieldmark.engine.features.batch import AccountBatch
from fieldmark.engine.features.contents import FIELDS, Field
from fieldmark.engine.features.featurisers import Featuriser, Inputs, Part
from fieldmark.engine.features.fields import token_table
from fieldmark.engine.features.settings import Settings
from fieldmark.engine.features.text.alphabet import AlphabetVersion
from fieldmark.engine.features.text.languages import LanguageCheck, Languages
from fieldmark_client.v1.classifier_pb2 import Account

UNKNOWN = -99  # Below every real measure, so that a tree can split it off.
NO_LIMIT = 2**62


class Features(NamedTuple):
    rows: Offsets  # The accounts that have this input.
    inputs: Inputs  # For those accounts only.


class BranchInput(Settings):
    """What a branch reads, and from which accounts."""

    featuriser: Featuriser
    min_posts: int = 0
    max_posts: int | None = None
    languages: tuple[Languages, ...] = ()  # One per field. It does not run on text in others.

    def features(self, batch: AccountBatch) -> Features:
        table = table_for((self,), batch.alphabet)
        return table.features(0, batch, *table.compute(batch))


class InputTable:
    """A row per account: the columns of each part of the inputs once, then any added for sums."""

    def __init__(self, inputs: Sequence[BranchInput], version: AlphabetVersion) -> None:
        self.inputs, needs = inputs, [each.featuriser.needs for each in inputs]
        sample = AccountBatch([Account()]).with_alphabet(version)
        self._parts: dict[Part, range] = {}
        self._width, self._added = 0, np.empty((1, 0), np.float32)
        for part in dict.fromkeys(part for own in needs for part in own.parts + own.extras):
            self._parts[part] = self._next_columns(sample.cached(*part).shape[1])
        self._calls = [(compute, settings) for compute, *settings in self._parts]
        # Per input, the columns of its dense row.
        self.columns = [np.array(self._columns(own.parts + own.extras), np.intp) for own in needs]

        languages = tuple({each: None for own in inputs for each in own.languages})
        self._check_languages = LanguageCheck(languages, version)
        self.fields: set[Field] = {field for own in needs for field in own.fields}
        self.fields |= {each.field for each in languages}
        lists: list[list[int]] = []
        for given, own in zip(inputs, needs, strict=True):
            lists.append(list(map(languages.index, given.languages)))
            lists.append(list(map(FIELDS.index, own.fields)))
            lists.append(self._columns(own.parts))
        posts = [(i.min_posts, NO_LIMIT if i.max_posts is None else i.max_posts) for i in inputs]
        items = np.array([item for own in lists for item in own], np.int64)
        self._rules = items, np.cumsum([0, *map(len, lists)]), np.array(posts)

    def add_columns(self, initial: Sequence[float]) -> range:
        self._added = np.hstack([self._added, [initial]], dtype=np.float32)
        return self._next_columns(len(initial))

    def compute(self, batch: AccountBatch) -> tuple[Floats, Mask]:
        """The table, and for each input a mask of the accounts that it runs on."""
        tokens, bounds, post_counts = token_table(batch, *self.fields)
        parts = [compute(batch, *settings) for compute, settings in self._calls]
        parts.append(self._added.repeat(batch.size, axis=0))
        table = np.concatenate(parts, axis=1, dtype=np.float32)
        runs = np.empty((len(self.inputs), batch.size), np.bool_)
        familiar = self._check_languages(batch)
        find_runs(*self._rules, tokens.token_offsets, bounds, post_counts, familiar, table, runs)
        return table, runs

    def features(self, number: int, batch: AccountBatch, table: Floats, runs: Mask) -> Features:
        """Make one input in the form that its stored graph reads, from what `compute` gave."""
        (rows,) = runs[number].nonzero()
        if not len(rows):
            return Features(rows, {})
        dense = table.take(self.columns[number], axis=1)[rows]
        return Features(rows, self.inputs[number].featuriser.inputs(batch, runs[number], dense))

    def _columns(self, parts: Sequence[Part]) -> list[int]:
        return [column for part in parts for column in self._parts[part]]

    def _next_columns(self, count: int) -> range:
        self._width += count
        return range(self._width - count, self._width)


table_for = lru_cache(InputTable)


@kernel
def find_runs(
    items: Offsets,
    starts: Offsets,
    posts: Offsets,
    token_offsets: Offsets,
    bounds: Offsets,
    post_counts: Offsets,
    familiar: Mask,
    table: Floats,
    runs: Mask,
) -> None:
    """Fill in `runs`, then replace the table's NaNs with `UNKNOWN`, as the graphs expect.

    `items` has three lists per input: its languages, its fields and its columns.
    """
    for rule in range(len(runs)):
        first, fields, columns, last = starts[3 * rule : 3 * rule + 4]
        for account in range(len(table)):
            allowed = posts[rule, 0] <= post_counts[account] <= posts[rule, 1]
            for item in range(first, fields):
                allowed &= familiar[items[item], account]
            has_input = fields == last
            for item in range(fields, columns):
                own = bounds[items[item], account], bounds[items[item], account + 1]
                has_input |= token_offsets[own[0]] < token_offsets[own[1]]
            item = columns
            while allowed and not has_input and item < last:
                has_input, item = not np.isnan(table[account, items[item]]), item + 1
            runs[rule, account] = allowed and has_input
    values = table.reshape(-1)
    for place in range(len(values)):
        values[place] = values[place] if values[place] > UNKNOWN else np.float32(UNKNOWN)
