"""Cuts a JSON `ClassifyRequest` into accounts, without parsing more of it than it must."""

from binascii import Error as Base64Error
from binascii import a2b_base64
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Iterator, Sequence, Sized
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from msgspec import DecodeError, Raw, Struct, ValidationError, defstruct, field
from msgspec.json import Decoder, decode, encode
from msgspec.structs import astuple

from fieldmark.common.errors import Code
from fieldmark.engine.workload import Workload
from fieldmark.serving.codecs.request import SAFE_TO_PARSE, ParsedRequest
from fieldmark.serving.errors import AccountRefused, malformed
from fieldmark.serving.scheduler.scheduler import ISOLATED_COST, Item
from fieldmark_client.messages import MAX_ACCOUNTS, MAX_POSTS, MAX_TEXT_BYTES

Read = TypeVar("Read")

NULL = Raw(b"null")
MAX_DECODED = 4 * 2**20  # Characters. Decoding a larger avatar here would hold up other callers.
FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
FORM_ADVICE = (
    'One looks like {"accounts": [{"name": "Ann"}]}, and may also have models, model_versions, '
    "request_id, omit_branches and explain"
)
JSON_ERRORS = (DecodeError, UnicodeError, RecursionError)
# JSON never has this byte. After it comes an object of fields that replace the account's own.
OVERRIDES_FOLLOW = b"\0"
MAX_VALUES = 25 * MAX_POSTS  # More than the largest account has if its posts are whole tweets.
# Protobuf has numbers for the names of a post's fields, and for its time.
NAME_BYTES = 64 * MAX_POSTS
STEP_BYTES = 2**16


class ShallowRequest(Struct, forbid_unknown_fields=True):
    """A request with its arrays unparsed. Protobuf's JSON also allows camelCase names."""

    accounts: Raw = NULL
    models: Raw = NULL
    model_versions: Raw = NULL
    request_id: str | int | None = None
    omit_branches: bool | None = None
    explain: bool | None = None
    camel_model_versions: Raw = field(default=NULL, name="modelVersions")
    camel_request_id: str | int | None = field(default=None, name="requestId")
    camel_omit_branches: bool | None = field(default=None, name="omitBranches")


class ShallowAccount(Struct):
    avatar: str | None = None
    posts: Raw = NULL


class AvatarField(Struct):
    avatar: Raw = NULL


class IdField(Struct):
    id: str | int = ""


class Outline(Struct):
    """What an account's cost depends on. Bios have many aliases, so unknown fields count as bio."""

    avatar: bytes
    posts: list[Raw]
    description: Sized
    name: Sized = ""
    screen_name: Sized = ""


decode_request = Decoder(ShallowRequest).decode
decode_account = Decoder(ShallowAccount).decode
decode_versions = Decoder(dict[str, str] | None).decode
decode_array = Decoder(list[Raw] | None).decode


class JsonRequest(ParsedRequest):
    form = "json"

    def error_result(self, account: bytes, code: Code, message: str) -> bytes:
        error = {"code": code, "message": message}
        return encode({"id": account_id(account), "predictions": {}, "error": error})

    def response(self, results: list[bytes]) -> bytes:
        response: dict[str, Any] = {"results": list(map(Raw, results)), "request_id": self.id}
        if self.error:
            response["error"] = {"code": self.error.code, "message": self.error.message}
        return encode(response)

    async def _split(self, message: bytes) -> Sequence[bytes]:
        return await self._decode(message, self._split_valid, "a ClassifyRequest", FORM_ADVICE)

    async def _decode(
        self, text: bytes, read: Callable[[bytes, bool], Awaitable[Read]], kind: str, advice: str
    ) -> Read:
        """Call `read` on the text, and again with its surrogates masked if that is what fails."""
        text = text.removeprefix(BOM_UTF8)
        try:
            try:
                return await read(text, False)
            except DecodeError as error:
                # Half of a surrogate pair, as in text that was cut, should fail only its account.
                await self._pause_if_due()
                if type(error) is ValidationError or (masked := mask_surrogates(text)) == text:
                    raise
                return await read(masked, True)
        except JSON_ERRORS as error:
            if type(error) is DecodeError and b"NaN" in text:
                advice = "JSON has no NaN: write null"
            raise malformed(f"not {kind}: {explain(error)}. {advice}") from None

    async def _split_valid(self, message: bytes, is_masked: bool) -> list[bytes]:
        request = decode_request(message)
        request_id = request.camel_request_id or request.request_id
        self.id = "" if request_id is None else str(request_id)
        self.omit_branches = bool(request.omit_branches or request.camel_omit_branches)
        self.explain = bool(request.explain)
        if len(message) > SAFE_TO_PARSE:
            await self._pause()
        names = items_of("models", request.models, MAX_ACCOUNTS)
        self.models = [decode(name, type=str) for name in names]
        for pins in (request.model_versions, request.camel_model_versions):
            if pins is not NULL:
                self.model_versions = {**self.model_versions, **versions_of(pins)}
        accounts = map(bytes, items_of("accounts", request.accounts, MAX_ACCOUNTS))
        return list(map(unmask_surrogates, accounts) if is_masked else accounts)

    def _may_have_pictures(self, message: bytes) -> bool:
        return b"avatar" in message or rb"\u00" in message  # An escape may be a letter of the key.

    async def _check_large(self, account: bytes) -> None:
        """Measure the account by its text, since parsing it could take gigabytes."""
        await self._pause()
        try:
            size, values = -len(decode(account, type=AvatarField).avatar), 0
        except JSON_ERRORS:
            return  # `_item` says what is wrong.
        for strings, structure in pieces(account):
            # An escape counts as one byte, or two if it is like \u0436.
            size += len(strings) - strings.count(b"\\") - 3 * strings.count(rb"\u")
            size += len(structure.translate(None, b" \t\r\n,:[]{}"))
            values += len(structure) - len(structure.translate(None, b",[{"))
            if size > MAX_TEXT_BYTES + NAME_BYTES:
                reason = f"too many bytes without the avatar; the most is {MAX_TEXT_BYTES:,}"
                raise AccountRefused("text_too_long", reason)
            if values > MAX_VALUES:
                most = f"the most is {MAX_POSTS:,} posts and {MAX_VALUES:,} values"
                raise AccountRefused("text_too_long", f"too many posts or values; {most}")
            await self._pause_if_due()

    def _item(self, account: bytes, workload: Workload) -> Item:
        try:
            fields = decode_account(account)
            posts = items_of("posts", fields.posts, MAX_POSTS)
        except JSON_ERRORS as error:
            raise AccountRefused("malformed_account", account_fault(error)) from None
        if len(posts) > MAX_POSTS:
            raise AccountRefused("text_too_long", f"too many posts; the most is {MAX_POSTS:,}")
        if len(encoded := fields.avatar or "") > MAX_DECODED:
            return Item(account, ISOLATED_COST)
        avatar = decode_avatar(encoded)
        outline = Outline(avatar, posts, range(len(account) - len(encoded) - len(fields.posts)))
        size = len(account) - len(encoded) + len(avatar)
        return Item(account, *workload.estimate(outline, size))


