"""The contract's limits, and conversions between its messages and Python's own types."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from numbers import Integral
from typing import Any

import grpc
from google.protobuf import json_format

from fieldmark_client.aliases import check_aliases
from fieldmark_client.v1.classifier_pb2 import Account, Error, ModelInfo, Post, Result

DEFAULT_ADDRESS = "127.0.0.1:50051"
MAX_ACCOUNTS = 1024
MAX_MESSAGE_BYTES = 32 * 2**20
MAX_TEXT = 2**17  # Characters in one name, handle, bio or post.
MAX_POSTS = 20_000  # In one account.
MAX_TEXT_BYTES = 8 * 2**20  # One serialised account, less its avatar.
# Keyed by text: NumPy's booleans are not `bool`, and pandas turns them into floats beside a NaN.
BOOLEANS = {"True": True, "1": True, "1.0": True, "False": False, "0": False, "0.0": False}
FIELD_NAMES = {
    name
    for field in (*Account.DESCRIPTOR.fields, *Post.DESCRIPTOR.fields)
    for name in (field.name, field.json_name)
}
STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}

AccountLike = Account | Mapping[str, Any]


class RequestError(Exception):
    """A whole call failed: no server, a refused request, a bad response or a closed client."""

    def __init__(self, code: grpc.StatusCode, message: str | None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message or code.name

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


@contextmanager
def request_errors() -> Iterator[None]:
    """Raise gRPC's errors as RequestError."""
    try:
        yield
    except grpc.RpcError as error:
        raise RequestError(error.code(), error.details()) from None


def client_closed() -> RequestError:
    return RequestError(grpc.StatusCode.CANCELLED, "the client is closed")


def error_of(code: grpc.StatusCode, message: str) -> Error:
    return Error(code=code.value[0], message=message)


def status_of(error: Error) -> grpc.StatusCode:
    return STATUS_CODES.get(error.code, grpc.StatusCode.UNKNOWN)


def to_account(record: AccountLike) -> Account:
    """Make an account from its JSON form. Unknown fields are ignored; bad ones raise ValueError.

    So does a field under another of its usual names, such as `bio` for `description`.
    """
    if isinstance(record, Account):
        return record
    account = parse_account(record)
    check_aliases(Account.DESCRIPTOR, record)
    for post in record.get("posts") or ():
        check_aliases(Post.DESCRIPTOR, post)
    return account


def parse_account(record: Mapping[str, Any]) -> Account:
    """As `to_account`, but every key that is not a field's own name is ignored."""
    if not isinstance(record, Mapping):
        raise ValueError(f"expected an account, not a {type(record).__name__}")
    fields = json_fields(record)
    if isinstance(posts := fields.get("posts"), list | tuple):
        if not all(isinstance(post, Mapping) for post in posts):
            raise ValueError('each of "posts" must be an object, such as {"text": "Hello"}')
        fields["posts"] = [json_fields(post) for post in posts]
    try:
        return json_format.ParseDict(fields, Account(), ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise ValueError(str(error)[:200]) from error


def json_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """The known fields, with Python's own values converted where JSON needs a string."""
    fields = {}
    for key, value in record.items():
        if key not in FIELD_NAMES:  # Protobuf fails on some unknown keys, such as numbers.
            continue
        if key in ("id", "reshare_of") and not isinstance(value, str):
            fields[key] = str(value) if isinstance(value, Integral) else value
        elif key == "avatar" and isinstance(value, bytes | bytearray | memoryview):
            fields[key] = base64.b64encode(value).decode()
        elif key == "declared_bot":
            fields[key] = BOOLEANS.get(str(value), value)
        else:
            fields[key] = value.isoformat() if isinstance(value, datetime) else value
    return fields


def by_key(entries: Mapping[str, Any]) -> dict[str, Any]:
    """A message's map as a sorted dict. It avoids `items`, which protobuf runs in Python."""
    return {key: entries[key] for key in sorted(entries)}


def model_to_dict(model: ModelInfo) -> dict[str, Any]:
    return json_format.MessageToDict(
        model, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def to_dict(result: Result) -> dict[str, Any]:
    """A result in its JSON form, with keys in a stable order."""
    record: dict[str, Any] = {"id": result.id, "predictions": {}}
    for name, prediction in by_key(result.predictions).items():
        record["predictions"][name] = {
            "label": prediction.label,
            **({"reason": prediction.reason} if prediction.reason else {}),
            "probabilities": by_key(prediction.probabilities),
            "model_version": prediction.model_version,
            "branches": {
                branch: {"probabilities": by_key(scores.probabilities)}
                for branch, scores in by_key(prediction.branches).items()
            },
        }
        if prediction.explanation:
            record["predictions"][name]["explanation"] = [
                {"kind": each.kind, "text": each.text, "weight": each.weight}
                for each in prediction.explanation
            ]
    if result.warnings:
        record["warnings"] = list(result.warnings)
    if result.HasField("error"):
        record["error"] = {"code": result.error.code, "message": result.error.message}
    return record
