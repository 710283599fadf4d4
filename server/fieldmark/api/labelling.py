"""A user's own labels: list accounts to label, score a model on them, and train on them."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fieldmark.analysis.shares import sample as sheet
from fieldmark.api.inputs import FilePath, Source, check_number, open_input, optional_path
from fieldmark.api.models import engine_for
from fieldmark.common.errors import FieldmarkError, InvalidOption, check_choice
from fieldmark.engine.classifier import SHIPPED
from fieldmark.engine.folders import MANIFEST, SHIPPED_MODELS, check_name
from fieldmark.output.destination import PARTIAL_ADVICE, Destination
from fieldmark.output.formats import choose_format
from fieldmark.output.overlap import DASH
from fieldmark.output.rows import Cell, text_columns, write_rows
from fieldmark.readers.accounts.label_groups import check_group_column, group_columns, group_of
from fieldmark_client import Account

if TYPE_CHECKING:
    from fieldmark.analysis.evaluation.scores import Intervals as Intervals
    from fieldmark.analysis.evaluation.scores import Scores as Scores
    from fieldmark.engine.devices.accelerator import Device
    from fieldmark_export.custom.shipped import ShippedScores

MAX_SEED = 2**32 - 1


class TrainedModel(NamedTuple):
    folder: Path
    report: Path
    scores: "Scores"  # From nested cross-validation.
    shipped: "ShippedScores | None"  # On the same rows, if a shipped model has these labels.


def labels(
    source: Source,
    output: FilePath,
    *,
    sample: int | None = None,
    seed: int = 0,
    population: str = "own",
    **options: Any,
) -> int:
    """Write the accounts, or a random sample of the `population`, as a CSV to label.

    Returns how many.
    """
    check_choice("--population", population, sheet.POPULATIONS)
    check_number("--sample", sample, 1, 10**9 - 1)
    check_number("--seed", seed, 0, MAX_SEED)
    reading, output = open_input(source, **options), Path(output)
    destination = Destination(output, reading, only_own=True)  # Any other file may hold labels.
    output_format = choose_format(None, output, ("csv", "tsv"))
    is_of_all = not sample or population == sheet.ALL
    accounts = (
        each.account for each in reading.records() if is_of_all or not each.is_only_reshared
    )
    rows: Iterable[Sequence[Cell]] = map(sheet.listed_row, accounts)
    if sample:
        drawn = sheet.draw_sample(accounts, sheet.identity_of, sample, seed)
        rows = [sheet.sampled_row(*each) for each in drawn]
        reading.check()  # A sample of only some of the files would be labelled in vain.
    with destination.open() as file:
        if output != DASH:
            file.write("\ufeff")  # Excel reads a CSV as UTF-8 only after a byte-order mark.
        header = sheet.SAMPLE_HEADER if sample else sheet.HEADER
        written = write_rows(file, output_format, text_columns(header), rows)
    reading.finish()
    return written


def evaluate(
    source: Source,
    model: str,
    *,
    threshold: float | None = None,
    labels: FilePath | None = None,
    label_column: str = "label",
    group_column: str | None = None,
    own_models: FilePath | None = None,
    device: "Device" = "auto",
    **options: Any,
) -> "Scores":
    """Score a model on labelled accounts or texts. `labels` is a table of ids and labels."""
    from fieldmark.analysis.evaluation.scores import LabelledPrediction, label_spellings, score

    check_number("--threshold", threshold, 0, 1, whole=False)
    reading = open_input(source, **options)
    engine = engine_for([model], own_models, device)
    manifest = engine.models[model].manifest
    if threshold is not None and len(manifest.labels) != 2:
        raise InvalidOption("--threshold needs a model with two labels")
    spellings = label_spellings(manifest.labels, manifest.other_labels)
    expected = f"a label that is one of {', '.join([*manifest.labels, *manifest.other_labels])}"
    grouped_by = group_columns(group_column, label_column)
    columns: set[str] = set()
    waiting: deque[tuple[str, Hashable]] = deque()

    def labelled_accounts() -> Iterator[Account]:
        for record, label in reading.labelled(label_column, optional_path(labels), model):
            if truth := spellings.get(label.casefold()):
                columns.update(record.fields)
                waiting.append((truth, group_of(record, grouped_by)))
                yield record.account
            else:
                reading.log.skip(f"{record.place}: expected {expected}")

    predictions = []
    for result in engine.classify_all(labelled_accounts(), [model], omit_branches=True):
        truth, group = waiting.popleft()
        predictions.append(LabelledPrediction.of(truth, result, model, group))
    if not predictions:
        where = ", ".join(map(str, reading.files)) or "the input"
        raise FieldmarkError(f"no account in {where} has {expected}")
    check_group_column(group_column, columns)
    return score(manifest.labels, predictions, manifest.other_labels, threshold)


def train(
    source: Source,
    name: str,
    out: FilePath,
    *,
    base: str | None = None,
    labels: FilePath | None = None,
    label_column: str = "label",
    group_column: str | None = None,
    plain_text: bool = False,
    tune: bool = False,
    trials: int = 30,
    seed: int = 0,
    on_read: Callable[[int], object] = lambda _: None,
    **options: Any,
) -> TrainedModel:
    """Train on labelled accounts or texts, and write the model to `out`/`name`.

    The report quotes the data, so it goes beside that folder.
    `on_read` is given the number of labelled rows, before training starts.
    """
    check_name(name)
    check_choice("--base", base, (None, *SHIPPED))
    check_number("--trials", trials, 1)
    check_number("--seed", seed, 0, MAX_SEED)
    from fieldmark.engine.manifest import read_manifest
    from fieldmark_export.custom.dataset import build_dataset
    from fieldmark_export.custom.train import TrainOptions, train_custom
    from fieldmark_export.files import check_replaceable, replace_folder

    reading, folder = open_input(source, **options), Path(out, name)
    check_replaceable(folder)
    label_file = optional_path(labels)
    report = Destination(
        Path(out, f"{name}.report.html"), reading, [label_file], named_by_user=False
    )
    reading.exclude(folder)
    rows = list(reading.labelled(label_column, label_file, base))
    on_read(len(rows))
    if (cause := report.shortfall()) and (report.path.exists() or (folder / MANIFEST).exists()):
        raise FieldmarkError(f"{cause}, so {folder} is left as it was.\n{PARTIAL_ADVICE}")
    check_group_column(group_column, {key for record, _ in rows for key in record.fields})
    start = SHIPPED_MODELS / base if base else None
    grouped_by = group_columns(group_column, label_column)
    dataset = build_dataset(rows, grouped_by, seed, read_manifest(start) if start else None)
    settings = TrainOptions(plain_text, trials if tune else 0, seed, start)
    trained = train_custom(dataset, name, settings)
    with report.open() as file:
        file.write(trained.report)
        file.flush()
        replace_folder(folder, trained.files)
    return TrainedModel(folder, report.path, trained.scores, trained.shipped)
