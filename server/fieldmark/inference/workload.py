"""What accounts cost to classify, and the cores that there are for it."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fieldmark_client.v1.classifier_pb2 import Account

# Costs are rough microseconds of one core. Only their ratios matter.
ACCOUNT_COST, POST_COST, PICTURE_COST = 100, 8, 3_000
PICTURE_BYTES_PER_COST = 64
BATCH_COST = 25_000
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def cost_of(account: Account) -> int:
    cost = ACCOUNT_COST + POST_COST * len(account.posts)
    if size := len(account.avatar):
        cost += PICTURE_COST + size // PICTURE_BYTES_PER_COST
    return cost


def split_by_cost(accounts: Iterable[Account]) -> Iterator[tuple[list[Account], int]]:
    """Runs of accounts, each with its cost, which passes `BATCH_COST` only for a lone account."""
    run: list[Account] = []
    total = 0
    for account in accounts:
        cost = cost_of(account)
        if run and total + cost > BATCH_COST:
            yield run, total
            run, total = [], 0
        run.append(account)
        total += cost
    if run:
        yield run, total


def usable_cores() -> int:
    """The cores that this process may run on, or its container's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota, period = CPU_QUOTA.read_text().split() if CPU_QUOTA.exists() else ("max", "")
    return min(cores or 1, math.ceil(int(quota) / int(period))) if quota != "max" else cores or 1
