"""Count what is read, and tell the user what was skipped, left out or ignored."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MESSAGES_SHOWN, CELLS_SHOWN = 20, 3
UNDECODABLE = (
    "undecodable text; save it as UTF-8, or name its encoding, as in --encoding cp1252 or utf-16"
)


class Summary(NamedTuple):
    """How a file, or one shape of record in it, is read."""

    name: str
    format: str
    fields: Mapping[str, str] = {}  # By column. Empty for a network's own format.
    ignored: Mapping[str, str] = {}  # What each looks like, if anything: "an author" and so on.
    lacking: Sequence[str] = ()  # Those looks that no column was found for.
    remarks: Sequence[str] = ()
    is_plain: bool = False  # In Fieldmark's own form, so that there is nothing to check.


def gap_size(gaps: Sequence[int | None]) -> str:
    """The total size of a feed's gaps, in words."""
    known = sum(filter(None, gaps))
    if not known:
        return "of unknown size"
    return f"of up to {known:,} events" + (" and an unknown number more" if None in gaps else "")


class ReadLog:
    """Counts records, and passes the first few warnings about them to `warn`."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self.read = self.skipped = 0  # Records: lines, rows or objects.
        self.accounts = 0
        self.on_progress: Callable[[], object] = lambda: None
        self.on_summary: Callable[[Summary], object] = self._warn_of_lacking
        self.reword: Callable[[str], str] = str  # For messages that go into a report.
        self.left_out: Counter[str] = Counter()  # Bad cells, by column.
        self.columns: dict[str, None] = {}  # All that were seen.
        self.group_columns: dict[str, None] = {}  # Those that could be grouped by.
        self.cut_off: list[str] = []  # Files that end in the middle of a record.
        self.failed_files: list[str] = []  # Those that gave an error, in a folder or not.
        self.passed_over: list[str] = []  # Files and sheets that gave nothing, and may be notes.
        self.gaps: list[int | None] = []  # In a feed: the most events that each lost, if known.
        self.warnings: list[str] = []  # All that were given.
        self._warn = warn
        self._noted: set[str] = set()

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self._warn(message)

    def count_read(self) -> None:
        self.read += 1
        self.on_progress()

    def count_account(self) -> None:
        self.accounts += 1
        self.on_progress()

    def skip(self, reason: str) -> None:
        self.skipped += 1
        if self.skipped <= MESSAGES_SHOWN:
            self.warn(f"skipped {reason}")
        elif self.skipped == MESSAGES_SHOWN + 1:
            self.warn("further skipped records are only counted")

    def pass_over(self, name: str, cause: str) -> None:
        self.passed_over.append(name)
        if len(self.passed_over) <= MESSAGES_SHOWN:
            self.warn(f"passed over a file: {cause}")

    def gap(self, cause: str, events: int | None) -> None:
        """Report events that a feed's source no longer has."""
        self.gaps.append(events)
        self.warn(f"gap in the feed, {gap_size([events])}: {cause}")

    def note(self, message: str) -> None:
        """A warning that does not skip a record. Each is given once."""
        if message not in self._noted and len(self._noted) < MESSAGES_SHOWN:
            self._noted.add(message)
            self.warn(message)

    def leave_out(self, place: str, column: str, cause: str) -> None:
        self.left_out[column] += 1
        if self.left_out[column] <= CELLS_SHOWN and len(self.left_out) <= MESSAGES_SHOWN:
            what = f'"{column[:80]}"' if column else "a value"
            self.warn(f"{place}: {what} is left out: {cause}")

    def show(self, summary: Summary) -> None:
        self.columns |= dict.fromkeys((*summary.fields, *summary.ignored))
        self.on_summary(summary)

    def _warn_of_lacking(self, summary: Summary) -> None:
        for column, look in summary.ignored.items():
            if look in summary.lacking:
                self.note(
                    f'{summary.name}: "{column[:80]}" is ignored, but looks like {look}; '
                    "name its field with --column"
                )


@dataclass
class SkippedLines:
    """Logs the damaged lines of one file."""

    name: str
    log: ReadLog
    first_undecodable: int = 0

    def __call__(self, line: int, cause: str) -> None:
        if cause == UNDECODABLE:
            self.first_undecodable = self.first_undecodable or line
        self.log.skip(f"{self.name}:{line}: {cause}")
