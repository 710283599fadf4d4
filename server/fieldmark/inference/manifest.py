"""A model folder: `manifest.json` and the ONNX files that it names."""

import hashlib
import json
from pathlib import Path

from pydantic import Field, ValidationError

from fieldmark.errors import FieldmarkError
from fieldmark.features.batch import AccountBatch, post_counts
from fieldmark.features.featurisers import Features, Featuriser, MeasureFeaturiser, Settings
from fieldmark.inference.folders import MANIFEST

FORMAT_VERSION = 1


class BranchInput(Settings):
    """What a branch reads, and from which accounts."""

    featuriser: Featuriser
    min_posts: int = 0
    max_posts: int | None = None

    def features(self, batch: AccountBatch) -> Features:
        posts = batch.once(post_counts)
        wanted = posts >= self.min_posts
        if self.max_posts is not None:
            wanted &= posts <= self.max_posts
        return self.featuriser(batch, wanted)


class BranchSpec(Settings):
    name: str
    input: BranchInput
    classes: tuple[str, ...]  # The model's labels, then "nothing" if the branch can abstain.
    graph: str
    cuda_graph: str | None = None


class CombinerSpec(Settings):
    graph: str
    context: MeasureFeaturiser | None = None  # What else it needs to weigh the branches.


class Credit(Settings):
    name: str
    source: str
    terms: str


class Manifest(Settings):
    format_version: int = FORMAT_VERSION
    version: str
    description: str
    labels: tuple[str, ...]
    # Other labels that data may carry, each with the model's labels that agree with it.
    other_labels: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    branches: tuple[BranchSpec, ...]
    combiner: CombinerSpec
    checksums: dict[str, str]
    credits: tuple[Credit, ...] = ()
    scores: dict[str, float] = Field(default_factory=dict)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        found = content.get("format_version") if isinstance(content, dict) else None
        if found != FORMAT_VERSION:
            raise FieldmarkError(
                f"{path} has format version {found}, and this Fieldmark reads {FORMAT_VERSION}"
            )
        return Manifest.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise FieldmarkError(f"{path} is not valid: {place}: {first['msg']}") from error
    except (OSError, ValueError) as error:
        raise FieldmarkError(f"cannot read {path}: {error}") from error


def read_graph(folder: Path, manifest: Manifest, name: str) -> bytes:
    try:
        graph = (folder / name).read_bytes()
    except OSError as error:
        raise FieldmarkError(f"cannot read {folder / name}: {error.strerror}") from error
    if checksum(graph) != manifest.checksums.get(name):
        raise FieldmarkError(f"{folder / name} does not match its checksum in {MANIFEST}")
    return graph


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
