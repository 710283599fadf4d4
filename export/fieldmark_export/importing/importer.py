"""Import an ONNX classifier: feed its inputs, end it in probabilities, try it and save it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fieldmark.common.errors import FieldmarkError
from fieldmark.engine.arrays import Floats
from fieldmark.engine.features.featurisers import FeedFeaturiser
from fieldmark.engine.features.feeds import CountFeed, Feed, PixelFeed, TextFeed
from fieldmark.engine.features.input_table import BranchInput
from fieldmark.engine.manifest import BranchSpec
from fieldmark.engine.workload import GraphCost
from fieldmark_export.files import new_folder, write_manifest
from fieldmark_export.importing.editor import GraphEditor, load_graph, save_graph
from fieldmark_export.importing.inputs import TOKENIZER_FILE, feeds_for, fields_of
from fieldmark_export.importing.options import ImportOptions, find_graph, with_export_files
from fieldmark_export.importing.outputs import add_probabilities, keep_scores, labels_for, listed
from fieldmark_export.importing.scikit_text import mend_text_steps
from fieldmark_export.importing.trial import Trial, sample_accounts

BRANCH, GRAPH_FILE = "graph", "graph.onnx"
MAX_SECONDS = 8  # For one account. A server takes a batch of 20 seconds to have hung.


class ImportedModel(NamedTuple):
    folder: Path
    version: str
    labels: tuple[str, ...]
    summary: list[str]  # Sentences on what the import took the graph to be.


def import_graph(source: Path, folder: Path, given: ImportOptions) -> ImportedModel:
    options = with_export_files(given, path := find_graph(source))
    editor = GraphEditor(load_graph(path))
    feeds, labels = feeds_for(editor, options), labels_for(editor, options)
    branch_input = BranchInput(featuriser=FeedFeaturiser(feeds=tuple(feeds)))
    output = keep_scores(editor, options.output, len(labels))
    mend_text_steps(editor)
    with new_folder(folder) as new, naming_inputs(editor, feeds):
        if options.tokenizer and any(getattr(feed, "tokens", None) for feed in feeds):
            shutil.copyfile(options.tokenizer, new / TOKENIZER_FILE)
        save_graph(editor.model, new / GRAPH_FILE)
        trial = Trial(new / GRAPH_FILE, branch_input)
        if not np.isfinite(sample := trial.scores(sample_accounts(), "none")).all():
            raise FieldmarkError(f"the graph's output {output} is not a number for some accounts")
        scores = add_probabilities(editor, output, sample, len(labels))
        if not (can_batch := keeps_rows_apart(editor, trial, sample)):
            editor.take_one_row()
        check_cost(cost := trial.cost())
        save_graph(editor.model, new / GRAPH_FILE)
        uses_gpu = can_batch and gains_from_gpu(editor, feeds)
        branch = BranchSpec(
            name=BRANCH,
            input=branch_input,
            classes=labels,
            graph=GRAPH_FILE,
            cuda_graph=GRAPH_FILE if uses_gpu else None,
            cost=cost,
        )
        read = ", ".join(field for feed in feeds for field in fields_of(feed))
        description = f"An imported graph, which reads {read}."
        manifest = write_manifest(new, description=description, labels=labels, branches=[branch])
    summary = [f"It is given {described(feed)}." for feed in feeds]
    summary.append(f"Its output {output} is taken as {scores}, for {listed(labels)}.")
    if rows := editor.inputs[0].shape[0] or not can_batch:
        cause = "depend on its batch" if not can_batch else "come in batches of a fixed size"
        summary.append(f"Its results {cause}, so it runs on {rows:d} at a time.")
    place = "a GPU, if there is one" if uses_gpu else "the CPU"
    summary.append(f"An account takes at least {cost.per_account / 1000:.3g} ms of a core.")
    return ImportedModel(folder, manifest.version, labels, [*summary, f"It runs on {place}."])


@contextmanager
def naming_inputs(editor: GraphEditor, feeds: list[Feed]) -> Iterator[None]:
    """Turn ONNX Runtime's errors into a message that says what the graph was given."""
    try:
        yield
    except (FieldmarkError, OSError):
        raise
    except Exception as error:  # Its errors share no narrower base class.
        raise FieldmarkError(
            f"the graph cannot be run. Its inputs are {listed(editor.inputs)}, and it was given "
            f"{'; '.join(map(described, feeds))}. ONNX Runtime says: {' '.join(str(error).split())}"
        ) from error


def keeps_rows_apart(editor: GraphEditor, trial: Trial, alone: Floats) -> bool:
    """Whether an account gets the same scores in a padded batch as it does alone."""
    if editor.nodes("DynamicQuantizeLinear"):  # It takes one scale from the whole batch.
        return False
    try:
        together = trial.scores(sample_accounts(), "steps")
        return together.shape == alone.shape and np.allclose(together, alone, 2e-3, 2e-4)
    except Exception:  # As when its exporter wrote the example's batch size into a node.
        return False


def gains_from_gpu(editor: GraphEditor, feeds: list[Feed]) -> bool:
    """Networks over pixels or tokens do. CUDA has no operators for strings or scikit-learn's."""
    are_tensors = all(feed.kind == "pixels" or getattr(feed, "tokens", None) for feed in feeds)
    return are_tensors and not any(node.domain == "ai.onnx.ml" for node in editor.graph.node)


def check_cost(cost: GraphCost) -> None:
    if (seconds := (cost.per_account + cost.per_byte * (cost.max_bytes or 0)) / 1e6) > MAX_SECONDS:
        advice = "; give a lower --max-tokens" if cost.max_bytes else ""
        raise FieldmarkError(
            f"one account can take {seconds:.0f} s of a core; the limit is {MAX_SECONDS}{advice}"
        )


def described(feed: Feed) -> str:
    match feed:
        case PixelFeed(frame=frame):
            how = "cropped" if frame.resized else "stretched"
            return f"the avatar, {how} to {frame.height} by {frame.width} pixels"
        case CountFeed(fields=fields, is_required=is_required):
            absent = "an account has them all" if is_required else "an account has any"
            return f"{', '.join(fields)}, if {absent}"
        case TextFeed(fields=fields, tokens=tokens):
            form = f"up to {tokens.max_tokens:,} tokens" if tokens else "a string"
            return f"the text of {', '.join(fields)}, as {form}"
