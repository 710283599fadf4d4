"""Label real profiles as organisations or people, with a multilingual sentence encoder.

The encoder is frozen, and a logistic regression reads two of its layers. It is too slow for
`role`, so the fast branches learn from its labels.
"""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import trange

from fieldmark.engine.manifest import checksum
from fieldmark_client import Account
from fieldmark_export.examples import Example
from fieldmark_export.files import write_atomically
from fieldmark_export.task import Floats
from fieldmark_export.teachers.encoders import (
    MINILM,
    open_tokenizer,
    text_encoder,
    token_tensors,
    tokenizer_file,
)

Encode = Callable[[Sequence[str]], Floats]

BATCH_SIZE = 64
STRENGTH = 0.003  # scikit-learn's C.


def profile_text(account: Account) -> str:
    return f"{account.name or account.screen_name}: {account.description}"


@torch.inference_mode()
def encode_texts(texts: Sequence[str]) -> Floats:
    encoder, tokenizer = text_encoder(), open_tokenizer(tokenizer_file(MINILM))
    order = np.argsort([len(tokenizer.encode(text)) for text in texts])  # For little padding.
    parts = []
    for start in trange(0, len(texts), BATCH_SIZE, desc="text encoder", mininterval=2):
        batch = [texts[row] for row in order[start : start + BATCH_SIZE]]
        parts.append(encoder(**token_tensors(tokenizer, batch)).half())
    return torch.cat(parts).numpy()[np.argsort(order)]


def text_vectors(texts: Sequence[str], encode: Encode, work: Path) -> Floats:
    """Each text is encoded once, and then read from the work folder."""
    keys = [checksum(text.encode())[:16] for text in texts]
    path, known = work / "text-teacher.npz", {}
    if path.exists():
        with np.load(path) as saved:
            known = dict(zip(saved["keys"].tolist(), saved["vectors"], strict=True))
    if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
        known |= zip(new, encode(list(new.values())), strict=True)
        content = io.BytesIO()
        np.savez(content, keys=list(known), vectors=list(known.values()))
        write_atomically(path, content.getvalue())
    return np.array([known[key] for key in keys], np.float32)


def fit_head(vectors: Floats, labelled: Sequence[Example]) -> Pipeline:
    head = make_pipeline(StandardScaler(), LogisticRegression(C=STRENGTH, tol=1e-3))
    return head.fit(vectors, [example.label == "brand" for example in labelled])


def teach(
    labelled: Sequence[Example], unlabelled: Sequence[Example], encode: Encode, work: Path
) -> list[Example]:
    """Label each profile `brand` or `person`, weighted by how sure the teacher is.

    It gives no gender, since the name tables know that better.
    """
    texts = [profile_text(each.account) for each in (*labelled, *unlabelled)]
    vectors = text_vectors(texts, encode, work)
    head = fit_head(vectors[: len(labelled)], labelled)
    chances = head.predict_proba(vectors[len(labelled) :])[:, 1].round(2).tolist()
    return [
        replace(each, label="brand" if chance > 0.5 else "person", weight=abs(2 * chance - 1))
        for each, chance in zip(unlabelled, chances, strict=True)
        if chance != 0.5
    ]
