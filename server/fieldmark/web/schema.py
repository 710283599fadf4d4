"""The GraphQL API: its queries and mutations, and the types of an upload's report."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import strawberry
from graphql import GraphQLError
from strawberry.extensions import MaxAliasesLimiter, MaxTokensLimiter, QueryDepthLimiter

from fieldmark.api import Classifier, inspection
from fieldmark.api.pages import Lookups
from fieldmark.web.cards import AccountInput, Card, card_for, described_account
from fieldmark.web.failures import code_of, graphql_errors
from fieldmark.web.jobs import Job, Jobs, Stage

MAX_DEPTH, MAX_TOKENS, MAX_ALIASES = 4, 2000, 10
NAMES_SHOWN = 3
HAS_HEADER = "Whether the first row names the columns, where they are chosen by position."

strawberry.enum(Stage)


@strawberry.type
class Failure:
    code: str
    message: str


@strawberry.type
class Column:
    name: str
    field: str | None = strawberry.field(description="Null if it is not read.")
    looks_like: str | None = strawberry.field(description="What one that is not read may be.")
    values: list[str] = strawberry.field(description="From the first rows.")


@strawberry.type
class ColumnChoice:
    field: str
    column: str = strawberry.field(description="A name or a position. Empty leaves the field out.")


@strawberry.input
class ColumnChoiceInput(ColumnChoice):
    pass


@strawberry.type(description="What the user has said about the files. Null is the default.")
class Choices:
    columns: list[ColumnChoice]
    date_order: str | None
    encoding: str | None
    has_header: bool | None
    per: str | None
    by: list[str]
    counted_at: str | None


@strawberry.input(description="How some of the files are read, whatever is chosen for the rest.")
class FileChoicesInput:
    paths: list[str] = strawberry.field(description="As a layout gives them.")
    columns: list[ColumnChoiceInput] | None = None
    date_order: str | None = None
    encoding: str | None = None
    has_header: bool | None = strawberry.field(default=None, description=HAS_HEADER)


@strawberry.input(description="The options of `fieldmark analyze` that have these names.")
class ChoicesInput:
    columns: list[ColumnChoiceInput] | None = None
    date_order: str | None = None
    encoding: str | None = None
    has_header: bool | None = strawberry.field(default=None, description=HAS_HEADER)
    per: str | None = None
    by: list[str] | None = None
    counted_at: str | None = None
    by_file: list[FileChoicesInput] | None = None


@strawberry.type(description="How some of the upload's files are read.")
class Layout:
    files: str
    paths: list[str] = strawberry.field(description="Every one of them, within the upload.")
    format: str
    has_header: bool = strawberry.field(description="If not, the columns are numbered from 1.")
    columns: list[Column] = strawberry.field(description="None for a network's own format.")
    remarks: list[str]
    choices: Choices = strawberry.field(description="Those that hold for these files.")


@strawberry.type(description="The report on a dump that was sent to POST /reports.")
class Report:
    id: strawberry.ID
    name: str
    created_at: datetime
    stage: Stage
    records_read: int
    records_skipped: int
    accounts: int
    only_reshared: int = strawberry.field(description="Of those, once it is done.")
    notes: list[str]
    left_out: list[str] = strawberry.field(description="Why some of several files gave nothing.")
    failure: Failure | None
    url: str | None = strawberry.field(description="Of the latest try that gave a report.")
    files: list[str] = strawberry.field(description="By name. They are beside the page.")
    layouts: list[Layout] = strawberry.field(description="Known once it is done or has failed.")
    choices: Choices
    can_remake: bool = strawberry.field(description="Whether its upload is kept.")
    needs_choices: bool = strawberry.field(description="Whether a message asks for a choice.")


@dataclass
class Services:
    connect: Callable[[], Classifier]
    lookups: Lookups
    jobs: Jobs


Info = strawberry.Info[Services, None]


@strawberry.type
class Query:
    @strawberry.field
    async def classify(self, info: Info, account: AccountInput) -> Card | None:
        with graphql_errors():
            described, notes = described_account(account)
            classifier = await asyncio.to_thread(info.context.connect)
            return await asyncio.to_thread(card_for, described, classifier, notes)

    @strawberry.field
    async def lookup(self, info: Info, handle: str) -> Card | None:
        with graphql_errors():
            classifier = await asyncio.to_thread(info.context.connect)  # Before X is paid.
            account, notes = await info.context.lookups.find(handle)
            return await asyncio.to_thread(card_for, account, classifier, notes)

    @strawberry.field
    def report(self, info: Info, id: strawberry.ID) -> Report | None:
        job = info.context.jobs.by_id.get(id)
        return report_of(job) if job else None

    @strawberry.field
    def reports(self, info: Info) -> list[Report]:
        return list(map(report_of, reversed(info.context.jobs.by_id.values())))


@strawberry.type(description="Each gives null or false if there is no such report.")
class Mutation:
    @strawberry.mutation
    def cancel_report(self, info: Info, id: strawberry.ID) -> Report | None:
        if not (job := info.context.jobs.by_id.get(id)):
            return None
        job.cancel()
        return report_of(job)

    @strawberry.mutation
    def remake_report(self, info: Info, id: strawberry.ID, choices: ChoicesInput) -> Report | None:
        if not (job := info.context.jobs.by_id.get(id)):
            return None
        with graphql_errors():
            return report_of(info.context.jobs.restart(job, options_of(choices, job.uploads)))

    @strawberry.mutation
    def delete_report(self, info: Info, id: strawberry.ID) -> bool:
        if job := info.context.jobs.by_id.get(id):
            info.context.jobs.delete(job)
        return job is not None


def report_of(job: Job) -> Report:
    stage, log = job.stage, job.reading.log  # The stage first, since it is set last.
    is_done, error = stage == Stage.DONE, job.error if stage == Stage.FAILED else None
    finished = job.finished
    return Report(
        id=strawberry.ID(job.id),
        name=listed(job.names),
        created_at=job.created_at,
        stage=stage,
        records_read=log.read,
        records_skipped=log.skipped,
        accounts=log.accounts,
        only_reshared=job.only_reshared,
        notes=list(map(job.shown, job.notes)),
        left_out=list(map(job.shown, job.reading.failures)) if is_done else [],
        failure=Failure(code=code_of(error), message=job.shown(str(error))) if error else None,
        url=f"/reports/{job.id}/{finished.page}" if finished else None,
        files=finished.files if finished else [],
        layouts=[layout_of(each, job) for each in job.layouts],
        choices=choices_of(job.choices),
        can_remake=job.has_upload,
        needs_choices=job.needs_choices,
    )


def layout_of(layout: inspection.Layout, job: Job) -> Layout:
    own = job.choices.get("by_file", {}).get(layout.files[0], {})
    return Layout(
        files=job.shown(listed(layout.files)),
        paths=[name.removeprefix(f"{job.uploads}/") for name in layout.files],
        format=layout.format,
        has_header=layout.has_header,
        columns=[Column(**each._asdict()) for each in layout.columns],
        remarks=list(map(job.shown, layout.remarks)),
        choices=choices_of(job.choices | own),
    )


def options_of(choices: ChoicesInput, uploads: Path) -> dict[str, Any]:
    """The choices as keyword arguments."""
    by_file = {
        f"{uploads}/{path}": chosen_in(each, "paths")
        for each in choices.by_file or ()
        for path in each.paths
    }
    return without_blanks(chosen_in(choices, "by_file") | {"by_file": without_blanks(by_file)})


def chosen_in(choices: ChoicesInput | FileChoicesInput, other: str) -> dict[str, Any]:
    columns = {each.field: each.column for each in choices.columns or ()}
    return without_blanks(vars(choices) | {"columns": columns, other: None})


def without_blanks(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


def listed(names: list[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def choices_of(chosen: dict[str, Any]) -> Choices:
    columns = chosen.get("columns", {}).items()
    return Choices(
        columns=[ColumnChoice(field=field, column=column) for field, column in columns],
        date_order=chosen.get("date_order"),
        encoding=chosen.get("encoding"),
        has_header=chosen.get("has_header"),
        per=chosen.get("per"),
        by=chosen.get("by", []),
        counted_at=chosen.get("counted_at"),
    )


class QuietSchema(strawberry.Schema):
    def process_errors(self, errors: list[GraphQLError], execution_context: Any = None) -> None:
        """Log only an unexpected error's type. The default logs its query, and so accounts."""
        for error in errors:
            if error.original_error and not isinstance(error.original_error, GraphQLError):
                logging.getLogger(__name__).error("a query failed (%s)", type(error.original_error))


schema = QuietSchema(
    Query,
    Mutation,
    extensions=[
        lambda: MaxTokensLimiter(MAX_TOKENS),
        lambda: QueryDepthLimiter(MAX_DEPTH),
        lambda: MaxAliasesLimiter(MAX_ALIASES),
    ],
)
