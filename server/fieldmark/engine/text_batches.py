"""Run an imported graph on texts, in groups of similar length, so that little of it is padding."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fieldmark.engine.arrays import Floats, Offsets
from fieldmark.engine.devices.accelerator import RunGraph
from fieldmark.engine.devices.cuda import Tensors
from fieldmark.engine.features.feeds import TextFeed, Tokens
from fieldmark.engine.features.input_table import BranchInput

CHARACTERS_PER_TOKEN = 64  # Far more than any token has. Text past that is never tokenised.
# The padding that costs about as much as another call of the graph does.
SPARE_TOKENS, SPARE_CHARACTERS = 12, 20_000
SHORTEST_ON_DEVICE = 16

# "none" is for a graph that takes a row at a time, and "steps" is to a power of two, for a device.
Padding = Literal["least", "none", "steps"]


def with_text_batches(
    run: RunGraph, source: BranchInput, folder: Path, padding: Padding
) -> RunGraph:
    """Make a graph take the texts that its feeds give, if it has such feeds."""
    texts = [feed for feed in getattr(source.featuriser, "feeds", ()) if isinstance(feed, TextFeed)]
    for feed in texts:
        if feed.tokens:
            run = TokenGraph(run, feed.input, feed.tokens, folder, padding)
    strings = [feed for feed in texts if not feed.tokens]
    return StringGraph(run, strings) if strings else run


class StringGraph:
    """ONNX Runtime pads every string's words to the longest's, so one long text must run apart."""

    def __init__(self, run: RunGraph, feeds: Sequence[TextFeed]) -> None:
        self._run, self._names = run, [feed.input for feed in feeds]

    def __call__(self, inputs: Tensors) -> Floats:
        lengths = np.max([list(map(len, inputs[name])) for name in self._names], axis=0)
        groups = list(similar_lengths(lengths, SPARE_CHARACTERS))
        return in_order(groups, [self._run(rows_of(inputs, rows)) for rows in groups])


class TokenGraph:
    def __init__(
        self, run: RunGraph, name: str, tokens: Tokens, folder: Path, padding: Padding
    ) -> None:
        from tokenizers import Tokenizer

        self._run, self._name, self._tokens, self._padding = run, name, tokens, padding
        self._tokenizer = Tokenizer.from_file(str(folder / tokens.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(
            tokens.max_tokens, direction="left" if tokens.keeps_end else "right"
        )

    def __call__(self, inputs: Tensors) -> Floats:
        most = CHARACTERS_PER_TOKEN * self._tokens.max_tokens
        kept = slice(-most, None) if self._tokens.keeps_end else slice(most)
        encoded = self._tokenizer.encode_batch_fast([text[kept] for text in inputs[self._name]])
        lengths = self._padded_lengths(np.array(list(map(len, encoded))))
        groups = list(similar_lengths(lengths, SPARE_TOKENS if self._padding == "least" else 0))
        outputs = []
        for rows in groups:
            tensors = self._tensors([encoded[row] for row in rows], lengths[rows[0]])
            outputs.append(self._run(rows_of(inputs, rows) | tensors))
        return in_order(groups, outputs)

    def _padded_lengths(self, lengths: Offsets) -> Offsets:
        lengths = np.maximum(lengths, self._tokens.min_tokens)
        if self._padding == "steps":  # A device captures a CUDA graph for each length.
            powers = 2 ** np.ceil(np.log2(lengths)).astype(np.int64)
            lengths = np.minimum(np.maximum(powers, SHORTEST_ON_DEVICE), self._tokens.max_tokens)
        return lengths

    def _tensors(self, encoded: Sequence[Any], length: int) -> Tensors:
        tokens = self._tokens
        for each in encoded:
            each.pad(length, pad_id=tokens.pad_id)
        rows = {
            self._name: [each.ids for each in encoded],
            tokens.mask_input: [each.attention_mask for each in encoded],
            tokens.type_input: [each.type_ids for each in encoded],
            tokens.position_input: [range(length)] * len(encoded),
        }
        return {name: np.array(own, np.int64) for name, own in rows.items() if name}


def similar_lengths(lengths: Offsets, spare: int) -> Iterator[Offsets]:
    """Groups of rows, longest first, that each need at most `spare` of padding in all."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        padding = np.cumsum(lengths[order[0]] - lengths[order])
        group, order = np.split(order, [padding.searchsorted(spare, side="right")])
        yield group


def rows_of(inputs: Tensors, rows: Offsets) -> Tensors:
    return {name: values[rows] for name, values in inputs.items()}


def in_order(groups: Sequence[Offsets], outputs: Sequence[NDArray[Any]]) -> Floats:
    ordered: Floats = np.concatenate(outputs)[np.argsort(np.concatenate(groups))]
    return ordered
