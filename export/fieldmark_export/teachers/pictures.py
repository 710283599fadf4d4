"""SigLIP, which tells what a picture shows by how well each of a few prompts fits it."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from tqdm import tqdm

from fieldmark.engine.features.pictures.decoding import decode_picture
from fieldmark.engine.manifest import checksum
from fieldmark_export.files import cached_on_disk, write_atomically
from fieldmark_export.pictures.sets import CLASSES, NOTHING
from fieldmark_export.task import Floats
from fieldmark_export.teachers.encoders import (
    SIDE,
    SIGLIP,
    picture_encoder,
    pretrained,
    tokenizer_file,
)

REVISION = SIGLIP[1]
BATCH_SIZE = 8
PROMPT_TOKENS = 64  # SigLIP was trained with every text padded to this length.
PROMPTS = {
    "brand": (
        "a company logo.",
        "a logo with the name of an organisation.",
        "an app icon.",
    ),
    "female": (
        "a photo of a woman.",
        "a profile photo of a woman.",
        "a selfie of a young woman.",
        "a photo of a woman standing outdoors.",
    ),
    "male": (
        "a photo of a man.",
        "a profile photo of a man.",
        "a selfie of a young man.",
        "a photo of a man standing outdoors.",
    ),
    NOTHING: (
        "a cartoon character.",
        "an anime drawing.",
        "an anime girl.",
        "an anime boy.",
        "a tiny figure far away in a landscape.",
        "a silhouette of a person, seen from behind.",
        "a photo of an animal.",
        "a photo of a landscape.",
        "a photo of an object.",
        "an abstract pattern.",
    ),
}


class Head(NamedTuple):
    """All that the text half contributes, so that only the picture half need run.

    Each prompt keeps its own logit. One mean prompt per class takes drawings for women and men.
    """

    weights: Floats  # Embedding x prompts.
    classes: Floats  # Prompts x `CLASSES`, with a one in each row.


def picture_probabilities(pictures: Sequence[bytes], work: Path) -> Floats:
    """The probability of each of `CLASSES`, for each picture."""
    head = prompt_head(work)
    by_prompt: Floats = softmax(picture_embeddings(pictures, work) @ head.weights, axis=1)
    return by_prompt @ head.classes


def prompt_head(work: Path) -> Head:
    prompts = [prompt for name in CLASSES for prompt in PROMPTS[name]]
    weights = cached_on_disk(
        work / "siglip-prompts", f"{REVISION} {prompts}", lambda: encode_prompts(prompts)
    )
    counts = [len(PROMPTS[name]) for name in CLASSES]
    return Head(weights.T, np.eye(len(CLASSES), dtype=np.float32).repeat(counts, axis=0))


def picture_embeddings(pictures: Sequence[bytes], work: Path) -> Floats:
    """A vector of unit length for each picture. Each is computed once, and kept in `work`."""
    path = work / f"siglip-pictures-{REVISION[:8]}.pickle"
    known: dict[str, Floats] = pickle.loads(path.read_bytes()) if path.exists() else {}
    if new := {key: data for data in pictures if (key := checksum(data)) not in known}:
        known.update(zip(new, encode_pictures(list(new.values())), strict=True))
        write_atomically(path, pickle.dumps(known))
    return np.stack([known[checksum(data)] for data in pictures])


@torch.inference_mode()
def encode_pictures(pictures: Sequence[bytes]) -> Floats:
    encoder, parts = picture_encoder(), []
    for at in tqdm(range(0, len(pictures), BATCH_SIZE), desc="picture embeddings", mininterval=2):
        pixels = np.stack([decode_picture(data, SIDE) for data in pictures[at : at + BATCH_SIZE]])
        parts.append(encoder(torch.from_numpy(pixels)))
    return torch.cat(parts).numpy()


@torch.inference_mode()
def encode_prompts(prompts: Sequence[str]) -> Floats:
    """Their embeddings, scaled so that a product with a picture's embedding is a logit."""
    from tokenizers import Tokenizer
    from transformers import SiglipModel

    model = pretrained(SiglipModel, SIGLIP)
    tokenizer = Tokenizer.from_file(str(tokenizer_file(SIGLIP)))
    tokenizer.enable_padding(length=PROMPT_TOKENS, pad_id=tokenizer.token_to_id("</s>"))
    ids = torch.tensor([each.ids for each in tokenizer.encode_batch(list(prompts))])
    vectors = torch.nn.functional.normalize(model.text_model(ids).pooler_output)
    scaled: Floats = (model.logit_scale.exp() * vectors).numpy()
    return scaled
