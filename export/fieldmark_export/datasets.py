"""The labelled accounts in a data folder, split into what is learned from and what is reported."""

import gzip
import json
import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldmark.readers.sightings import account_of
from fieldmark.readers.twitter_v1 import tweet_sightings
from fieldmark_client import to_account
from fieldmark_export.examples import FOLDS, Example
from fieldmark_export.splits import bucket_of

ROLE_SETS = ("crowdflower", "liu-ruths", "humanizr", "congress")
PAN_LANGUAGES = ("en", "es")
DEV_SPLITS = 5
NOT_A_TEMPLATE = re.compile(r"https?://\S+|@\w+|[\W\d]")


@dataclass(frozen=True)
class Split:
    train: list[Example]
    dev: list[Example]


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path) as file:
        yield from map(json.loads, file)


def load_role_sets(data: Path, held_out: int | None) -> Split:
    """One fifth of each set's groups is dev, or none of them if `held_out` is None."""
    split = Split([], [])
    for source in ROLE_SETS:
        records = list(read_records(data / "role" / f"{source}.jsonl.gz"))
        copies = Counter(map(template_of, records))
        for record in records:
            group = record.get("group", record["id"])
            confidence = record.get("label_confidence", 1)
            # Hundreds of accounts post one weather template. They are not that many lessons.
            weight = confidence**2 / copies[template_of(record)] ** 0.5
            fold = bucket_of(f"fold {group}", FOLDS)
            example = Example(to_account(record), record["label"], source, fold, weight)
            if bucket_of(group, DEV_SPLITS) != held_out:
                split.train.append(example)
            elif confidence == 1:
                split.dev.append(example)
    return split


def template_of(record: dict[str, Any]) -> str:
    posts = record.get("posts")
    return (posts and NOT_A_TEMPLATE.sub("", posts[0]["text"]).lower()) or str(record["id"])


def load_pan(data: Path, hold_out_dev: bool) -> Split:
    split = Split([], [])
    for language in PAN_LANGUAGES:
        split.train.extend(pan_file(data, language, "train"))
        (split.dev if hold_out_dev else split.train).extend(pan_file(data, language, "dev"))
    return split


def pan_file(data: Path, language: str, part: str) -> Iterator[Example]:
    """Folds are contiguous within each class, because related authors lie next to each other."""
    records = list(read_records(data / "pan19" / f"{language}-{part}.jsonl.gz"))
    sizes = Counter(record["label"] for record in records)
    seen: Counter[str] = Counter()
    for record in records:
        label = record["label"]
        fold = seen[label] * FOLDS // sizes[label]
        seen[label] += 1
        yield Example(to_account(record), label, f"pan-{language}", fold)


def load_bot_sets(data: Path, held_out: int | None) -> Split:
    """Profiles only. An account in two sets counts in the first, or in none if they disagree."""
    examples: dict[str, Example] = {}
    disputed = set()
    for path in sorted((data / "bots").glob("*.tar.gz")):
        for example in bot_set(path):
            if examples.setdefault(example.account.id, example).label != example.label:
                disputed.add(example.account.id)
    split = Split([], [])
    for key, example in examples.items():
        if key not in disputed:
            (split.dev if bucket_of(key, DEV_SPLITS) == held_out else split.train).append(example)
    return split


def bot_set(path: Path) -> Iterator[Example]:
    source = path.name.removesuffix(".tar.gz")
    with tarfile.open(path) as archive:
        files = {Path(each.name).suffix: archive.extractfile(each) for each in archive}
        truth, records = (file.read() for kind in (".tsv", ".json") if (file := files[kind]))
    labels = dict(line.split() for line in truth.decode().splitlines())
    for record in json.loads(records):
        (sighting,) = tweet_sightings(record)
        account = account_of(sighting.profile, sighting.seen_at, ())
        if account.id in labels:
            fold = bucket_of(f"fold {account.id}", FOLDS)
            yield Example(account, labels[account.id], source, fold)
