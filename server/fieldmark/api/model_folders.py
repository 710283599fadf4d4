"""Import, build, list and compare models."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldmark.api.inputs import FilePath, Source, check_number, open_input, optional_path
from fieldmark.api.models import checked_folder, open_models, take_connection
from fieldmark.common.errors import FieldmarkError, InvalidOption, check_choice, chosen_models
from fieldmark.engine.classifier import SHIPPED, Classifier
from fieldmark.engine.folders import SHIPPED_MODELS, check_name, find_models, is_model
from fieldmark.readers.accounts.label_groups import group_columns, group_of

if TYPE_CHECKING:
    from fieldmark.analysis.evaluation.comparison import Comparison as Comparison
    from fieldmark.analysis.evaluation.scores import OtherLabels
    from fieldmark_export.importing.importer import ImportedModel

BUILDABLE = ("role-large",)

Several = Iterable[Any] | str | float | None  # In one string, they have commas between them.


def import_model(
    source: FilePath,
    name: str | None,
    out: FilePath,
    *,
    labels: Several = None,
    reads: Several = None,
    graph_output: str | None = None,
    tokenizer: FilePath | None = None,
    max_tokens: int | None = None,
    size: Several = None,
    resize: int | None = None,
    mean: Several = None,
    std: Several = None,
    bgr: bool = False,
) -> "ImportedModel":
    """Make the model `out`/`name` of an ONNX classifier, or of a Hugging Face export's folder.

    The options are those of `fieldmark models import`. With no `name`, the source's is used.
    """
    from fieldmark_export.importing.importer import import_graph
    from fieldmark_export.importing.options import ImportOptions

    path = Path(source)
    check_name(name := name or path.resolve().name.removesuffix(".onnx"))
    check_number("--max-tokens", max_tokens, 4)
    options = ImportOptions(
        labels=values_of("--labels", labels, str),
        reads=values_of("--reads", reads, str),
        output=graph_output,
        tokenizer=optional_path(tokenizer),
        max_tokens=max_tokens,
        size=values_of("--size", size, int),
        resize=resize,
        mean=values_of("--mean", mean, float),
        std=values_of("--std", std, float),
        bgr=bgr or None,
    )
    return import_graph(path, Path(out, name), options)


def values_of(option: str, given: Several, kind: type) -> tuple[Any, ...] | None:
    if given is None:
        return None
    several = given if isinstance(given, Iterable) else [given]
    try:
        return tuple(
            map(kind, map(str.strip, given.split(",")) if isinstance(given, str) else several)
        )
    except ValueError:
        raise InvalidOption(f"{option} takes numbers with commas between them") from None


def build_model(name: str, out: FilePath) -> Path:
    """Download what a model that is too large to ship needs, and write it to `out`/`name`."""
    check_choice("the model", name, BUILDABLE)
    from fieldmark_export.large.build import build_role_large

    build_role_large(folder := Path(out, name))
    return folder


def compare_models(
    a: FilePath,
    b: FilePath,
    source: Source,
    *,
    labels: FilePath | None = None,
    label_column: str = "label",
    own_models: FilePath | None = None,
    **options: Any,
) -> "Comparison":
    """Run two models, each a name or a folder, and find the accounts whose labels differ.

    Both are scored on the accounts that have a label, their own or from the table `labels`.
    `options` are `device`, or `server` with `credentials`, and those of `open_input`.
    """
    from fieldmark.analysis.evaluation.comparison import Comparison

    where, names = take_connection(options), [os.fspath(a), os.fspath(b)]
    reading, grouped_by = open_input(source, **options), group_columns(None, label_column)
    with open_pair(names, own_models, **where) as classifier:
        models = [next(m for m in classifier.models if m.name == name) for name in names]
        comparison = Comparison(models, [other_labels_of(model.labels) for model in models])
        records = reading.labelled_or_not(label_column, optional_path(labels))
        for result, record in classifier.with_records(records):
            truth, group = record.fields[label_column], group_of(record, grouped_by)
            comparison.add(result, record.account.screen_name, truth, group)
    if unknown := comparison.unknown_labels:
        example = f'such as "{unknown.most_common()[0][0][:40]}"'
        fault = f"is not one that both models have, {example}"
        reading.log.note(f"not scored, since their label {fault}: {unknown.total():,}")
    reading.finish()
    if not comparison.accounts:
        raise FieldmarkError("there are no accounts to compare the models on")
    return comparison


@contextmanager
def open_pair(
    names: Sequence[str], own_models: FilePath | None, device: Any = "auto", **remote: Any
) -> Iterator[Classifier]:
    """Open models by their names, or in this process by their folders too."""
    if remote.get("server"):
        with open_models(names, own_models, device, omit_branches=True, **remote) as connect:
            yield connect()
        return
    from fieldmark.engine.devices.accelerator import accelerator_for
    from fieldmark.engine.engine import Engine

    check_choice("--device", device, ("auto", "cpu", "cuda"))
    paths = {name: Path(name) for name in names if Path(name).is_dir() and is_model(Path(name))}
    folders = paths | find_models(checked_folder(own_models, ()))
    chosen = {name: folders[name] for name in chosen_models(names, folders)}
    engine = Engine(chosen, accelerator_for(device))
    models = [model.describe() for model in engine.select(names)]
    yield Classifier(models, partial(engine.classify_all, names=names, omit_branches=True))


def other_labels_of(labels: Sequence[str]) -> "OtherLabels":
    """What else data may call these labels, if they are a shipped model's."""
    from fieldmark.engine.manifest import read_manifest

    shipped = (read_manifest(SHIPPED_MODELS / name) for name in SHIPPED)
    return next((own.other_labels for own in shipped if set(own.labels) == set(labels)), {})
