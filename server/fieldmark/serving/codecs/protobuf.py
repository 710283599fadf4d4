"""Cuts a protobuf `ClassifyRequest` into accounts, without parsing more of it than it must."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from time import perf_counter

from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import StringValue

from fieldmark.common.errors import Code
from fieldmark.common.wire import FIRST_FIELD_TAG, MAX_FIELDS, fields, nested_search, shallow
from fieldmark.engine.workload import Workload
from fieldmark.serving.codecs.request import SAFE_TO_PARSE, ParsedRequest
from fieldmark.serving.errors import AccountRefused, malformed
from fieldmark.serving.scheduler.scheduler import Item
from fieldmark_client.limits import SMALL_ACCOUNT_BYTES, limit_exceeded
from fieldmark_client.messages import MAX_ACCOUNTS, MAX_POSTS
from fieldmark_client.v1.classifier_pb2 import (
    Account,
    ClassifyRequest,
    ClassifyResponse,
    Error,
    Result,
)

MAX_ACCOUNT_FIELDS = MAX_POSTS + 100
DAMAGED = "it is damaged, or some text in it is not UTF-8"
NOT_AN_ACCOUNT = f"not an Account: {DAMAGED}"

ShallowRequest = shallow(ClassifyRequest, *ClassifyRequest.DESCRIPTOR.fields_by_name)
ShallowResponse = shallow(ClassifyResponse, *ClassifyResponse.DESCRIPTOR.fields_by_name)
Outline = shallow(Account, "screen_name", "name", "description", "avatar", "posts")
has_avatars = nested_search(ClassifyRequest.ACCOUNTS_FIELD_NUMBER, Account.AVATAR_FIELD_NUMBER)


class ProtobufRequest(ParsedRequest):
    form = "protobuf"

    def error_result(self, account: bytes, code: Code, message: str) -> bytes:
        error = Error(code=code, message=message)
        return Result(id=account_id(account), error=error).SerializeToString()

    def response(self, results: list[bytes]) -> bytes:
        error = self.error and self.error.SerializeToString()
        response = ShallowResponse(results=results, request_id=self.id, error=error)
        serialised: bytes = response.SerializeToString()
        return serialised

    async def _split(self, message: bytes) -> Sequence[bytes]:
        try:
            if len(message) <= SAFE_TO_PARSE:
                request = ShallowRequest.FromString(message)
                accounts: list[bytes] = request.accounts[: MAX_ACCOUNTS + 1]
            else:
                accounts, rest = await self._split_large(message)
                request = ShallowRequest.FromString(rest)
            if entries := request.model_versions:
                pins = ShallowRequest(model_versions=entries).SerializeToString()
                self.model_versions = ClassifyRequest.FromString(pins).model_versions
        except DecodeError:
            raise malformed(f"not a ClassifyRequest: {DAMAGED}") from None
        # A slice is a copy, and so does not keep the whole message in memory.
        self.id, self.models = request.request_id, request.models[:]
        self.omit_branches, self.explain = request.omit_branches, request.explain
        return accounts

    async def _split_large(self, message: bytes) -> tuple[list[bytes], bytes]:
        """Cut a large message into its accounts and its other fields, a field at a time."""
        accounts: list[bytes] = []
        rest: list[bytes] = []
        for count, (tag, start, value, end) in enumerate(fields(message)):
            if count == MAX_FIELDS:
                if len(accounts) > MAX_ACCOUNTS:
                    break
                raise malformed(f"over {count:,} fields in one request")
            if tag == FIRST_FIELD_TAG:
                accounts.append(message[value:end])
            else:
                rest.append(message[start:end])
            if perf_counter() > self._pause_at:
                await self._pause()
        return accounts, b"".join(rest)

    def _may_have_pictures(self, message: bytes) -> bool:
        try:
            return len(message) > SAFE_TO_PARSE or has_avatars(message)
        except DecodeError:
            return True

    async def _check_large(self, account: bytes) -> None:
        try:
            for count, _ in enumerate(fields(account)):
                if count == MAX_ACCOUNT_FIELDS:
                    reason = f"too many fields or posts; the most is {MAX_POSTS:,}"
                    raise AccountRefused("text_too_long", reason)
                if perf_counter() > self._pause_at:
                    await self._pause()
        except DecodeError:
            raise AccountRefused("malformed_account", NOT_AN_ACCOUNT) from None

    def _item(self, account: bytes, workload: Workload) -> Item:
        size = len(account)
        try:
            outline = Outline.FromString(account)
            if size > SMALL_ACCOUNT_BYTES and size - len(outline.avatar) > SMALL_ACCOUNT_BYTES:
                # Refused now, so that it does not wait for an isolated worker to do so.
                reason = limit_exceeded(Account.FromString(account), size)
                if reason:
                    raise AccountRefused("text_too_long", reason)
        except DecodeError:
            raise AccountRefused("malformed_account", NOT_AN_ACCOUNT) from None
        return Item(account, *workload.estimate(outline, size))


def read_account(account: bytes, _warn: object) -> Account:
    """Parse an account, in a worker. `handlers/json_form.py` does the same for JSON."""
    try:
        return Account.FromString(account)
    except DecodeError:
        raise ValueError(NOT_AN_ACCOUNT) from None


def account_id(account: bytes) -> str:
    """The id of an account that may be malformed, or "" if it cannot be read."""
    with suppress(DecodeError):
        for tag, _, _, end in islice(fields(account), 1):  # It is usually first.
            # The id is field 1, as in a `StringValue`, which skips all other fields.
            return StringValue.FromString(
                account[:end] if tag == FIRST_FIELD_TAG else account
            ).value
    return ""


def write_result(result: bytes) -> bytes:
    return result
