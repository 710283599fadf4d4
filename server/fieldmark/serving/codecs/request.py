"""Turns a serialised request into items for the scheduler, and their results into a response."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import ClassVar

from fieldmark.common.errors import Code
from fieldmark.engine.workload import PROFILE_BYTES, Workload, profile_cost
from fieldmark.serving.errors import AccountRefused, RequestRefused
from fieldmark.serving.scheduler.scheduler import Item, Results
from fieldmark_client.messages import MAX_ACCOUNTS
from fieldmark_client.v1.classifier_pb2 import Error

# Bytes. A larger message may hold millions of empty items, which would take gigabytes to parse.
SAFE_TO_PARSE = 2**19
# Parsing pauses, so that others are served: first after longer than an ordinary request takes.
FIRST_PAUSE_SECONDS, PAUSE_SECONDS = 0.002, 0.0005

WorkloadOf = Callable[["ParsedRequest"], Workload]  # Raises if its models are not served.
RoomCheck = Callable[[list[Item]], None] | None  # Raises if there is no room for the items.


class ParsedRequest(ABC):
    """A request of any form. A subclass says how its form is cut up, costed and answered."""

    form: ClassVar[str]  # Tells a worker how to read the accounts and write their results.
    id = ""
    size = 0
    models: Sequence[str] = ()
    model_versions: Mapping[str, str] = {}
    omit_branches = explain = False
    results: asyncio.Future[Results] | None = None  # Once it is submitted.
    error: Error | None = None  # If it is refused as a whole.

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.refused: list[tuple[int, str, bytes]] = []  # Each one's position, cause and result.
        self._pause_at = perf_counter() + FIRST_PAUSE_SECONDS

    async def parse(
        self, message: bytes, workload_of: WorkloadOf, check_room: RoomCheck = None
    ) -> None:
        """Fill `items` and `refused`. Room is checked early too, so that a refusal costs little."""
        self.size = len(message)
        accounts = await self._split(message)
        check_account_count(len(accounts))
        sizes, workload = list(map(len, accounts)), workload_of(self)
        is_usual = sizes and max(sizes) <= PROFILE_BYTES and not (workload.graphs or self.explain)
        if is_usual and not self._may_have_pictures(message):
            self.items = list(map(Item, accounts, map(profile_cost, sizes)))
        else:
            await self._add_each(accounts, workload, check_room)
        if check_room:
            check_room(self.items)

    @abstractmethod
    def error_result(self, account: bytes, code: Code, message: str) -> bytes: ...

    @abstractmethod
    def response(self, results: list[bytes]) -> bytes: ...

    @abstractmethod
    async def _split(self, message: bytes) -> Sequence[bytes]:
        """Set the request's own fields, and return its accounts, or enough to pass the limit."""

    @abstractmethod
    def _may_have_pictures(self, message: bytes) -> bool: ...

    @abstractmethod
    async def _check_large(self, account: bytes) -> None:
        """Raise `AccountRefused` if the account has too many parts to be parsed."""

    @abstractmethod
    def _item(self, account: bytes, workload: Workload) -> Item:
        """Find an account's cost, or raise `AccountRefused`."""

    async def _add_each(
        self, accounts: Sequence[bytes], workload: Workload, check_room: RoomCheck
    ) -> None:
        for position, account in enumerate(accounts):
            if check_room and position == 1:
                check_room(self.items)
            if perf_counter() > self._pause_at:
                await self._pause()
            try:
                if len(account) > SAFE_TO_PARSE:
                    await self._check_large(account)
                self.items.append(self._item(account, workload))
            except AccountRefused as refusal:
                result = self.error_result(account, Code.INVALID_ARGUMENT, str(refusal))
                self.refused.append((position, refusal.cause, result))

    async def _pause(self) -> None:
        await asyncio.sleep(0)
        self._pause_at = perf_counter() + PAUSE_SECONDS

    async def _pause_if_due(self) -> None:
        if perf_counter() > self._pause_at:
            await self._pause()


def check_account_count(count: int) -> None:
    if count > MAX_ACCOUNTS:
        reason = f"too many accounts in one request; the most is {MAX_ACCOUNTS:,}"
        raise RequestRefused("too_many_accounts", reason)
