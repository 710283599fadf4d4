"""A model folder: `manifest.json` and the ONNX files that it names."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from fieldmark.common.errors import FieldmarkError
from fieldmark.engine.features.featurisers import MeasureFeaturiser, NgramFeaturiser
from fieldmark.engine.features.input_table import BranchInput
from fieldmark.engine.features.settings import Settings
from fieldmark.engine.features.text.alphabet import AlphabetVersion
from fieldmark.engine.features.text.ngrams import Ngrams
from fieldmark.engine.folders import MANIFEST
from fieldmark.engine.workload import GraphCost
from fieldmark_client.v1.classifier_pb2 import ModelInfo

FORMAT_VERSION = 3
# Each version only added keys, whose defaults are what the earlier ones meant.
READABLE_VERSIONS = (1, 2, FORMAT_VERSION)
# The keys that change no prediction, and so are left out of a model's version.
UNVERSIONED: dict[str, Any] = {
    **dict.fromkeys(("format_version", "version", "description", "credits", "scores"), True),
    "share_calibration": True,
    "branches": {"__all__": {"cost"}},
}


class BranchSpec(Settings):
    name: str
    input: BranchInput
    classes: tuple[str, ...]  # The model's labels, then "nothing" if the branch can abstain.
    graph: str
    cuda_graph: str | None = None
    cost: GraphCost | None = None  # For a graph that the usual estimates do not cover.

    def graph_for(self, is_cuda: bool) -> str:
        return self.cuda_graph if is_cuda and self.cuda_graph else self.graph


class CombinerSpec(Settings):
    graph: str
    context: MeasureFeaturiser | None = None  # What else it needs to weigh the branches.


class Credit(Settings):
    name: str
    source: str
    terms: str


class ShareCalibration(Settings):
    """How shares are estimated from scores. The protobuf message of this name has the details."""

    base_rates: tuple[float, ...]
    damping: float
    sharpness: float
    shift_allowance: float
    fixed_allowance: float
    score_histograms: tuple[float, ...]
    usual_misfit: float


class Manifest(Settings):
    format_version: int = FORMAT_VERSION
    version: str = ""  # `with_version` sets it. The one in a file is only for people to read.
    description: str
    labels: tuple[str, ...]
    # Other labels that data may carry, each with the model's labels that agree with it.
    other_labels: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    alphabet: AlphabetVersion = 1
    branches: tuple[BranchSpec, ...]
    combiner: CombinerSpec | None = None  # Without one, the only branch decides.
    # Which of an account's statements about itself decide the label, whatever the branches say.
    statements: Literal["pronouns", "automation"] | None = None
    # The probability that a label needs, if the account is in an unfamiliar language.
    least_confidence: float = 0
    # How much of its text must be so. With "every_field", one more post cannot take a label away.
    unfamiliar_in: Literal["any_field", "every_field"] = "any_field"
    share_calibration: ShareCalibration | None = None
    checksums: dict[str, str]
    credits: tuple[Credit, ...] = ()
    scores: dict[str, float] = Field(default_factory=dict)

    @model_validator(mode="after")
    def is_whole(self) -> Self:
        if not self.combiner and len(self.branches) != 1:
            raise ValueError("it needs a combiner, unless it has one branch")
        named = {self.combiner.graph} if self.combiner else set()
        for branch in self.branches:
            feeds = getattr(branch.input.featuriser, "feeds", ())
            named |= {feed.tokens.tokenizer for feed in feeds if getattr(feed, "tokens", None)}
            named |= {branch.graph, branch.graph_for(is_cuda=True)}
        if unchecked := named - self.checksums.keys():
            raise ValueError(f"{min(unchecked)} has no checksum")
        return self

    @property
    def context(self) -> MeasureFeaturiser | None:
        return self.combiner.context if self.combiner else None

    def describe(self, name: str) -> ModelInfo:
        return ModelInfo(
            name=name,
            branches=[branch.name for branch in self.branches],
            **self.model_dump(include={"version", "description", "labels", "share_calibration"}),
        )

    @cached_property
    def familiar_inputs(self) -> tuple[BranchInput, ...]:
        """An account's language is familiar if one of these would run on it.

        The first runs if no field is unfamiliar, and each other if one field has familiar text.
        """
        limits = tuple({each: None for branch in self.branches for each in branch.input.languages})
        inputs = [BranchInput(featuriser=MeasureFeaturiser(), languages=limits)]
        if self.unfamiliar_in == "every_field":
            for field in dict.fromkeys(each.field for each in limits):
                words = NgramFeaturiser(families=(Ngrams(field, "word", 1, 1, bits=8),))
                own = tuple(each for each in limits if each.field == field)
                inputs.append(BranchInput(featuriser=words, languages=own))
        return tuple(inputs)


def with_version(manifest: Manifest) -> Manifest:
    """A copy whose version is a digest of its settings and its graphs' checksums.

    Keys at their defaults are left out, so that a release that adds one changes no version.
    """
    settings = manifest.model_dump(mode="json", exclude=UNVERSIONED, exclude_defaults=True)
    kinds = [branch.input.featuriser.kind for branch in manifest.branches]  # Each is a default.
    digest = checksum(json.dumps([settings, kinds], sort_keys=True).encode())
    return manifest.model_copy(update={"version": digest[:12]})


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        found = content.get("format_version") if isinstance(content, dict) else None
        if found not in READABLE_VERSIONS:
            raise FieldmarkError(
                f"{path} has format version {found}; this Fieldmark reads up to {FORMAT_VERSION}"
            )
        return with_version(Manifest.model_validate(content))
    except ValidationError as error:
        first = error.errors()[0]
        fault = filter(None, [".".join(map(str, first["loc"])), first["msg"]])
        raise FieldmarkError(f"{path} is not valid: {': '.join(fault)}") from error
    except (OSError, ValueError) as error:
        raise FieldmarkError(f"cannot read {path}: {error}") from error


def manifest_text(manifest: Manifest) -> bytes:
    return with_version(manifest).model_dump_json(indent=2, exclude_none=True).encode() + b"\n"


def check_files(folder: Path, manifest: Manifest) -> None:
    for name, expected in manifest.checksums.items():
        try:
            if file_checksum(folder / name) != expected:
                raise FieldmarkError(f"{folder / name} does not match its checksum in {MANIFEST}")
        except OSError as error:
            raise FieldmarkError(f"cannot read {folder / name}: {error.strerror}") from error


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
