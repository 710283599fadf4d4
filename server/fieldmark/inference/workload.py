"""What accounts cost to classify, in rough microseconds of one core. Only the ratios matter."""

from collections.abc import Iterable, Iterator, Sized
from typing import Protocol

from fieldmark.features.picture_header import MAX_PIXELS, declared_size
from fieldmark_client.v1.classifier_pb2 import Account

BATCH_COST = 25_000
ACCOUNT_COST, POST_COST, PICTURE_COST = 90, 2, 2_500
TEXT_BYTES_PER_COST, PICTURE_BYTES_PER_COST = 16, 64
USUAL_PROFILE = 600  # Characters of names and bio. Each further one costs 1: many branches read it.
JPEG_PIXELS_PER_COST, PIXELS_PER_COST = 256, 48  # A JPEG is decoded at a fraction of its size.


class Outline(Protocol):
    """The fields of an account that its cost depends on."""

    screen_name: str
    name: str
    description: str
    avatar: bytes

    @property
    def posts(self) -> Sized: ...


def cost_of(account: Outline, size: int) -> int:
    """`size` is the account's serialised size."""
    avatar = account.avatar
    text_bytes = size - len(avatar)
    cost = ACCOUNT_COST + POST_COST * len(account.posts) + text_bytes // TEXT_BYTES_PER_COST
    if text_bytes > USUAL_PROFILE:
        profile = len(account.name) + len(account.screen_name) + len(account.description)
        cost += max(profile - USUAL_PROFILE, 0)
    file_format, pixels = declared_size(avatar) if avatar else ("", 0)
    if file_format and pixels <= MAX_PIXELS:  # Any other is set aside without being decoded.
        cost += PICTURE_COST + len(avatar) // PICTURE_BYTES_PER_COST
        cost += pixels // (JPEG_PIXELS_PER_COST if file_format == "JPEG" else PIXELS_PER_COST)
    return cost


def split_by_cost(accounts: Iterable[Account], device: str = "cpu") -> Iterator[list[Account]]:
    """Batches, whose cost passes `BATCH_COST` only for a lone account."""
    batch: list[Account] = []
    total = 0
    for account in accounts:
        cost = cost_of(account, account.ByteSize())
        if batch and total + cost > BATCH_COST:
            yield batch
            batch, total = [], 0
        batch.append(account)
        total += cost
    if batch:
        yield batch
