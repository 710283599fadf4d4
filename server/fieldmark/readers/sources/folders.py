"""Choose the entries of a folder that hold data."""

from dataclasses import dataclass, field
from pathlib import Path

from fieldmark.readers.log import ReadLog
from fieldmark.readers.options import ReadOptions
from fieldmark.readers.sources.locations import PICTURE_ENDINGS, Location, endings_of, entries_of
from fieldmark.readers.sources.source import READ_ERRORS

NOT_DATA = {*PICTURE_ENDINGS, ".md", ".pdf", ".html", ".py", ".r", ".ipynb", ".mp4", ".log"}
NOT_DATA |= {".svg", ".docx", ".pptx"}
SIDE_FILES = ("-wal", "-shm", "-journal", "_SUCCESS")  # SQLite's and Spark's.
DATA_ENDINGS = {".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xls", ".parquet", ".db", ".sqlite"}
DATA_ENDINGS |= {".gz", ".zst", ".bz2", ".xz", ".zip", ".rds", ".dta", ".sav", ".pkl"}
MAX_NOTE_BYTES = 2**16


@dataclass
class FolderWalk:
    """Gives each file and folder once, however many links lead to it."""

    options: ReadOptions
    log: ReadLog
    _seen: set[Path] = field(default_factory=set)

    def data_in(self, folder: Location) -> list[Location]:
        if isinstance(folder, Path):  # A link upwards would bring in the folder's neighbours.
            self._seen |= {folder.resolve(), *folder.resolve().parents}
        entries = (each for each in entries_of(folder) if str(each) not in self.options.copies)
        return [each for each in entries if is_data(each) and self._is_new(each)]

    def _is_new(self, entry: Location) -> bool:
        if not isinstance(entry, Path):
            return True
        if (real := entry.resolve()) in self._seen or real == self.options.output:
            return False
        self._seen.add(real)
        is_output = real.is_file() and real.stat().st_size and self.options.is_earlier_output(real)
        if is_output:
            self.log.note(f"{entry} is Fieldmark's own output, and is not read")
        return not is_output


def may_be_note(entry: Location) -> bool:
    """Whether a file that gave nothing may be a note or a tool's settings, and not lost data."""
    try:
        with entry.open("rb") as file:
            size = len(file.read(MAX_NOTE_BYTES))
    except READ_ERRORS:
        return False
    return not size or (size < MAX_NOTE_BYTES and endings_of(entry).isdisjoint(DATA_ENDINGS))


def is_data(entry: Location) -> bool:
    is_hidden = entry.name.startswith((".", "__MACOSX", "~$", "lost+found")) or entry.name.endswith(
        SIDE_FILES
    )
    is_note = entry.name.casefold().startswith(("readme", "license"))
    if is_hidden or is_note or Path(entry.name).suffix.lower() in NOT_DATA:
        return False
    if entry.is_dir():  # Skip a folder of nothing but pictures and the like.
        try:
            return not all(endings_of(each) & NOT_DATA for each in entry.iterdir())
        except OSError:  # Its reader says why, and its neighbours are still read.
            return True
    return entry.is_file()
