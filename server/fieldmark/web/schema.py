"""The GraphQL API."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import strawberry
from graphql import GraphQLError
from strawberry.extensions import MaxAliasesLimiter, MaxTokensLimiter, QueryDepthLimiter

from fieldmark.api import Classifier
from fieldmark.errors import FieldmarkError, InvalidInput, ServerDown
from fieldmark.lookup.errors import LookupFailed
from fieldmark.lookup.networks import Lookups
from fieldmark.web import jobs
from fieldmark.web.cards import Card, card_for
from fieldmark_client import RequestError, to_account

MAX_DEPTH, MAX_TOKENS, MAX_ALIASES = 4, 2000, 10

Stage = strawberry.enum(jobs.Stage)


@dataclass
class Services:
    connect: Callable[[], Classifier]
    lookups: Lookups
    jobs: jobs.Jobs


@strawberry.input(description="Every field may be absent.")
class AccountInput:
    name: str | None = None
    screen_name: str | None = None
    description: str | None = None
    followers: int | None = None
    following: int | None = None
    post_count: int | None = None
    declared_bot: bool | None = strawberry.field(default=None, description="Its network's flag.")
    posts: list[str] | None = None
    avatar: str | None = strawberry.field(default=None, description="A picture file, in base64.")


@strawberry.type
class Failure:
    code: str
    message: str


@strawberry.type(description="The report on a dump that was sent to POST /reports.")
class Report:
    stage: jobs.Stage
    records_read: int
    records_skipped: int
    accounts: int
    notes: list[str]
    failure: Failure | None
    url: str | None


@strawberry.type
class Query:
    @strawberry.field
    async def classify(self, info: strawberry.Info[Services], account: AccountInput) -> Card | None:
        with graphql_errors():
            try:
                posts = [{"text": text} for text in account.posts or ()]
                described = to_account(vars(account) | {"posts": posts})
            except ValueError as error:
                raise InvalidInput(str(error)) from None
            return await asyncio.to_thread(lambda: card_for(described, info.context.connect()))

    @strawberry.field
    async def lookup(self, info: strawberry.Info[Services], handle: str) -> Card | None:
        with graphql_errors():
            classifier = await asyncio.to_thread(info.context.connect)  # Before X is paid.
            account, notes = await info.context.lookups.find(handle)
            return await asyncio.to_thread(card_for, account, classifier, notes)

    @strawberry.field
    def report(self, info: strawberry.Info[Services], id: strawberry.ID) -> Report | None:
        if not (job := info.context.jobs.by_id.get(id)):
            return None
        stage, error = job.stage, job.error
        return Report(
            stage=stage,
            records_read=job.reading.log.read,
            records_skipped=job.reading.log.skipped,
            accounts=job.reading.log.accounts,
            notes=job.notes,
            failure=Failure(code=code_of(error), message=job.named(str(error))) if error else None,
            url=f"/reports/{id}/report.html" if stage == jobs.Stage.DONE else None,
        )


def code_of(error: Exception) -> str:
    if isinstance(error, LookupFailed):
        return error.code
    if isinstance(error, ServerDown | RequestError):
        return "SERVER_DOWN"
    return "BAD_INPUT" if isinstance(error, FieldmarkError) else "INTERNAL"


@contextmanager
def graphql_errors() -> Iterator[None]:
    try:
        yield
    except (FieldmarkError, RequestError) as error:
        raise GraphQLError(str(error), extensions={"code": code_of(error)}) from None


class QuietSchema(strawberry.Schema):
    def process_errors(self, errors: list[GraphQLError], execution_context: Any = None) -> None:
        """By default each is logged with its query, which may hold an account."""
        for error in errors:
            if error.original_error and not isinstance(error.original_error, GraphQLError):
                logging.getLogger(__name__).error("a query failed (%s)", type(error.original_error))


schema = QuietSchema(
    Query,
    extensions=[
        lambda: MaxTokensLimiter(MAX_TOKENS),
        lambda: QueryDepthLimiter(MAX_DEPTH),
        lambda: MaxAliasesLimiter(MAX_ALIASES),
    ],
)
