"""Prepare accounts for a picture or text graph, and run it, as one would without Fieldmark."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer

from fieldmark.common.session import onnxruntime
from fieldmark_client import Account

Tensors = dict[str, NDArray[Any]]

SIDE, MEAN, STD = 224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def open_graph(folder: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


def preparation(folder: Path) -> Callable[[Sequence[Account]], Tensors]:
    names = [each.name for each in open_graph(folder, 1).get_inputs()]
    if not (folder / "tokenizer.json").exists():
        return lambda accounts: {names[0]: np.stack([planes(each.avatar) for each in accounts])}
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding()

    def tokens(accounts: Sequence[Account]) -> Tensors:
        encoded = tokenizer.encode_batch([each.description for each in accounts])
        parts = {
            "input_ids": "ids",
            "attention_mask": "attention_mask",
            "token_type_ids": "type_ids",
        }
        return {name: np.array([getattr(each, parts[name]) for each in encoded]) for name in names}

    return tokens


def planes(avatar: bytes) -> NDArray[np.float32]:
    image = Image.open(io.BytesIO(avatar)).convert("RGB")
    pixels = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32) / 255
    return np.asarray((pixels - MEAN) / STD, np.float32).transpose(2, 0, 1)
