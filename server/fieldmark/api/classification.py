"""Classify accounts: to an iterator, a file or a DataFrame."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fieldmark.api.inputs import FilePath, Names, Source, as_tuple, open_input
from fieldmark.api.lookups import look_up
from fieldmark.api.models import open_models, take_connection
from fieldmark.common.errors import InvalidInput, InvalidOption
from fieldmark.output.destination import Destination
from fieldmark.output.formats import choose_format
from fieldmark.output.results import columns_of, row_of, write_results
from fieldmark.output.resume import Answered, ResumableResults
from fieldmark.readers.frames import Frame, read_frame
from fieldmark.readers.items import Record, text_record
from fieldmark.readers.options import ReadOptions
from fieldmark.readers.reading import Reading
from fieldmark_client import Result

if TYPE_CHECKING:
    from pandas import DataFrame


class ResultCounts(NamedTuple):
    written: int
    kept: int  # From the run that was resumed.
    unlabelled: dict[str, int]  # By model, among those written.


def classify(
    accounts: Source = (), models: Names = (), own_models: FilePath | None = None, **options: Any
) -> Iterator[Result]:
    """Yield a result for each account, in order, and then one for each author of posts.

    A dict that cannot be read gets a result with an `error`. `options` are those of `open_input`;
    `texts`, and `handles` with `x_token`, which are classified first; `device`, or `server` with
    `credentials`, for where the models run; and `omit_branches`, which is faster.
    """
    where, omit = take_connection(options), options.pop("omit_branches", False)
    reading, records = open_accounts(accounts, **options)
    with ExitStack() as stack:  # A wrong model or address raises now, not at the first result.
        connect = stack.enter_context(open_models(models, own_models, omit_branches=omit, **where))
        classifier, connection = connect(), stack.pop_all()

    def results() -> Iterator[Result]:
        with connection:
            yield from (result for result, _ in classifier.with_records(records))
        reading.finish()

    return results()


def classify_to_file(
    accounts: Source,
    output: FilePath,
    models: Names = (),
    own_models: FilePath | None = None,
    *,
    format: str | None = None,
    resume: bool = False,
    **options: Any,
) -> ResultCounts:
    """Write what `classify` gives, with its `options`. `resume` goes on from an earlier run."""
    where, omit = take_connection(options), options.pop("omit_branches", False)
    reading, records = open_accounts(accounts, **options)
    format = choose_format(format, Path(output))
    destination = Destination(Path(output), reading)
    is_resumable = not destination.is_stream and format != "table"
    if resume and not is_resumable:
        raise InvalidOption("--resume needs -o FILE, as jsonl, csv, tsv or parquet")
    omit = omit or format != "jsonl"  # No other format has them.
    with open_models(models, own_models, omit_branches=omit, **where) as connect:
        classifier = connect()
        unlabelled = Counter({model.name: 0 for model in classifier.models})
        pairs = (
            (count_unlabelled(result, unlabelled), record)
            for result, record in classifier.with_records(records)
        )
        kept = 0
        if is_resumable:
            content = partial(content_of, frozenset(as_tuple(options.get("handles"))))
            settings = reading_settings(reading.options) | {"--omit-branches": omit}
            answered = (Answered(r, each.account.screen_name, content(each)) for r, each in pairs)
            resumable = ResumableResults(destination, format, classifier.models, settings)
            kept = resumable.write(answered, map(content, records) if resume else None)
        else:
            results = ((result, record.account.screen_name) for result, record in pairs)
            with destination.open() as file:
                write_results(file, format, results, classifier.models)
    reading.finish()
    return ResultCounts(reading.log.accounts - kept, kept, dict(unlabelled))


def classify_frame(
    frame: "DataFrame", models: Names = (), own_models: FilePath | None = None, **options: Any
) -> "DataFrame":
    """Classify a frame's rows into a frame with its index. A post gets its author's result.

    `options` are `device`, or `server` with `credentials`, and those of `open_input`.
    """
    import pandas

    if not isinstance(frame, pandas.DataFrame):
        raise InvalidInput(f"expected a DataFrame, not {type(frame).__name__}; use classify")
    where = take_connection(options)
    reading = open_input((), **options)
    with open_models(models, own_models, omit_branches=True, **where) as connect:
        classifier = connect()
        records, positions = read_frame(Frame(frame), reading.options, reading.log)
        rows = [
            row_of(result, record.account.screen_name, classifier.models)
            for result, record in classifier.with_records(records)
        ]
    table = pandas.DataFrame(rows, columns=list(columns_of(classifier.models)))
    return table.reindex(positions).set_axis(frame.index)


def open_accounts(
    source: Source, texts: Names = (), handles: Names = (), x_token: str | None = None, **given: Any
) -> tuple[Reading, Iterator[Record]]:
    """Open a source, and give the records of the texts, of the handles, and then of the source."""
    reading = open_input(source, **given)

    def records() -> Iterator[Record]:
        for number, text in enumerate(as_tuple(texts), start=1):
            reading.log.count_read()
            reading.log.count_account()
            yield text_record("--text", text, str(number), {})
        yield from look_up(as_tuple(handles), x_token, reading)
        yield from reading.records(one_for_one=True)

    return reading, records()


def content_of(handles: Collection[str], record: Record) -> bytes:
    """What a resumed run compares. Of an account that is looked up, only the id stays the same."""
    if record.place in handles:
        return record.account.id.encode()
    return record.account.SerializeToString(deterministic=True)


def reading_settings(options: ReadOptions) -> dict[str, object]:
    """The options that a resumed run must share. No path is among them, since files may move."""
    return {
        "--encoding": options.encoding,
        "--date-order": options.date_order,
        "--column": dict(sorted(options.columns.items())),
        "--text-column": options.text_column,
        "--per": options.per,
        "--avatars": options.avatars is not None,
    }


def count_unlabelled(result: Result, counts: Counter[str]) -> Result:
    """Add the result to the count of each model that gave it no label."""
    for name in counts:
        counts[name] += name not in result.predictions or not result.predictions[name].label
    return result
