"""A vector for each subword, in which words of one meaning are close whatever their language.

Each is a multilingual sentence encoder's output for that subword alone. Its input embeddings
would be cheaper to read, but are far less aligned across languages.
"""

import io
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from tqdm import tqdm

from fieldmark.engine.features.text.alphabet import script_table
from fieldmark.engine.features.text.tokens import tokenise
from fieldmark_export.files import write_atomically
from fieldmark_export.task import Floats
from fieldmark_export.teachers.encoders import MINILM, tokenizer_file

WORD_START = "▁"
BATCH_SIZE = 512
DIMENSIONS = 192
HALF_WEIGHT_AT = 1e-4  # The frequency at which a subword counts half (Arora et al. 2017).


def encoder_subwords() -> Iterator[tuple[str, int, float]]:
    """The encoder's vocabulary as Fieldmark folds it, with each entry's id and log frequency.

    `subwords.txt.gz` in the features holds these. Of entries that fold alike, one that starts a
    word is preferred, and then the commonest.
    """
    entries = json.loads(tokenizer_file(MINILM).read_bytes())
    texts, scores = zip(*entries["model"]["vocab"], strict=True)
    tokens = tokenise([text.removeprefix(WORD_START) for text in texts])
    (whole,) = np.nonzero(np.diff(tokens.token_offsets) == 1)
    chosen: dict[str, int] = {}
    for number in sorted(whole.tolist(), key=lambda n: (texts[n][0] != WORD_START, -scores[n])):
        subword = tokens.text_of(tokens.token_offsets[number])
        if subword > " " and not subword.isdigit():
            chosen.setdefault(subword, number)
    return ((subword, number, scores[number]) for subword, number in sorted(chosen.items()))


@cache
def load_subword_vectors(work: Path) -> Floats:
    """A row for each line of `subwords.txt.gz`."""
    subwords, ids, scores = zip(*encoder_subwords(), strict=True)
    saved = work / "subword-vectors.npy"
    if not saved.exists():
        content = io.BytesIO()
        np.save(content, encode(np.array(ids)))
        write_atomically(saved, content.getvalue())
    vectors = np.load(saved).astype(np.float32)
    frequencies = np.exp(scores)
    weights = HALF_WEIGHT_AT / (HALF_WEIGHT_AT + frequencies)
    scripts = script_table()[[ord(subword[0]) for subword in subwords]]
    for script in np.unique(scripts):  # Or the script itself would count as evidence.
        own = scripts == script
        vectors[own] -= np.average(vectors[own], axis=0, weights=(frequencies * weights)[own])
    axes = PCA(DIMENSIONS, svd_solver="covariance_eigh").fit(vectors).components_
    shrunk: Floats = (normalize(vectors @ axes.T) * weights[:, None]).astype(np.float32)
    return shrunk


def encode(ids: NDArray[np.int64]) -> Floats:
    import torch
    from transformers import AutoModel

    encoder = AutoModel.from_pretrained(MINILM[0], revision=MINILM[1]).eval()
    # 0 and 2 are the ids that open and close a sentence.
    sentences = torch.tensor(np.column_stack([np.zeros_like(ids), ids, np.full_like(ids, 2)]))
    with torch.inference_mode():
        parts = [
            encoder(part).last_hidden_state.mean(dim=1).half()
            for part in tqdm(torch.split(sentences, BATCH_SIZE), desc="subword vectors")
        ]
    return torch.cat(parts).numpy()
