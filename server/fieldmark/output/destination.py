"""The one way to write output: never onto an input, and never half a result."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol, TextIO, cast

import click

from fieldmark.common.errors import FieldmarkError
from fieldmark.common.terminal import escape_controls, escaped_if_terminal
from fieldmark.output.growing_file import GrowingFile, with_whole_rows, write_whole
from fieldmark.output.hidden_files import has_content, open_draft, synced
from fieldmark.output.overlap import (
    DASH,
    check_not_input,
    file_id,
    find_in_folders,
    is_piped,
    is_stream,
)
from fieldmark.output.record import BLOCK_BYTES, Mark, Record, is_own_output, locked_record
from fieldmark.output.rows import DELIMITERS

PARTIAL_ADVICE = "To use what could be read, move the earlier result away, or write elsewhere."
NOT_OWN = "is not from an earlier run, or was changed since; move it, or write elsewhere"
LINE_BUFFERED = 1


class Source(Protocol):
    """What an output is made from. A `Reading` is one."""

    failures: list[str]
    unread: list[str]

    @property
    def inputs(self) -> list[Path]: ...

    def exclude(self, output: Path) -> None: ...


class Destination:
    """A checked place for output. Make it before any long work, and before `source` is read.

    `also_read` are other inputs, such as a file of labels. With `only_own`, it replaces nothing
    but Fieldmark's own output. `named_by_user` is False for a file that Fieldmark names in a
    folder, which implies `only_own`, and makes the folder.
    """

    def __init__(
        self,
        path: Path,
        source: Source | None = None,
        also_read: Iterable[Path | None] = (),
        named_by_user: bool = True,
        only_own: bool = False,
    ) -> None:
        self.path, self._source = path, source
        self.target = Path(os.path.realpath(path))  # A link stays, and its file is replaced.
        self.is_stream = is_stream(path)
        self._only_own = only_own or not named_by_user
        inputs = source.inputs if source else []
        check_not_input(path, [*inputs, *filter(None, also_read)])
        if source and (found := find_in_folders(path, inputs)):
            if has_content(found) and not is_own_output(found):
                raise FieldmarkError(f"{found} is also an input; write to another file")
            source.exclude(found)
        self._has_piped_input = any(map(is_piped, inputs))
        if not self.is_stream:
            self._check_writable(makes_folder=not named_by_user)
            self._check_replaceable(is_own_output)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Write a file that takes its place when the block ends. Bytes go to its `buffer`."""
        with open_together([self]) as (file,):
            yield file

    @contextmanager
    def append(self, output_format: str, header: str) -> Iterator[Callable[[str], None]]:
        """Give a function that adds rows, and returns once they have left this process.

        A file that has rows must be from an earlier run with the same format and header.
        """
        if self.is_stream:
            with open_stream(self.path) as stream:
                is_file = file_id(self.path, sys.stdout)  # As with the shell's `>>`.

                def send(rows: str) -> None:
                    if is_file:
                        write_whole(stream.fileno(), rows.encode())
                    else:
                        print(rows, end="", file=stream, flush=True)

                stream.flush()
                send(header)
                yield send
            return
        with locked_record(self.target) as record:
            mark = Mark(settings={"--format": output_format, "header": header})
            if has_content(self.target):
                earlier = record.marks.output
                if not earlier.matches(self.target):
                    raise FieldmarkError(f"cannot add to {self.path}: it {NOT_OWN}")
                if earlier.settings != mark.settings:
                    raise FieldmarkError(
                        f"cannot add to {self.path}: it does not hold a feed's results "
                        "with these models and this format; write to another file"
                    )
                mark = with_whole_rows(earlier, self.target, output_format in DELIMITERS)
            with closing(GrowingFile(self.target, record, header, mark)) as file:
                file.append("")  # The header, which a reader may be waiting for.
                yield file.append

    def check_finished(self, finished: Path, record: Record) -> None:
        """Raise unless this file may take the output's place.

        What was made from part of the input may be used, but not at the cost of a result.
        """
        self._check_replaceable(record.marks.output.matches)  # It may have been edited meanwhile.
        if (cause := self.shortfall()) and not starts_with(finished, self.target):
            raise FieldmarkError(f"{cause}\n{PARTIAL_ADVICE}")

    def shortfall(self) -> str:
        """Why only part of the input was read. Empty if all of it was."""
        if not self._source:
            return ""
        cut = [f"could not read all of {name}" for name in self._source.unread[:1]]
        return "\n".join(self._source.failures or cut)

    def _check_replaceable(self, is_own: Callable[[Path], bool]) -> None:
        is_guarded = self._only_own or self._has_piped_input
        if is_guarded and has_content(self.target) and not is_own(self.target):
            cause = "" if self._only_own else "may be the input that is piped in, and "
            raise FieldmarkError(f"{self.path} {cause}{NOT_OWN}")

    def _check_writable(self, makes_folder: bool) -> None:
        folder = self.target.parent
        if makes_folder:
            folder = next(each for each in self.target.parents if each.exists())
        if not folder.is_dir():
            raise FieldmarkError(f"cannot write {self.path}: there is no folder {folder}")
        if self.target.is_dir():
            raise FieldmarkError(f"cannot write {self.path}: it is a folder")
        for path in (self.target, folder):
            if path.exists() and not os.access(path, os.W_OK):
                raise FieldmarkError(f"cannot write {self.path}: {path} is read-only")


