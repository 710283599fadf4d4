"""A batch of accounts, with a cache of what has been computed from it."""

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self, TypeVar

from fieldmark.engine.arrays import Bytes
from fieldmark.engine.features.pictures.decoding import Frame, UnreadablePicture, decode_picture
from fieldmark.engine.features.text.alphabet import LATEST, AlphabetVersion
from fieldmark_client.v1.classifier_pb2 import Account

Value = TypeVar("Value")


class AccountBatch:
    def __init__(self, accounts: Sequence[Account]) -> None:
        self.accounts, self.size = accounts, len(accounts)
        self.alphabet: AlphabetVersion = LATEST
        self.warnings: dict[int, str] = {}
        # Each with its alphabet and its fields. One may serve a request for fewer.
        self.token_tables: list[tuple[AlphabetVersion, frozenset[str], Any]] = []
        self._computed: dict[Hashable, Any] = {}

    def with_alphabet(self, version: AlphabetVersion) -> Self:
        """The same batch, with its text folded as a model of that alphabet expects."""
        batch = self if version == self.alphabet else copy.copy(self)
        batch.alphabet = version
        return batch

    def cached(self, compute: Callable[..., Value], *settings: Hashable) -> Value:
        """`compute(batch, *settings)`, shared by every branch and model that asks for it."""
        key = compute, settings, LATEST if compute is avatars else self.alphabet
        value: Value | None = self._computed.get(key)
        if value is None:
            value = self._computed[key] = compute(self, *settings)
        return value


def serialised(batch: AccountBatch) -> list[bytes]:
    return [account.SerializeToString() for account in batch.accounts]


def avatars(batch: AccountBatch, size: int | Frame) -> dict[int, Bytes]:
    """The pixels of each readable avatar, by row."""
    pixels = {}
    for row, account in enumerate(batch.accounts):
        if data := account.avatar:
            try:
                pixels[row] = decode_picture(data, size)
            except UnreadablePicture as error:
                batch.warnings[row] = f"avatar set aside: {error}"
    return pixels
