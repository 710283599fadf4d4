"""Import an ONNX classifier: feed its inputs, end it in probabilities, try it and save it."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fieldmark.common.errors import FieldmarkError
from fieldmark.engine.arrays import Floats
from fieldmark.engine.features.featurisers import FeedFeaturiser
from fieldmark.engine.features.feeds import Feed, TextFeed
from fieldmark.engine.features.input_table import BranchInput
from fieldmark.engine.manifest import BranchSpec
from fieldmark.engine.workload import GraphCost
from fieldmark_export.files import new_folder, write_manifest
from fieldmark_export.importing.editor import GraphEditor, load_graph, save_graph
from fieldmark_export.importing.inputs import TOKENIZER_FILE, feeds_for, fields_of
from fieldmark_export.importing.options import ImportOptions, find_graph, with_export_files
from fieldmark_export.importing.outputs import (
    add_probabilities,
    check_is_classifier,
    keep_scores,
    labels_for,
    listed,
)
from fieldmark_export.importing.scikit_text import mend_text_steps
from fieldmark_export.importing.summary import described_inputs
from fieldmark_export.importing.trial import Trial, sample_accounts

BRANCH, GRAPH_FILE = "graph", "graph.onnx"
MAX_PADDING = 16
MAX_SECONDS = 8  # For one account. A server takes a batch of 20 seconds to have hung.


class ImportedModel(NamedTuple):
    folder: Path
    version: str
    labels: tuple[str, ...]
    summary: list[str]  # Sentences on what the import took the graph to be.


def import_graph(source: Path, folder: Path, given: ImportOptions) -> ImportedModel:
    options = with_export_files(given, path := find_graph(source))
    check_is_classifier(editor := GraphEditor(load_graph(path)))
    feeds, labels = feeds_for(editor, options), labels_for(editor, options)
    output = keep_scores(editor, options.output, len(labels))
    mend_text_steps(editor)
    with new_folder(folder) as new, naming_inputs(editor, described_inputs(feeds, options)):
        save_graph(editor.model, graph := new / GRAPH_FILE)
        if options.tokenizer and isinstance(feeds[0], TextFeed) and feeds[0].tokens:
            shutil.copyfile(options.tokenizer, new / TOKENIZER_FILE)
            feeds[0] = with_least_padding(graph, feeds[0], feeds[1:])
        trial = Trial(graph, input_of(feeds))
        if not np.isfinite(sample := trial.scores(sample_accounts(), "none")).all():
            raise FieldmarkError(f"the graph's output {output} is not a number for some accounts")
        scores = add_probabilities(editor, output, sample, len(labels))
        if not (can_batch := keeps_rows_apart(editor, trial, sample)):
            editor.take_one_row()
        check_cost(cost := trial.cost())
        save_graph(editor.model, graph)
        branch = BranchSpec(
            name=BRANCH,
            input=input_of(feeds),
            classes=labels,
            graph=GRAPH_FILE,
            cuda_graph=GRAPH_FILE if can_batch and gains_from_gpu(editor, feeds) else None,
            cost=cost,
        )
        read = ", ".join(field for feed in feeds for field in fields_of(feed))
        description = f"An imported graph, which reads {read}."
        manifest = write_manifest(new, description=description, labels=labels, branches=[branch])
    summary = described_inputs(feeds, options)
    summary.append(f'"{output.name}" is taken as {scores}, for {listed(labels)}.')
    if rows := editor.inputs[0].shape[0] or not can_batch:
        cause = "batch size is fixed" if can_batch else "results change in a batch or with padding"
        summary.append(f"Its {cause}, so it runs on {rows:d} at a time.")
    place = "a GPU, if there is one" if branch.cuda_graph else "the CPU"
    longest = f", and the longest text {cost.most / 1000:,.1f}" if cost.max_bytes else ""
    summary.append(f"An account takes about {cost.per_account / 1000:,.3f} ms of a core{longest}.")
    return ImportedModel(folder, manifest.version, labels, [*summary, f"It runs on {place}."])


def input_of(feeds: Sequence[Feed]) -> BranchInput:
    return BranchInput(featuriser=FeedFeaturiser(feeds=tuple(feeds)))


@contextmanager
def naming_inputs(editor: GraphEditor, described: list[str]) -> Iterator[None]:
    """Turn ONNX Runtime's errors into a message that says what the graph was given."""
    try:
        yield
    except (FieldmarkError, OSError):
        raise
    except Exception as error:  # Its errors share no narrower base class.
        said = " ".join(str(error).split())
        raise FieldmarkError(
            f"the graph cannot be run. Its inputs are {listed(editor.inputs)}, whose first axis "
            f"must be the batch. {' '.join(described)} The error is: {said}"
        ) from error


def with_least_padding(graph: Path, feed: TextFeed, others: Sequence[Feed]) -> TextFeed:
    """Pad short texts to the fewest tokens that the graph runs on, as a convolution may need."""
    assert feed.tokens
    shortest = feed.tokens.min_tokens
    for least in range(shortest, min(shortest + MAX_PADDING, feed.tokens.max_tokens)):
        tokens = feed.tokens.model_copy(update={"min_tokens": least})
        one_word = feed.model_copy(update={"tokens": tokens, "fields": ("name",)})
        with suppress(Exception):  # If no length runs, the trial that follows says why.
            Trial(graph, input_of([one_word, *others])).scores(sample_accounts(["a"]), "none")
            return feed.model_copy(update={"tokens": tokens})
    return feed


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
    if (seconds := cost.most / 1e6) > MAX_SECONDS:
        advice = "; give a lower --max-tokens" if cost.max_bytes else ""
        raise FieldmarkError(
            f"one account can take {seconds:.0f} s of a core; the limit is {MAX_SECONDS}{advice}"
        )
