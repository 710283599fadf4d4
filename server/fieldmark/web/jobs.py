"""Uploads and their reports, made one at a time in a folder that is deleted at exit."""

import logging
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import Enum
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from fieldmark.api import Classifier, analyze, open_input
from fieldmark.api.inspection import Layout, LayoutWatcher
from fieldmark.common.errors import FieldmarkError
from fieldmark.web.failures import asks_for_correction, for_the_page
from fieldmark_client import RequestError

MAX_UNFINISHED = 4
# A program that deletes a folder once its input ends. That is when this one does, even by SIGKILL.
REMOVER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"
PICTURE_PATHS = (
    "pictures that a table names by their path are not read here, since a path could name any "
    "file on this machine"
)
PICTURE_FILE = (".jpg", ".jpeg", ".png", ".gif", ".webp")

# What the user has said: `open_input`'s options, and these of `analyze`'s.
Choices = dict[str, Any]
ANALYSIS_CHOICES = ("by", "counted_at")

logger = logging.getLogger(__name__)


class Stage(Enum):
    WAITING = "waiting"
    READING = "reading"
    CLASSIFYING = "classifying"
    WRITING = "writing"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Cancelled(Exception):
    pass


@dataclass
class Job:
    """One try at a report on an upload: its progress, and then its files or its error."""

    home: Path  # The upload's own folder, which its later tries share.
    names: list[str]  # Its top files and folders.
    keeps_upload: bool  # After the first try, so that there can be another.
    created_at: datetime
    choices: Choices = field(default_factory=dict)
    earlier: "Job | None" = None  # The last try that gave a report, until this one does.

    def __post_init__(self) -> None:
        """Raises if a choice is not valid."""
        self.id, self.uploads = self.home.name, self.home / "upload"
        self.folder = self.home / secrets.token_hex(8)  # A cancelled try may still be writing.
        self.notes: list[str] = []
        self.error: Exception | None = None
        self.layouts: list[Layout] = []
        self.files: list[str] = []  # In `folder`.
        self.page = ""  # The report among them.
        self.only_reshared = 0
        self._ending = threading.Lock()  # A try is either cancelled or done, never both.
        self._stage, self._cancelled = Stage.WAITING, threading.Event()
        self.reading = open_input(
            [self.uploads / name for name in self.names],
            self.notes.append,
            keep_going=True,
            local_pictures=False,
            **{name: value for name, value in self.choices.items() if name not in ANALYSIS_CHOICES},
        )
        self.reading.log.reword = partial(for_the_page, where="in the web app")
        self.reading.log.on_progress = self._on_progress

    @property
    def stage(self) -> Stage:
        return Stage.CANCELLED if self._cancelled.is_set() else self._stage

    @property
    def has_ended(self) -> bool:
        return self.stage in (Stage.DONE, Stage.FAILED, Stage.CANCELLED)

    @property
    def finished(self) -> "Job | None":
        """The try whose report can be opened."""
        return self if self.stage == Stage.DONE else self.earlier

    @property
    def needs_choices(self) -> bool:
        messages = (*self.notes, *self.reading.failures, str(self.error))
        return any(map(asks_for_correction, messages))

    @property
    def has_upload(self) -> bool:
        return self.keeps_upload and self.uploads.exists()

    def shown(self, message: str) -> str:
        """The message without the temporary folder's path, and without command-line options."""
        return for_the_page(message.replace(f"{self.uploads}/", ""))

    def cancel(self) -> None:
        """Stop the work at its next record. Once only the writing is left, that is finished."""
        with self._ending:
            if not self.has_ended:
                self._cancelled.set()

    def make(self, connect: Callable[[], Classifier]) -> None:
        try:
            self._advance(Stage.WAITING)
            self._write(connect)
        except Cancelled:
            pass
        except (FieldmarkError, RequestError, OSError) as error:
            self.error = error
        except Exception as error:  # Otherwise the page would wait for ever.
            logger.exception("a report failed")
            self.error = error
        with self._ending:
            self._stage = Stage.FAILED if self.error else Stage.DONE
        if self.stage != Stage.DONE:
            shutil.rmtree(self.folder, ignore_errors=True)
        elif self.earlier:
            shutil.rmtree(self.earlier.folder, ignore_errors=True)
            self.earlier = None

    def _write(self, connect: Callable[[], Classifier]) -> None:
        watcher = LayoutWatcher(self.reading)
        chosen = {name: self.choices[name] for name in ANALYSIS_CHOICES if name in self.choices}
        try:
            report = analyze(
                self.reading,
                self.folder,
                classifier=connect(),
                on_classified=self._on_read,
                **chosen,
            )
        finally:
            self._advance(self._stage)
            self.layouts = watcher.layouts()
        if any(map(names_pictures, self.layouts)):
            self.notes.append(PICTURE_PATHS)
        self.page, self.only_reshared = report.path.name, report.only_reshared
        written = (path for path in sorted(self.folder.rglob("[!.]*")) if path.is_file())
        self.files = [path.relative_to(self.folder).as_posix() for path in written]

    def _on_read(self) -> None:
        """Go on without the files that failed, unless it was the only one, or is a new loss."""
        log = self.reading.log
        failed = set(log.failed_files) - set(log.passed_over)
        is_worse = self.earlier and not failed <= set(self.earlier.reading.log.failed_files)
        if is_worse or (len(self.names) == 1 and str(self.reading.files[0]) in failed):
            self.reading.check()
        self._advance(Stage.WRITING)

    def _advance(self, stage: Stage) -> None:
        """Move to a stage, or raise if the job was cancelled."""
        if self._cancelled.is_set():
            raise Cancelled
        self._stage = stage

    def _on_progress(self) -> None:
        self._advance(Stage.CLASSIFYING if self.reading.log.accounts else Stage.READING)


