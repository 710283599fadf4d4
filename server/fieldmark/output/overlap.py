"""Find where an output is also an input, under whatever name."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

DASH = Path("-")  # Standard input or output.

FileId = tuple[int, int]


def file_id(path: Path, dash: IO[Any] | None = None) -> FileId | None:
    """The same for all of a regular file's names. `dash` is the stream that "-" stands for."""
    try:
        status = os.fstat(dash.fileno()) if dash and path == DASH else path.stat()
    except (OSError, ValueError, AttributeError):  # A notebook's stream has no descriptor.
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def is_input(output: Path, inputs: Iterable[Path]) -> bool:
    wanted = file_id(output, sys.stdout)
    return wanted is not None and any(file_id(path, sys.stdin) == wanted for path in inputs)


def find_in_folders(output: Path, inputs: Iterable[Path]) -> Path | None:
    """The name by which the readers would come to it in an input folder."""
    if not (wanted := file_id(output, sys.stdout)):
        return None
    found = (path for folder in inputs for path in visible_files(folder) if file_id(path) == wanted)
    return next(found, None)


def visible_files(root: Path) -> Iterator[Path]:
    """Follows links, and enters each folder once. A file as `root` gives nothing."""
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(folder, name) for name in names if not name.startswith("."))
