"""Build `role-large` from `role`, the two encoders, and the small graphs in `parts/`."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import TensorProto
from tqdm import tqdm

from fieldmark.common.errors import FieldmarkError
from fieldmark.engine.features.batch import AccountBatch
from fieldmark.engine.features.featurisers import FeedFeaturiser, PictureFeaturiser
from fieldmark.engine.features.feeds import TextFeed, Tokens
from fieldmark.engine.features.input_table import BranchInput
from fieldmark.engine.folders import SHIPPED_MODELS
from fieldmark.engine.manifest import BranchSpec, Manifest, read_manifest
from fieldmark_export.files import new_folder, write_manifest
from fieldmark_export.graphs import GraphBuilder
from fieldmark_export.importing.trial import TEXTS, Trial, sample_accounts
from fieldmark_export.large.encoder_graphs import write_encoder
from fieldmark_export.teachers import encoders

PARTS = Path(__file__).with_name("parts")
CORRECTION, MEASURED = "correction.onnx", "measured.json"
DESCRIPTION = "Whether an account presents as a brand, a woman or a man, with two large encoders."
TOKENS = Tokens(
    tokenizer="tokenizer.json",
    max_tokens=encoders.MAX_TOKENS,
    pad_id=encoders.PAD_ID,
    mask_input="mask",
)
PROFILE = TextFeed(
    input="ids", fields=("name", "screen_name", "description"), separator=": ", tokens=TOKENS
)
PICTURE = BranchInput(featuriser=PictureFeaturiser(side=encoders.SIDE, skip_defaults=True))
# The text encoder runs on the accounts that this branch of `role` does, by their scripts.
SAME_LANGUAGES = "meaning"


class Encoders(NamedTuple):
    picture: Callable[[], torch.nn.Module] = encoders.picture_encoder
    text: Callable[[], torch.nn.Module] = encoders.text_encoder
    tokenizer: Callable[[], Path] = lambda: encoders.tokenizer_file(encoders.MINILM)


PRETRAINED = Encoders()


def build_role_large(
    folder: Path,
    role: Path = SHIPPED_MODELS / "role",
    parts: Path = PARTS,
    sources: Encoders = PRETRAINED,
) -> None:
    """The picture encoder replaces `role`'s picture network, and the text encoder is added."""
    base = read_manifest(role)
    branches = {branch.name: branch for branch in base.branches}
    languages = branches[SAME_LANGUAGES].input.languages
    text = BranchInput(featuriser=FeedFeaturiser(feeds=(PROFILE,)), languages=languages)
    with new_folder(folder) as new:
        try:
            shutil.copyfile(sources.tokenizer(), new / TOKENS.tokenizer)
            modules = {"picture": sources.picture(), "sentence": sources.text()}
        except Exception as error:  # The hub's client lets its transport's own errors through.
            raise FieldmarkError(f"cannot get the encoders from Hugging Face: {error}") from error
        for branch in base.branches:
            if branch.name != "picture":
                shutil.copyfile(role / branch.graph, new / branch.graph)
        wanted = {
            "picture": (PICTURE, branches["picture"].classes),
            "sentence": (text, base.labels),
        }
        examples = {"picture": example_pixels(), "sentence": example_tokens(new)}
        steps = [(name, precision) for name in modules for precision in ("int8", "fp16")]
        for name, precision in tqdm(steps, desc="exporting the encoders", unit="graph"):
            target = new / f"{name}.{precision}.onnx"
            write_encoder(modules[name], examples[name], parts / f"{name}.onnx", target)
        for name, (source, classes) in wanted.items():
            branches[name] = BranchSpec(
                name=name,
                input=source,
                classes=classes,
                graph=f"{name}.int8.onnx",
                cuda_graph=f"{name}.fp16.onnx",
                cost=Trial(new / f"{name}.int8.onnx", source).cost(),
            )
        assert base.combiner
        (new / base.combiner.graph).write_bytes(combiner_graph(role, base, parts / CORRECTION))
        settings = {name: value for name, value in base if name != "checksums"}
        settings |= {"description": DESCRIPTION, "branches": list(branches.values())}
        write_manifest(new, **settings | json.loads((parts / MEASURED).read_bytes()))


def example_pixels() -> dict[str, torch.Tensor]:
    pixels = PICTURE.features(AccountBatch(sample_accounts()[:2])).inputs["pixels"]
    return {"pixels": torch.from_numpy(pixels)}


def example_tokens(folder: Path) -> dict[str, torch.Tensor]:
    return encoders.token_tensors(encoders.open_tokenizer(folder / TOKENS.tokenizer), TEXTS)


def combiner_graph(role: Path, base: Manifest, correction: Path) -> bytes:
    """`role`'s own combiner, then a correction by the text encoder, which is the last branch."""
    assert base.combiner
    own, corrected = onnx.load(role / base.combiner.graph), onnx.load(correction)
    width, labels = own.graph.input[0].type.tensor_type.shape.dim[1].dim_value, len(base.labels)
    # `gather_evidence` gives each branch's scores, then each one's weight, then the context.
    scores = len(base.branches) * labels + np.arange(labels)
    weight = scores[-1] + len(base.branches) + 1
    builder, columns = GraphBuilder(), np.arange(width + labels + 1)
    table = builder.input("features", TensorProto.FLOAT, "accounts", len(columns))

    def chosen(columns: object) -> str:
        return builder.node("Gather", table, builder.constant(np.asarray(columns)), axis=1)

    of_role = builder.call(own, chosen(np.setdiff1d(columns, [*scores, weight])))
    return builder.output(
        builder.call(corrected, of_role, chosen(scores), chosen([weight])), labels
    )
