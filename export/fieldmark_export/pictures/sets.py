"""The picture sets, each split three ways.

`train` fits the network. `tune` is unseen by it, and fits the combiner. `dev` is only reported.
"""

import csv
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from PIL import Image

from fieldmark_export.splits import bucket_of

NOTHING = "nothing"
CLASSES = ("brand", "female", "male", NOTHING)
SOURCES = ("faces", "portraits", "logos", "other")


@dataclass(frozen=True)
class Picture:
    source: str
    name: str
    label: str
    part: str
    data: bytes
    race: str = ""  # FairFace's own groups, which only its faces have.
    age: str = ""

    def open(self) -> Image.Image:
        return Image.open(io.BytesIO(self.data))


def load_pictures(data: Path) -> list[Picture]:
    pictures = []
    for source in SOURCES:
        with zipfile.ZipFile(data / "images" / f"{source}.zip") as archive:
            groups = face_groups(archive) if source == "faces" else {}
            for name in archive.namelist():
                path = PurePosixPath(name)
                if path.suffix in (".jpg", ".png"):
                    label = NOTHING if source == "other" else path.parent.name
                    part = part_of(source, path)
                    content, own = archive.read(name), groups.get(name, ())
                    pictures.append(Picture(source, name, label, part, content, *own))
    return pictures


def face_groups(archive: zipfile.ZipFile) -> dict[str, tuple[str, str]]:
    rows = csv.DictReader(io.StringIO(archive.read("labels.csv").decode()))
    return {row["file"]: (row["race"], row["age"]) for row in rows}


def part_of(source: str, path: PurePosixPath) -> str:
    # `x`, `x-icon` and `x-cloud` share a mark, so they stay on one side.
    group = path.stem.split("-")[0] if source == "logos" else str(path)
    bucket = bucket_of(group, 20)
    if source == "faces":
        return "dev" if path.parts[0] == "val" else "tune" if bucket == 0 else "train"
    return "dev" if bucket < 3 else "tune" if bucket < 5 else "train"