class Jobs:
    """All the jobs, and the thread that runs them in turn."""

    def __init__(self, connect: Callable[[], Classifier]) -> None:
        self._connect = connect
        self._folder = Path(tempfile.mkdtemp(prefix="fieldmark-"))
        self._remover = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", REMOVER, self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Out of reach of the terminal's signals.
        )
        self._waiting: SimpleQueue[Job | None] = SimpleQueue()
        self._working = threading.Lock()
        self.by_id: dict[str, Job] = {}  # The oldest first.
        threading.Thread(target=self._work, daemon=True).start()

    def create(self, names: list[str], keeps_upload: bool) -> Job:
        """Make a job for an upload. It is listed once it is started or abandoned."""
        self._check_room()
        return Job(self._folder / secrets.token_urlsafe(16), names, keeps_upload, datetime.now(UTC))

    def start(self, job: Job) -> None:
        self.by_id[job.id] = job
        self._waiting.put(job)

    def abandon(self, job: Job) -> None:
        """Drop an upload that broke off. It stays listed, or a reload would lose it silently."""
        shutil.rmtree(job.home, ignore_errors=True)
        job.cancel()
        self.by_id[job.id] = job

    def restart(self, job: Job, choices: Choices) -> Job:
        """Start another try. A finished report stays until the new one is whole."""
        if not (job.has_ended and job.has_upload):
            raise FieldmarkError("this report is still being made, or its upload was not kept")
        self._check_room()
        again = replace(job, choices=choices, earlier=job.finished)
        self.start(again)
        return again

    def delete(self, job: Job) -> None:
        self.by_id.pop(job.id, None)
        job.cancel()
        shutil.rmtree(job.home, ignore_errors=True)

    def close(self) -> None:
        for job in self.by_id.values():
            job.cancel()
        self._waiting.put(None)
        is_idle = not self._working.locked()
        shutil.rmtree(self._folder, ignore_errors=True)
        if is_idle:  # Otherwise more may be written, which goes once this process has ended.
            self._remover.communicate()

    def _check_room(self) -> None:
        if sum(not job.has_ended for job in self.by_id.values()) >= MAX_UNFINISHED:
            raise FieldmarkError(f"{MAX_UNFINISHED} reports are being made; wait for one to finish")

    def _work(self) -> None:
        for job in iter(self._waiting.get, None):
            with self._working:
                job.make(self._connect)
            if job.id not in self.by_id:  # Deleted meanwhile, and perhaps written to since.
                shutil.rmtree(job.home, ignore_errors=True)
            elif not job.keeps_upload:
                shutil.rmtree(job.uploads, ignore_errors=True)


def names_pictures(layout: Layout) -> bool:
    """Whether a table's avatars are given as paths of files."""
    cells = (cell for each in layout.columns if each.field == "avatar" for cell in each.values)
    return any(cell.lower().endswith(PICTURE_FILE) and "://" not in cell for cell in cells)
