"""Train the picture branch, or reuse it, and take its opinion of the panel."""

import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from fieldmark.features.featurisers import PictureFeaturiser
from fieldmark.features.picture import SIDE, decode_picture
from fieldmark.inference.evidence import BranchOutput
from fieldmark.inference.manifest import BranchInput, BranchSpec, checksum
from fieldmark_export.examples import Example
from fieldmark_export.files import write_whole
from fieldmark_export.pictures.avatars import AvatarMaker
from fieldmark_export.pictures.export import export_graphs, run
from fieldmark_export.pictures.network import PictureNetwork, fine_tune, make_batch
from fieldmark_export.pictures.sets import CLASSES, Picture
from fieldmark_export.stacking import TrainedBranch

PRECISIONS = ("fp32", "fp16", "int8")
CALIBRATION_PICTURES, PARITY_PICTURES = 256, 96
SPEC = BranchSpec(
    name="picture",
    input=BranchInput(featuriser=PictureFeaturiser()),
    classes=CLASSES,
    graph="picture.int8.onnx",
    cuda_graph="picture.fp16.onnx",
)


def picture_folder(work: Path, pictures: Sequence[Picture], steps: int, seed: int) -> Path:
    seen = b"".join(picture.data for picture in pictures if picture.part == "train")
    return work / f"picture-{steps}-{seed}-{checksum(seen)[:16]}"


def picture_graphs(
    pictures: Sequence[Picture],
    load_start: Callable[[], dict[str, torch.Tensor]],
    work: Path,
    steps: int,
    seed: int,
) -> dict[str, bytes]:
    """The graphs by precision."""
    folder = picture_folder(work, pictures, steps, seed)
    weights = folder / "weights.pt"
    paths = {precision: folder / f"{precision}.onnx" for precision in PRECISIONS}
    train = [picture for picture in pictures if picture.part == "train"]
    if weights.exists():
        tqdm.write("picture: reused", file=sys.stderr)
    else:
        content = io.BytesIO()
        torch.save(fine_tune(train, load_start(), steps, seed).state_dict(), content)
        write_whole(weights, content.getvalue())
    if not all(path.exists() for path in paths.values()):
        network = PictureNetwork().eval()
        network.load_state_dict(torch.load(weights))
        maker = AvatarMaker(train, seed + 1)
        calibration, _ = make_batch(maker, CALIBRATION_PICTURES, SIDE)
        unseen, _ = make_batch(maker, PARITY_PICTURES, SIDE)
        for precision, graph in export_graphs(network, calibration, unseen).items():
            write_whole(paths[precision], graph)
    return {precision: path.read_bytes() for precision, path in paths.items()}


def picture_branch(graphs: dict[str, bytes], panel: Sequence[Example]) -> TrainedBranch:
    """The panel's avatars must be ones that the network never saw."""
    rows = [row for row, example in enumerate(panel) if example.account.avatar]
    distinct: dict[bytes, int] = {}
    numbers = [distinct.setdefault(panel[row].account.avatar, len(distinct)) for row in rows]
    pixels = np.stack([decode_picture(avatar, SIDE) for avatar in distinct])
    opinions = BranchOutput(np.array(rows), run(graphs["int8"], pixels)[numbers])
    shipped = {f"picture.{precision}.onnx": graphs[precision] for precision in ("int8", "fp16")}
    return TrainedBranch(SPEC, shipped, opinions)
