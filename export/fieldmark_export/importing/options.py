"""What an import must know that a graph does not say, and what a Hugging Face export says of it."""

import json
import re
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from fieldmark.common.errors import FieldmarkError

USUAL_MAX_TOKENS = 512  # A longer text would take a CPU many seconds.
# ConvNeXt's preparation, which ResNet's exports share, crops only pictures smaller than this.
MAX_CROPPED_SIDE = 384
# Others, such as LeViT's and EfficientNet's, have steps that their files do not state.
KNOWN_PROCESSORS = re.compile(
    r"(Beit|Bit|CLIP|ConvNext|DeiT|MobileNetV[12]|MobileViT|Siglip|ViT)(ImageProcessor|FeatureExt)"
)
POSITIONS_FROM_2 = ("camembert", "mpnet", "roberta", "xlm-roberta")


@dataclass(frozen=True)
class ImportOptions:
    """The options of `fieldmark models import`. None means that one was not given."""

    labels: tuple[str, ...] | None = None
    reads: tuple[str, ...] | None = None
    output: str | None = None
    tokenizer: Path | None = None
    max_tokens: int | None = None
    size: tuple[int, ...] | None = None
    resize: tuple[int, int] | int | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    bgr: bool | None = None
    # Only an export's own files give these.
    own_labels: tuple[str, ...] | None = None
    pad_id: int | None = None
    keeps_end: bool | None = None
    resample: int | None = None


def find_graph(source: Path) -> Path:
    """The file itself, or the graph in an export's folder."""
    if not source.is_dir():
        return source
    graphs = sorted(source.glob("*.onnx")) or sorted(source.glob("onnx/*.onnx"))
    graphs = [path for path in graphs if path.name == "model.onnx"] or graphs
    if not graphs:
        advice = "export the model to ONNX first, as with `optimum-cli export onnx`"
        raise FieldmarkError(f"{source} holds no .onnx file; {advice}")
    if len(graphs) > 1:
        raise FieldmarkError(f"{source} holds {len(graphs)} graphs; name one, such as {graphs[0]}")
    return graphs[0]


def with_export_files(given: ImportOptions, graph: Path) -> ImportOptions:
    """Fill in what was not given from the Hugging Face files beside the graph, if there are any."""
    folder = graph.parent
    if folder.name == "onnx" and not (folder / "config.json").exists():
        folder = folder.parent
    if "model_type" not in (config := read_json(folder / "config.json")):
        return given
    if (problem := config.get("problem_type")) in ("multi_label_classification", "regression"):
        raise FieldmarkError(
            f"{folder / 'config.json'} says that this model is for {problem}. "
            "Fieldmark serves models that choose one of their labels"
        )
    try:
        found = text_settings(folder, config) | picture_settings(folder, given)
        if len(names := config.get("id2label", {})) > 1:
            found["own_labels"] = tuple(str(names[key]) for key in sorted(names, key=int))
    except (KeyError, TypeError, ValueError) as error:
        raise FieldmarkError(f"cannot understand the settings in {folder}: {error!r}") from error
    open_names = {field.name for field in fields(given) if getattr(given, field.name) is None}
    return replace(given, **{name: found[name] for name in found.keys() & open_names})


def text_settings(folder: Path, config: dict[str, Any]) -> dict[str, Any]:
    own = read_json(folder / "tokenizer_config.json")
    positions = config.get("max_position_embeddings") or config.get("n_positions")
    limits = (
        own.get("model_max_length"),
        positions and positions - 2 * (config["model_type"] in POSITIONS_FROM_2),
        USUAL_MAX_TOKENS,
    )
    found = {
        "max_tokens": int(min(filter(None, limits))),
        "pad_id": config.get("pad_token_id"),
        "keeps_end": own.get("truncation_side") == "left",
    }
    tokenizer = folder / "tokenizer.json"
    return found | {"tokenizer": tokenizer} if tokenizer.exists() else found


def picture_settings(folder: Path, given: ImportOptions) -> dict[str, Any]:
    steps = read_json(path := folder / "preprocessor_config.json")
    kind = steps.get("image_processor_type") or steps.get("feature_extractor_type", "")
    if steps and not KNOWN_PROCESSORS.match(kind) and not (given.size and given.mean):
        raise FieldmarkError(
            f"{path} is for {kind or 'a processor'}, whose steps Fieldmark does not know. "
            "Give them yourself with --size, --mean and --std, and --resize if it crops"
        )
    if not KNOWN_PROCESSORS.match(kind):
        return {"resample": steps.get("resample")}
    # Fieldmark's own scale is from 0 to 1.
    scale = 255 * (steps.get("rescale_factor", 1 / 255) if steps.get("do_rescale", True) else 1)
    is_normalised = steps.get("do_normalize", not kind.startswith("MobileViT"))
    mean, std = (steps["image_mean"], steps["image_std"]) if is_normalised else ([0], [1])
    size, resize = sides_of(steps["size"]), None
    if steps.get("do_center_crop") and "crop_size" in steps:
        size, resize = sides_of(steps["crop_size"]), size
    elif isinstance(size, int) and "crop_pct" in steps and size < MAX_CROPPED_SIDE:
        resize = int(size / steps["crop_pct"])
    return {
        "size": (size, size) if isinstance(size, int) else size,
        "resize": None if given.size else resize,
        "resample": steps.get("resample"),
        "mean": tuple(each / scale for each in mean),
        "std": tuple(each / scale for each in std),
        "bgr": steps.get("do_flip_channel_order"),
    }


def sides_of(size: dict[str, int] | int) -> tuple[int, int] | int:
    """A height and a width, or the shorter side."""
    if isinstance(size, int):
        return size
    return size["shortest_edge"] if "shortest_edge" in size else (size["height"], size["width"])


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise FieldmarkError(f"cannot read {path}: {error}") from error
    return content if isinstance(content, dict) else {}
