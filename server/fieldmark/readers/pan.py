"""A PAN author-profiling folder: one XML file per author, and `truth.txt` if it is labelled."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from fieldmark.readers.records import Record, Skip
from fieldmark_client import Account, Post


def read_pan(folder: Path, skip: Skip) -> Iterator[Record]:
    """Authors in the truth file's order, which keeps related ones next to each other."""
    paths = {path.stem: path for path in sorted(folder.glob("*.xml")) if path.name[0] != "."}
    truth = read_truth(folder / "truth.txt", skip)
    for author in {**truth, **paths}:
        if author not in paths:
            skip(f"{folder / 'truth.txt'}: there is no {author}.xml")
            continue
        try:
            documents = ElementTree.parse(paths[author]).iter("document")
        except (ElementTree.ParseError, OSError, LookupError, ValueError) as error:
            skip(f"{paths[author]}: {error}")
            continue
        if posts := [Post(text=document.text or "") for document in documents]:
            yield Record(str(paths[author]), Account(id=author, posts=posts), truth.get(author, {}))
        else:
            skip(f"{paths[author]}: no <document> in it")


def read_truth(path: Path, skip: Skip) -> dict[str, dict[str, str]]:
    """In `id:::human:::female`, the last part is the `label` and the first the `kind`."""
    truth = {}
    lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
    for number, line in enumerate(lines, start=1):
        author, *parts = line.strip().split(":::")
        if parts:
            truth[author] = {"kind": parts[0], "label": parts[-1]}
        elif author:
            skip(f"{path}:{number}: expected id:::label")
    return truth
