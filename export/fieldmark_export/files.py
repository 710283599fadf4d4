"""Atomic writes of files and model folders, records from a file, and a cache on disk."""

import gzip
import json
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from fieldmark.common.errors import FieldmarkError
from fieldmark.engine.features.text.alphabet import LATEST
from fieldmark.engine.folders import MANIFEST, base_name
from fieldmark.engine.manifest import Manifest, checksum, file_checksum, manifest_text, with_version
from fieldmark.output.hidden_files import copy_permissions

MANIFEST_KEYS = {"format_version", "labels", "branches", "checksums"}

Value = TypeVar("Value")


def read_records(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path) as file:
        return list(map(json.loads, file))


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(content)
    partial.replace(path)


def cached_on_disk(stem: Path, key: str, compute: Callable[[], Value]) -> Value:
    """Computed once, and then read from the work folder for as long as `key` stays the same."""
    path = stem.with_name(f"{stem.name}-{checksum(key.encode())[:16]}.pickle")
    if not path.exists():
        write_atomically(path, pickle.dumps(compute()))
    value: Value = pickle.loads(path.read_bytes())
    return value


def check_replaceable(folder: Path) -> None:
    """Refuse a folder that holds anything but a Fieldmark model, since it is replaced whole."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise FieldmarkError(f"{folder} is a file, and not a model's folder")
    if "@" in (target := folder.resolve().name) and target != folder.name:
        advice = f"give the new model a tag of its own, as in {base_name(target)}@TAG"
        raise FieldmarkError(f"{folder} is a link to {target}, which would be replaced; {advice}")
    own = model_file_names(folder)
    for path in sorted(folder.iterdir()):
        if not (path.is_file() and path.name in {*own, ".DS_Store"}):
            raise FieldmarkError(
                f"{folder} holds {path.name}, which is not part of a Fieldmark model; "
                "move it, or choose another name"
            )


def model_file_names(folder: Path) -> set[str]:
    """Empty unless it has Fieldmark's manifest. Other programs use that file name too."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return {MANIFEST, *manifest["checksums"]} if manifest.keys() >= MANIFEST_KEYS else set()
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        return set()


def replace_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    with new_folder(folder) as new:
        for name, content in files.items():
            (new / name).write_bytes(content)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill, which replaces `folder` once it is whole. A link stays one."""
    check_replaceable(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        yield new
        for path in new.iterdir():
            with path.open("ab") as file:
                os.fsync(file.fileno())
            copy_permissions(folder / path.name, path)
        copy_permissions(folder, new)
        check_replaceable(folder)
        try:
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)


def write_manifest(folder: Path, **settings: Any) -> Manifest:
    """Write the manifest of all the files in a folder."""
    checksums = {path.name: file_checksum(path) for path in sorted(folder.iterdir())}
    manifest = with_version(Manifest(**{"alphabet": LATEST, **settings, "checksums": checksums}))
    (folder / MANIFEST).write_bytes(manifest_text(manifest))
    return manifest
