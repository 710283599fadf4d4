"""Splits that depend on a row's group alone, so they survive reordering and added rows."""

import hashlib


def bucket_of(group: str, buckets: int) -> int:
    return int.from_bytes(hashlib.sha256(group.encode()).digest()[:8], "big") % buckets
