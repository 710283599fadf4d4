"""Serialise accounts, join them into requests, and match a response's results to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from google.protobuf.message import DecodeError
from grpc import StatusCode

from fieldmark_client.limits import limit_exceeded, too_many_posts
from fieldmark_client.messages import (
    MAX_MESSAGE_BYTES,
    AccountLike,
    RequestError,
    error_of,
    status_of,
    to_account,
)
from fieldmark_client.v1.classifier_pb2 import Account, ClassifyRequest, ClassifyResponse, Result

MAX_ACCOUNT_BYTES = MAX_MESSAGE_BYTES - 2**16  # Leaves room for the rest of the request.
ACCOUNTS_TAG = ClassifyRequest.ACCOUNTS_FIELD_NUMBER << 3 | 2  # Wire type 2: a length follows.


@dataclass(slots=True)
class PackedAccount:
    """An account as it was when it was packed, whatever the caller does with its own copy later.

    A refused account is sent empty, so that the response has a result for `refusal` to replace.
    """

    data: bytes  # A serialised request that holds this account alone.
    refusal: Result | None = None
    has_avatar: bool = False


def pack_account(record: AccountLike) -> PackedAccount:
    try:
        return pack_within_limits(record)
    except ValueError as error:
        refusal = error_of(StatusCode.INVALID_ARGUMENT, valid_utf8(str(error)))
        return PackedAccount(as_request_field(b""), Result(id=id_of(record), error=refusal))


def pack_options(
    models: Sequence[str],
    omit_branches: bool,
    model_versions: Mapping[str, str] | None,
    explain: bool,
) -> bytes:
    """The fields of a request other than its accounts. Equal options give equal bytes."""
    names = [models] if isinstance(models, str) else models
    options = ClassifyRequest(
        models=names, omit_branches=omit_branches, model_versions=model_versions, explain=explain
    )
    return options.SerializeToString(deterministic=True)


def pack_request(accounts: Sequence[PackedAccount], options: bytes) -> bytes:
    """A serialised `ClassifyRequest`. Joining serialised messages merges them."""
    return b"".join([*[account.data for account in accounts], options])


def unpack_response(accounts: Sequence[PackedAccount], serialised: bytes) -> list[Result]:
    """One result for each of the accounts of a request, from its serialised response."""
    try:
        response = ClassifyResponse.FromString(serialised)
    except DecodeError:
        raise bad_response("bytes that are not a response") from None
    if response.HasField("error"):
        raise RequestError(status_of(response.error), response.error.message)
    if len(response.results) != len(accounts):
        raise bad_response(f"{len(response.results):,} results for {len(accounts):,} accounts")
    pairs = zip(accounts, response.results, strict=True)
    return [result if account.refusal is None else account.refusal for account, result in pairs]


def bad_response(what: str) -> RequestError:
    return RequestError(StatusCode.DATA_LOSS, f"the server sent {what}")


def pack_within_limits(record: AccountLike) -> PackedAccount:
    """Raises ValueError if the account is malformed or past a limit."""
    if isinstance(record, Account):
        account = record
    else:
        # Counted first, since converting millions of posts would take minutes.
        posts = record.get("posts") if isinstance(record, Mapping) else None
        if isinstance(posts, list | tuple) and (message := too_many_posts(len(posts))):
            raise ValueError(message)
        account = to_account(record)
    data = account.SerializeToString()
    if message := limit_exceeded(account, len(data)):
        raise ValueError(message)
    if len(data) > MAX_ACCOUNT_BYTES:
        raise ValueError(f"{len(data):,} bytes; the most is {MAX_ACCOUNT_BYTES:,}")
    return PackedAccount(as_request_field(data), has_avatar=bool(account.avatar))


def as_request_field(account: bytes) -> bytes:
    """A serialised account, after its field's tag and its length as a varint."""
    header, length = [ACCOUNTS_TAG], len(account)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    header.append(length)
    return bytes(header) + account


def id_of(record: object) -> str:
    """The id of a refused record, which may itself be what is wrong with it."""
    if isinstance(record, Account):
        return record.id
    given = record.get("id") if isinstance(record, Mapping) else None
    return "" if given is None else valid_utf8(str(given))


def valid_utf8(text: str) -> str:
    """Protobuf refuses a string with a lone surrogate."""
    return text.encode(errors="replace").decode()
