"""Atomic writes of files and model folders, and a cache on disk."""

import pickle
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from fieldmark.errors import FieldmarkError
from fieldmark.inference.folders import MANIFEST
from fieldmark.inference.manifest import checksum

REPORT = "report.html"

Value = TypeVar("Value")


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
    """Refuse a folder that holds anything but a model, since writing one replaces it whole."""
    if not folder.exists():
        return
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else {folder.name}
    others = {name for name in names if not name.endswith((".onnx", ".DS_Store"))} - {
        MANIFEST,
        REPORT,
    }
    if others or (names and MANIFEST not in names):
        raise FieldmarkError(f"{folder} holds {min(others or names)}, which is not part of a model")


def replace_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    check_replaceable(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".", dir=folder.parent))
    (scratch / "new").mkdir()
    for name, content in files.items():
        (scratch / "new" / name).write_bytes(content)
    if folder.exists():
        folder.rename(scratch / "old")
    (scratch / "new").rename(folder)
    shutil.rmtree(scratch)
