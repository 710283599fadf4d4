"""Accounts and results as JSON."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, TypedDict

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from msgspec import DecodeError, Meta, Struct, ValidationError
from msgspec.json import Decoder, encode

from fieldmark_client.messages import to_account, to_dict
from fieldmark_client.v1.classifier_pb2 import Account, Result

JSON_ERRORS = (DecodeError, UnicodeError, RecursionError)
SCALAR = str | int | float | bool
STANDARD_TYPES = {
    FieldDescriptor.TYPE_STRING: str,
    FieldDescriptor.TYPE_UINT32: Annotated[int, Meta(ge=0, lt=2**32)],
    FieldDescriptor.TYPE_BOOL: bool,
    FieldDescriptor.TYPE_BYTES: bytes,
    FieldDescriptor.TYPE_MESSAGE: Annotated[datetime, Meta(tz=True)],
}


def record_type(message: Descriptor, is_standard: bool) -> Any:
    """A dict of a message's fields. Decoding skips any other key, however much it holds.

    A standard record has only snake_case keys, and values that protobuf's constructors take.
    """
    types: dict[str, Any] = {}
    for field in message.fields:
        kind: Any = STANDARD_TYPES[field.type] if is_standard else SCALAR
        if field.is_repeated and field.message_type:
            kind = list[record_type(field.message_type, is_standard)]  # type: ignore[misc]
        types[field.json_name] = None if is_standard else kind | None
        types[field.name] = kind | None
    return TypedDict(message.name, types, total=False)  # type: ignore[operator]


class Identified(Struct):
    id: str | int = ""


decode_standard = Decoder(record_type(Account.DESCRIPTOR, True)).decode
decode_any = Decoder(record_type(Account.DESCRIPTOR, False)).decode
decode_id = Decoder(Identified).decode


def read_account(account: bytes) -> Account:
    """What `to_account` gives, which is many times slower, and so reads only the unusual ones."""
    try:
        try:
            return Account(**decode_standard(account))
        except (ValidationError, ValueError, OverflowError):
            return to_account(decode_any(account))
    except JSON_ERRORS as error:
        raise ValueError(account_fault(error)) from None


def account_id(account: bytes) -> str:
    """As far as it can be read."""
    for text in (account, mask_surrogates(account)):
        with suppress(*JSON_ERRORS):
            return str(decode_id(text).id)
    return ""


def write_result(result: bytes) -> bytes:
    return encode(to_dict(Result.FromString(result)))


def account_fault(error: Exception) -> str:
    # Its structure was checked with the request's, so only its text can fail to decode.
    if type(error) is DecodeError:
        return "not an account: some text in it is not UTF-8, or has half of a surrogate pair"
    return f"not an account: {explain(error)}"


def mask_surrogates(text: bytes) -> bytes:
    """The masks are valid where the escapes were, and have bytes that UTF-8 never has."""
    return text.replace(rb"\ud", b"\\/\xfe").replace(rb"\uD", b"\\/\xff")


def unmask_surrogates(text: bytes) -> bytes:
    return text.replace(b"\\/\xfe", rb"\ud").replace(b"\\/\xff", rb"\uD")


def explain(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "some text in it is not UTF-8"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