@contextmanager
def open_together(destinations: Sequence[Destination]) -> Iterator[list[TextIO]]:
    """Write several files, of which none takes its place until all are whole."""
    files: list[TextIO] = []
    drafts: list[tuple[Destination, Record, TextIO]] = []
    with ExitStack() as stack:
        for each in destinations:
            if each.is_stream:
                files.append(stack.enter_context(open_stream(each.path)))
            else:
                each.target.parent.mkdir(parents=True, exist_ok=True)
                record = stack.enter_context(locked_record(each.target))
                files.append(stack.enter_context(open_draft(each.target)))
                drafts.append((each, record, files[-1]))
        with noting_unchanged([each for each in destinations if not each.is_stream]):
            yield files
            for each, record, file in drafts:
                each.check_finished(synced(file), record)
        for _, record, file in drafts:
            record.publish(Path(file.name), Mark())


@contextmanager
def open_stream(path: Path) -> Iterator[TextIO]:
    """Open standard output, a pipe or a device.

    It appends, since opening /dev/stdout to write would empty a file that it leads to.
    """
    with click.open_file(path, "a", encoding="utf-8") as file:
        stream = cast(TextIO, file)
        if path == DASH and is_unbuffered_stdout():
            # When a signal cuts a write short, only a buffered file writes the rest.
            stream = os.fdopen(stream.fileno(), "w", LINE_BUFFERED, stream.encoding, closefd=False)
        yield escaped_if_terminal(stream)
        stream.flush()


def is_unbuffered_stdout() -> bool:
    """Whether `sys.stdout` is the process's own, under PYTHONUNBUFFERED or `python -u`."""
    own = sys.__stdout__
    return bool(own and own.write_through and getattr(sys.stdout, "fileno", None) == own.fileno)


@contextmanager
def noting_unchanged(destinations: Iterable[Destination]) -> Iterator[None]:
    """Add a note to any error, which names the earlier results that it has left in place."""
    try:
        yield
    except BaseException as error:
        if earlier := [str(each.path) for each in destinations if each.target.exists()]:
            error.add_note(escape_controls(f"Left as it was: {', '.join(earlier)}"))
        raise


def starts_with(path: Path, earlier: Path) -> bool:
    """Whether a file starts with all that an earlier one has, so that nothing would be lost."""
    if not earlier.exists():
        return True
    with earlier.open("rb") as old, path.open("rb") as new:
        blocks = iter(lambda: old.read(BLOCK_BYTES), b"")
        return all(block == new.read(len(block)) for block in blocks)