def decode_avatar(encoded: str) -> bytes:
    """Decode base64 as leniently as protobuf does: in either alphabet, padded or not."""
    try:
        return a2b_base64(encoded.encode().translate(FROM_URL_SAFE) + b"==")
    except Base64Error:
        raise AccountRefused("malformed_account", '"avatar" is not base64') from None


def versions_of(pins: Raw) -> dict[str, str]:
    if len(pins) > SAFE_TO_PARSE:
        raise ValidationError('"model_versions" is too long')
    try:
        return decode_versions(pins) or {}
    except ValidationError:
        raise ValidationError('"model_versions" must be like {"role": "VERSION"}') from None


def items_of(name: str, array: Raw, most: int) -> list[Raw]:
    """All the items of an array, or if it has more than `most`, enough to show that."""
    try:
        if len(array) <= SAFE_TO_PARSE:
            return decode_array(array) or []
        return list(filter(None, astuple(first_items(most + 1).decode(array))))
    except ValidationError:
        raise ValidationError(f'"{name}" must be an array') from None


@cache
def first_items(count: int) -> Decoder[Any]:
    """A decoder that keeps that many items of an array, and skips the rest."""
    fields = [(f"item_{number}", Raw, None) for number in range(count)]
    return Decoder(defstruct("FirstItems", fields, array_like=True))


def pieces(text: bytes) -> Iterator[tuple[bytes, bytes]]:
    """For each piece of some JSON, what is inside its strings and what is outside them."""
    cut_escape, starts_inside = b"", False
    for start in range(0, len(text), STEP_BYTES):
        piece = cut_escape + text[start : start + STEP_BYTES]
        piece = piece.replace(rb"\\", b"_").replace(rb"\"", b"_")
        cut_escape = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.removesuffix(cut_escape).split(b'"')
        yield b"".join(parts[not starts_inside :: 2]), b"".join(parts[starts_inside::2])
        starts_inside ^= len(parts) % 2 == 0


def account_id(account: bytes) -> str:
    """The id of an account that may be malformed, or "" if it cannot be read."""
    account = merged(account)
    for text in (account, mask_surrogates(account)):
        with suppress(*JSON_ERRORS):
            return str(decode(text, type=IdField).id)
    return ""


def merged(payload: bytes) -> bytes:
    """Append an account's overrides to it as later keys, which win, if it is an object."""
    account, _, overrides = payload.partition(OVERRIDES_FOLLOW)
    if not (overrides and (account := account.strip()).startswith(b"{") and account[-1:] == b"}"):
        return account
    return account[:-1] + b"," + overrides[1:] if account[1:-1].strip() else overrides


def account_fault(error: Exception) -> str:
    # Its structure was checked with the request's, so only its text can fail to decode.
    if type(error) is DecodeError:
        return "not an account: some text in it is not UTF-8, or has half of a surrogate pair"
    return f"not an account: {explain(error)}"


def mask_surrogates(text: bytes) -> bytes:
    """Hide each surrogate's escape behind a valid one, marked by a byte that UTF-8 never has."""
    return text.replace(rb"\ud", b"\\/\xfe").replace(rb"\uD", b"\\/\xff")


def unmask_surrogates(text: bytes) -> bytes:
    return text.replace(b"\\/\xfe", rb"\ud").replace(b"\\/\xff", rb"\uD")


def explain(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "some text in it is not UTF-8"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
