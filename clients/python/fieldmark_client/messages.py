"""The contract's limits, and conversions between its messages and Python's own types."""

import base64
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import grpc
from google.protobuf import json_format

from fieldmark_client.v1.classifier_pb2 import Account, Error, Result

DEFAULT_ADDRESS = "127.0.0.1:50051"
MAX_ACCOUNTS = 1024
MAX_MESSAGE_BYTES = 32 * 2**20
MAX_TEXT = 2**17  # Characters in one name, bio or post.
MAX_POSTS = 20_000  # In one account.
MAX_TEXT_BYTES = 8 * 2**20  # One serialised account, less its avatar.
# NumPy has booleans of its own, and pandas makes floats of a column of them that has a gap.
FLAGS = {"True": True, "1": True, "1.0": True, "False": False, "0": False, "0.0": False}

AccountLike = Account | Mapping[str, Any]


class RequestError(Exception):
    """The server could not be reached, or refused a request as a whole."""

    def __init__(self, code: grpc.StatusCode, message: str | None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message or code.name

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


def error_of(code: grpc.StatusCode, message: str) -> Error:
    return Error(code=code.value[0], message=message)


def status_of(error: Error) -> grpc.StatusCode:
    return next(code for code in grpc.StatusCode if code.value[0] == error.code)


def to_account(record: AccountLike) -> Account:
    """An account from its JSON form. Unknown fields are ignored; bad ones raise ValueError."""
    if isinstance(record, Account):
        return record
    if not isinstance(record, Mapping):
        raise ValueError(f"expected an account, not a {type(record).__name__}")
    fields = as_json(record)
    if isinstance(posts := fields.get("posts"), list | tuple):
        if not all(isinstance(post, Mapping) for post in posts):
            raise ValueError('each of "posts" must be an object, such as {"text": "Hello"}')
        fields["posts"] = [as_json(post) for post in posts]
    try:
        return json_format.ParseDict(fields, Account(), ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise ValueError(str(error)[:200]) from error


def as_json(record: Mapping[str, Any]) -> dict[str, Any]:
    """Accept the values that a Python program would use where JSON needs a string."""
    fields = dict(record)
    for key, value in record.items():
        if isinstance(value, int) and key in ("id", "reshare_of"):
            fields[key] = str(value)
        elif isinstance(value, bytes) and key == "avatar":
            fields[key] = base64.b64encode(value).decode()
        elif key == "declared_bot":
            fields[key] = FLAGS.get(str(value), value)
        elif isinstance(value, datetime):
            fields[key] = value.isoformat()
    return fields


def to_dict(result: Result) -> dict[str, Any]:
    """A result in its JSON form, with keys in a stable order."""
    record: dict[str, Any] = {"id": result.id, "predictions": {}}
    for name, prediction in sorted(result.predictions.items()):
        record["predictions"][name] = {
            "label": prediction.label,
            **({"reason": prediction.reason} if prediction.reason else {}),
            "probabilities": dict(sorted(prediction.probabilities.items())),
            "model_version": prediction.model_version,
            "branches": {
                branch: {"probabilities": dict(sorted(opinion.probabilities.items()))}
                for branch, opinion in sorted(prediction.branches.items())
            },
        }
    if result.warnings:
        record["warnings"] = list(result.warnings)
    if result.HasField("error"):
        record["error"] = {"code": result.error.code, "message": result.error.message}
    return record
