"""Trained branches and their combiner, as the files of a model folder."""

from collections.abc import Sequence
from typing import Any

from fieldmark.engine.features.text.alphabet import LATEST
from fieldmark.engine.folders import MANIFEST
from fieldmark.engine.manifest import CombinerSpec, Manifest, checksum, manifest_text
from fieldmark_export.stacking import TrainedBranch, TrainedCombiner

COMBINER_FILE = "combiner.onnx"


def model_files(
    branches: Sequence[TrainedBranch], combiner: TrainedCombiner, **about: Any
) -> dict[str, bytes]:
    """`about` is the rest of the manifest: labels, description, credits and so on."""
    files = {name: graph for branch in branches for name, graph in branch.graphs.items()}
    files[COMBINER_FILE] = combiner.graph
    specs = tuple(branch.spec for branch in branches)
    checksums = {name: checksum(graph) for name, graph in files.items()}
    manifest = Manifest(
        alphabet=about.pop("alphabet", LATEST),
        branches=specs,
        combiner=CombinerSpec(context=combiner.context, graph=COMBINER_FILE),
        checksums=checksums,
        **about,
    )
    return files | {MANIFEST: manifest_text(manifest)}
