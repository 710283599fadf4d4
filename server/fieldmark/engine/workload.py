"""What accounts cost to classify, in rough microseconds of one core. Only the ratios matter."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, NamedTuple, Self

from fieldmark.engine.features.pictures.header import MAX_PIXELS, declared_size
from fieldmark_client.v1.classifier_pb2 import Account

BATCH_COST = 20_000
LARGE_BATCH_COST = 500_000  # With measured graphs, which run faster on several accounts at once.
ACCOUNT_COST, POST_COST = 38, 1
PICTURE_GRAPH_COSTS = {"cpu": 1_300, "cuda": 10}
DEVICE_SPEEDUP = 100
TEXT_BYTES_PER_COST, PICTURE_BYTES_PER_COST = 48, 64
PROFILE_BYTES = 1024  # A smaller account has too few posts and characters to cost much.
USUAL_PROFILE = 600  # Characters of names and bio. Each further one costs 1: many branches read it.
JPEG_PIXELS_PER_COST, PIXELS_PER_COST = 256, 48  # A JPEG is decoded at a fraction of its size.
# An explanation classifies a copy of the account for each word that it tries.
MAX_WORDS_TRIED, EXPLANATION_BUDGET = 200, 3_000_000
BYTES_PER_WORD, MAX_EXPLAINED_BYTES = 6, 100_000
COPY_COST, COPIED_BYTES_PER_COST = 120, 8

# An account, or a stand-in with its `avatar` and the lengths of its names, bio and posts.
Outline = Any


@dataclass(frozen=True)
class GraphCost:
    """What a graph was measured to cost, for each account that has what it reads."""

    reads: Literal["counts", "profile", "posts", "avatar"]
    per_account: float
    per_byte: float = 0  # Of text,
    max_bytes: int | None = None  # up to as much as it reads.
    is_on_device: bool = False

    @property
    def most(self) -> float:
        return self.per_account + self.per_byte * (self.max_bytes or 0)

    def on_device(self) -> Self:
        own, per_byte = self.per_account / DEVICE_SPEEDUP, self.per_byte / DEVICE_SPEEDUP
        return replace(self, per_account=own, per_byte=per_byte, is_on_device=True)

    def of(self, account: Outline, text_bytes: int) -> int:
        if self.reads == "avatar":
            return round(self.per_account) if account.avatar else 0
        size = profile_length(account) if self.reads == "profile" else text_bytes
        return round(self.per_account + self.per_byte * min(size, self.max_bytes or size))


class Workload(NamedTuple):
    """What a request asks for, beyond the shipped models' own kinds of branch."""

    device: str = "cpu"
    graphs: tuple[GraphCost, ...] = ()
    explains: bool = False

    def estimate(self, account: Outline, size: int) -> tuple[int, bool, int]:
        """An account's cost, whether it uses the GPU, and its measured graphs' part of the cost."""
        cost, text_bytes = cost_of(account, size, self.device), size - len(account.avatar)
        uses_gpu, graph_cost = self.device == "cuda" and text_bytes < size, 0
        for graph in self.graphs:
            graph_cost += graph.of(account, text_bytes)
            uses_gpu |= graph.is_on_device and graph.reads != "avatar"
        if self.explains:
            copies = 3 + min(self.words_to_try(account, size), text_bytes // BYTES_PER_WORD)
            copy_cost, copy_graph_cost = self._copy_costs(account, text_bytes)
            # Copies that fit in a large batch need no isolation, so they count as the graphs do.
            shared = min(copies * copy_cost, LARGE_BATCH_COST)
            cost = 3 * cost + copies * copy_cost - shared
            graph_cost = 2 * graph_cost + copies * copy_graph_cost + shared
        return cost + graph_cost, uses_gpu, graph_cost

    def words_to_try(self, account: Outline, size: int) -> int:
        """How many of an account's words an explanation can leave out in turn, within budget."""
        each = sum(self._copy_costs(account, size - len(account.avatar)))
        return min(EXPLANATION_BUDGET // each, MAX_WORDS_TRIED)

    def split(self, accounts: Iterable[Account]) -> Iterator[list[Account]]:
        """Yield batches within the usual cost, and within the large one with their graphs'."""
        batch: list[Account] = []
        usual = total = 0
        for account in accounts:
            cost, _, graph_cost = self.estimate(account, account.ByteSize())
            usual, total = usual + cost - graph_cost, total + cost
            if batch and (usual > BATCH_COST or total > LARGE_BATCH_COST):
                yield batch
                batch, usual, total = [], cost - graph_cost, cost
            batch.append(account)
        if batch:
            yield batch

    def _copy_costs(self, account: Outline, text_bytes: int) -> tuple[int, int]:
        size = min(text_bytes, MAX_EXPLAINED_BYTES)
        graphs = (graph.of(account, size) for graph in self.graphs if graph.reads != "avatar")
        return COPY_COST + size // COPIED_BYTES_PER_COST, sum(graphs)


def cost_of(account: Outline, size: int, device: str = "cpu") -> int:
    """Estimate an account's cost in the shipped models. `size` is its serialised size."""
    avatar = account.avatar
    text_bytes = size - len(avatar)
    cost = ACCOUNT_COST + POST_COST * len(account.posts) + text_bytes // TEXT_BYTES_PER_COST
    if text_bytes > USUAL_PROFILE:
        cost += max(profile_length(account) - USUAL_PROFILE, 0)
    return cost + picture_cost(avatar, device) if avatar else cost


def profile_length(account: Outline) -> int:
    return len(account.name) + len(account.screen_name) + len(account.description)


@cache
def profile_cost(size: int) -> int:
    """Estimate, unparsed, the cost of an account of at most `PROFILE_BYTES` with no picture."""
    return ACCOUNT_COST + size // TEXT_BYTES_PER_COST


def picture_cost(avatar: bytes, device: str) -> int:
    file_format, pixels = declared_size(avatar)
    if not file_format or pixels > MAX_PIXELS:  # It is set aside without being decoded.
        return 0
    decoding = pixels // (JPEG_PIXELS_PER_COST if file_format == "JPEG" else PIXELS_PER_COST)
    return PICTURE_GRAPH_COSTS[device] + decoding + len(avatar) // PICTURE_BYTES_PER_COST
