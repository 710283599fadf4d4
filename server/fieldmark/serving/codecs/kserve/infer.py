"""Turns an infer request's input tensors into accounts in the contract's JSON form."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import DecodeError, Raw
from msgspec.json import decode, encode

from fieldmark.engine.workload import Workload
from fieldmark.serving.codecs import json
from fieldmark.serving.codecs.kserve.signature import ACCOUNT, INPUTS, OUTPUTS, Input
from fieldmark.serving.codecs.request import RoomCheck, WorkloadOf
from fieldmark.serving.errors import AccountRefused, RequestRefused, malformed
from fieldmark.serving.scheduler.scheduler import Item
from fieldmark_client.messages import FIELD_NAMES, MAX_MESSAGE_BYTES, MAX_TEXT
from fieldmark_client.v1.classifier_pb2 import ModelInfo

FindModel = Callable[[str, str | None], ModelInfo]  # By name and version. It raises a refusal.

EMPTY = (b"", Raw(b'""'), Raw(b"null"))
NOT_JSON = (
    'not an account: it is not JSON, such as {"name": "Ann"}, or has half of a surrogate pair. '
    'Plain text goes in an input named "name", "description" or "text"'
)
MAX_TEXT_BYTES = 4 * MAX_TEXT  # In UTF-8.
MAX_ESCAPED_BYTES = 2 * MAX_MESSAGE_BYTES  # As JSON, control characters take six times the room.


class RefusedAccount(bytes):
    """As much of an account as could be read, which keeps its id."""

    refusal: AccountRefused


class InferRequest(json.JsonRequest):
    """A JSON request for one model, whose accounts are the rows of its tensors."""

    model_name = model_version = ""
    output_names: Sequence[str] = ()  # All, if it is empty.

    def __init__(self, find_model: FindModel) -> None:
        super().__init__()
        self._find_model = find_model

    async def parse(
        self, message: bytes, workload_of: WorkloadOf, check_room: RoomCheck = None
    ) -> None:
        await super().parse(message, workload_of, check_room)
        self._choose_model()  # Again, so that no reload comes before the choice of workers.

    def _choose_model(self) -> None:
        self.model = self._find_model(self.model_name, self.model_version or None)
        self.models = [self.model_name]
        self.model_versions = {self.model_name: self.model_version} if self.model_version else {}

    @abstractmethod
    async def _read(self, message: bytes) -> list[Input]:
        """Set the request's own fields, and return its inputs."""

    async def _split(self, message: bytes) -> Sequence[bytes]:
        inputs = await self._read(message)
        self._choose_model()  # Refuse it early.
        self.output_names = list(dict.fromkeys(self.output_names or OUTPUTS))
        self.omit_branches |= "result" not in self.output_names
        self.explain &= "result" in self.output_names
        await self._pause_if_due()
        accounts = []
        for account in accounts_in(inputs):
            accounts.append(account)
            await self._pause_if_due()
        return accounts

    def _may_have_pictures(self, message: bytes) -> bool:
        return True  # The message may be compressed, and its accounts may not be JSON.

    async def _check_large(self, account: bytes) -> None:
        await super()._check_large(json.merged(account))

    def _item(self, account: bytes, workload: Workload) -> Item:
        if isinstance(account, RefusedAccount):
            raise AccountRefused(account.refusal.cause, str(account.refusal))
        try:
            item = super()._item(json.merged(account), workload)
        except AccountRefused as refusal:
            if type(refusal.__context__) is DecodeError:
                raise AccountRefused("malformed_account", NOT_JSON) from None
            raise
        item.payload = account
        return item


def accounts_in(inputs: Sequence[Input]) -> Iterator[bytes]:
    columns = columns_of(inputs)
    size = 0
    for row in zip(*columns.values(), strict=True):
        account = account_of(dict(zip(columns, row, strict=True)))
        if (size := size + len(account)) > MAX_ESCAPED_BYTES:
            reason = f"as JSON, the accounts are over {MAX_ESCAPED_BYTES // 2**20} MiB"
            raise RequestRefused("too_large", reason)
        yield account


def columns_of(inputs: Sequence[Input]) -> dict[str, Sequence[Any]]:
    if not inputs:
        raise malformed(f"the request has no inputs; give {ACCOUNT!r}, or some of its fields")
    texts = [each for each in inputs if each.datatype == "BYTES"]
    columns: dict[str, Sequence[Any]] = {}
    for each in inputs:
        # Callers who come from another server keep their own name for the input.
        name = ACCOUNT if texts == [each] and each.name not in FIELD_NAMES else each.name
        if name not in INPUTS:
            raise each.malformed(f"is unknown; the inputs are {', '.join(INPUTS)}")
        if name in columns:
            raise each.malformed("is given twice")
        if INPUTS[name] == "BYTES" != each.datatype and name != "id":
            raise each.malformed("must have the datatype BYTES")
        if each.count != inputs[0].count:
            raise each.malformed("differs in length from the first; each has a row per account")
        columns[name] = each.elements
    return columns


def account_of(row: dict[str, Any]) -> bytes:
    """Write a row as an account. Its other elements follow its `account`, as overrides."""
    account, fields, refusal = b"{}", {}, None
    for name, element in row.items():
        try:
            if name == ACCOUNT:
                account = account_text(element)
            elif element not in EMPTY and element == element:  # NaN is not equal to itself.
                fields[name] = field_value(name, element)
        except AccountRefused as error:
            refusal = error.with_traceback(None)
    if "text" in fields:
        fields["posts"] = [{"text": fields.pop("text")}]
    if len(row) > 1 and account.strip() in (b"", b"null"):
        account = b"{}"
    if fields:
        overrides = encode(fields)
        account = overrides if account == b"{}" else account + json.OVERRIDES_FOLLOW + overrides
    if refusal:
        account = RefusedAccount(account)
        account.refusal = refusal
    return account


def account_text(element: bytes | Raw) -> bytes:
    """An `account` element's JSON. It may be a string, or over HTTP the object itself."""
    if isinstance(element, bytes) or memoryview(element)[0] != ord('"'):
        account = bytes(element)
    else:
        try:
            account = decode(element, type=str).encode()
        except json.JSON_ERRORS as error:
            raise AccountRefused("malformed_account", json.account_fault(error)) from None
    if json.OVERRIDES_FOLLOW in account:
        raise AccountRefused("malformed_account", NOT_JSON)
    return account


def field_value(name: str, element: Any) -> Any:
    """An element as a value for `encode`, which writes a picture's bytes as base64."""
    if not isinstance(element, bytes) or name == "avatar":
        return element
    if len(element) > MAX_TEXT_BYTES:
        raise AccountRefused("text_too_long", f"{name} is over {MAX_TEXT:,} characters")
    try:
        return element.decode()
    except UnicodeError:
        raise AccountRefused("malformed_account", f"{name} is not UTF-8") from None
