"""The two pretrained encoders, which teach `role` and are `role-large`'s own branches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor, nn

# Each is a repository on Hugging Face, and its revision.
SIGLIP = "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
MINILM = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
)
SIDE, MAX_TOKENS, PAD_ID = 224, 64, 1
LAYERS = (6, 12)


class PictureEncoder(nn.Module):
    """From bytes of red, green and blue to a vector of unit length."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        planes = (pixels.permute(0, 3, 1, 2) / 127.5 - 1).to(self.network.dtype)
        return nn.functional.normalize(self.network(pixel_values=planes).pooler_output.float())


class TextEncoder(nn.Module):
    """From token ids to the means of their states in each of `LAYERS`, side by side."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        # Most of the weights are these, and half precision is enough to store them.
        self.words = network.get_input_embeddings().half()
        network.set_input_embeddings(None)
        self.network = network

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        words = self.words(ids).to(self.network.dtype)
        states = self.network(inputs_embeds=words, attention_mask=mask, output_hidden_states=True)
        weights = (mask / mask.sum(dim=1, keepdim=True))[..., None]
        means = [(states.hidden_states[layer].float() * weights).sum(dim=1) for layer in LAYERS]
        return torch.cat(means, dim=1)


def picture_encoder() -> PictureEncoder:
    from transformers import SiglipVisionModel

    return PictureEncoder(pretrained(SiglipVisionModel, SIGLIP)).eval()


def text_encoder() -> TextEncoder:
    from transformers import BertModel

    return TextEncoder(pretrained(BertModel, MINILM)).eval()


def pretrained(kind: Any, source: tuple[str, str]) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()  # It would list each weight of SigLIP's text half.
    return kind.from_pretrained(source[0], revision=source[1], attn_implementation="eager")


def open_tokenizer(path: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.enable_padding(pad_id=PAD_ID)
    return tokenizer


def token_tensors(tokenizer: Tokenizer, texts: Sequence[str]) -> dict[str, Tensor]:
    """The arguments of a `TextEncoder`."""
    encoded = tokenizer.encode_batch(list(texts))
    ids, mask = zip(*((each.ids, each.attention_mask) for each in encoded), strict=True)
    return {"ids": torch.tensor(ids), "mask": torch.tensor(mask)}


def tokenizer_file(source: tuple[str, str]) -> Path:
    return Path(hf_hub_download(source[0], "tokenizer.json", revision=source[1]))
