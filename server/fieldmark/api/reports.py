"""A whole dump's report and tables."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fieldmark.analysis.shares.sample import POPULATIONS
from fieldmark.api.inputs import FilePath, Names, Source, as_tuple, open_input, optional_path
from fieldmark.api.models import list_models, open_models, take_connection
from fieldmark.api.spread import Time, parse_counted_at, parse_zone
from fieldmark.common.errors import FieldmarkError, InvalidOption, check_choice, chosen_models
from fieldmark.engine.classifier import Classifier
from fieldmark.output.overlap import visible_files
from fieldmark.output.record import is_own_output
from fieldmark.readers.reading import Reading

if TYPE_CHECKING:
    from fieldmark.analysis.shares.estimates import ModelShares

ROLES = ["brand", "female", "male"]
NEW_OBJECTS_PER_COLLECTION = 10_000_000


class Report(NamedTuple):
    path: Path  # Of the page. The tables are beside it.
    accounts: int  # All, with those that are only reshared.
    shares: dict[str, "ModelShares"]  # By model.
    summary: list[str]  # Sentences on how the shares were reached.
    only_reshared: int


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """Collect garbage rarely. Walking a report's small objects would be a third of its time."""
    usual = gc.get_threshold()
    gc.set_threshold(NEW_OBJECTS_PER_COLLECTION, *usual[1:])
    try:
        yield
    finally:
        if usual[0] != NEW_OBJECTS_PER_COLLECTION:  # Or it was another thread's report's.
            gc.set_threshold(*usual)


@rare_garbage_collection()
def analyze(
    source: Source,
    out: FilePath,
    *,
    format: str = "csv",
    labels: FilePath | None = None,
    by: Names = (),
    timezone: str | None = None,
    population: str = "own",
    counted_at: Time | None = None,
    own_models: FilePath | None = None,
    role: str = "role",
    classifier: Classifier | None = None,
    on_classified: Callable[[], object] = lambda: None,
    **options: Any,
) -> Report:
    """Write a report on a dump's accounts, cascades and hashtags, with its tables, in `out`.

    `labels` is a labelled sample from `fieldmark.labels`, which corrects the shares. They are given
    by hashtag, by day in `timezone`, and by each column of the input in `by`.
    They are of the dump's "own" accounts and posts, or with `population="all"`, also of those that
    came inside its reshares. `counted_at` is as for `cascades`, in `timezone`.
    `role` names the model that tells brands, women and men apart, such as "role-large".
    `classifier` is for a caller that keeps its models open, as the web app does.
    `on_classified` is called when only the fitting and writing remain.
    `options` are `device`, or `server` with `credentials`, and those of `open_input`.
    """
    from fieldmark.analysis.report import dump, page, provenance, wording

    where = take_connection(options)
    reading, out, sample = open_input(source, **options), Path(out), optional_path(labels)
    page.plotting_library()  # A missing extra raises now, and not after the work.
    from fieldmark.analysis.report import folder

    zone = parse_zone(timezone) if timezone else None
    check_choice("--population", population, POPULATIONS)
    settings = dump.Settings(sample, zone, population, parse_counted_at(counted_at, zone), role)
    check_paths(reading, out, sample)
    files = folder.ReportFolder(out, format, reading, sample)
    named = provenance.PathNames(reading.files, sample, reading.options.avatars, out)
    reading.exclude(out)
    reading.group_by(as_tuple(by), named)
    names = () if role == "role" else models_with_role(role, own_models, where)
    with open_models(names, own_models, omit_branches=True, **where) as connect:
        chosen = connect().renamed(role, "role") if names else classifier or connect()
        analysis = dump.DumpAnalysis(reading, chosen, settings)
    reading.finish()
    if not analysis.accounts:
        raise FieldmarkError("there are no accounts to report on")
    on_classified()
    made = provenance.provenance_of(analysis, reading, named)
    files.write(analysis, made)
    summary = [*wording.population_lines(made), *wording.closing_lines(analysis.figures)]
    return Report(
        out / folder.REPORT,
        len(analysis.accounts),
        analysis.figures,
        summary,
        made["only_reshared"],
    )


def models_with_role(role: str, own_models: FilePath | None, where: dict[str, Any]) -> list[str]:
    """The usual models, with this one in the place of `role`."""
    remote = {name: value for name, value in where.items() if name != "device"}
    models = {model.name: model for model in list_models(own_models, **remote)}
    (name,) = chosen_models([role], models)
    if sorted(models[name].labels) != ROLES:
        raise InvalidOption(f"--role needs a model whose labels are {', '.join(ROLES)}")
    return [name, *(other for other in chosen_models((), models) if other not in (name, "role"))]


def check_paths(reading: Reading, out: Path, sample: Path | None) -> None:
    """Raise unless the report and the sample lie apart from the dump."""
    inputs = [path.resolve() for path in reading.inputs]
    if out.resolve() in inputs:
        raise FieldmarkError(f"{out} is also an input; write to another folder")
    if sample and any(map(sample.resolve().is_relative_to, inputs)):
        raise FieldmarkError(f"{sample} would be read as part of the dump; keep it elsewhere")
    if any(map(out.resolve().is_relative_to, inputs)):
        for path in visible_files(out):
            if not (path.is_file() and is_own_output(path)):
                reading.log.note(f"{path} is not read, since it is in the report's folder")
