"""Reports on uploaded dumps, made one at a time in a folder that is deleted at exit."""

import logging
import secrets
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from fieldmark.api import Classifier, open_input, write_report
from fieldmark.errors import FieldmarkError
from fieldmark.web.scratch import ScratchFolder
from fieldmark_client import RequestError

MAX_KEPT, MAX_UNFINISHED = 20, 4

logger = logging.getLogger(__name__)


class Stage(Enum):
    WAITING = "waiting"
    READING = "reading"
    CLASSIFYING = "classifying"
    WRITING = "writing"
    DONE = "done"
    FAILED = "failed"


@dataclass
class Job:
    id: str
    folder: Path
    name: str
    stage: Stage = Stage.WAITING
    notes: list[str] = field(default_factory=list)
    error: Exception | None = None

    def __post_init__(self) -> None:
        # The user's file name never reaches the disk: only an ending that says how to read it.
        ending = next((each for each in (".txt", ".csv", ".tsv") if each in self.name.lower()), "")
        self.upload = self.folder / f"upload{ending}"
        self.reading = open_input(
            self.upload, lambda note: self.notes.append(self.named(note)), local_pictures=False
        )
        self.reading.log.on_progress = self._on_progress

    def named(self, message: str) -> str:
        """The message, with the user's name for the file in place of its temporary path."""
        return message.replace(str(self.upload), self.name)

    def on_classified(self) -> None:
        self.stage = Stage.WRITING

    def _on_progress(self) -> None:
        self.stage = Stage.CLASSIFYING if self.reading.log.accounts else Stage.READING


class Jobs:
    def __init__(self, connect: Callable[[], Classifier]) -> None:
        self._connect = connect
        self._scratch = ScratchFolder()
        self._lock = threading.Lock()
        self.by_id: dict[str, Job] = {}

    def create(self, name: str) -> Job:
        finished = [job for job in self.by_id.values() if job.stage in (Stage.DONE, Stage.FAILED)]
        if len(self.by_id) - len(finished) >= MAX_UNFINISHED:
            raise FieldmarkError(f"{MAX_UNFINISHED} reports are being made; wait for one to finish")
        for job in finished[:-MAX_KEPT]:
            self.discard(job)
        job_id = secrets.token_urlsafe(16)
        job = self.by_id[job_id] = Job(job_id, self._scratch.path / job_id, name)
        job.folder.mkdir()
        return job

    def start(self, job: Job) -> None:
        threading.Thread(target=self._run, args=[job], daemon=True).start()

    def discard(self, job: Job) -> None:
        del self.by_id[job.id]
        shutil.rmtree(job.folder)

    def close(self) -> None:
        self._scratch.remove(is_in_use=self._lock.locked())

    def _run(self, job: Job) -> None:
        try:
            with self._lock:
                write_report(job.reading, [job.name], self._connect, job.folder, job.on_classified)
        except (FieldmarkError, RequestError, OSError) as error:
            job.error = error
        except Exception as error:  # Otherwise the page would wait for ever.
            logger.exception("a report failed")
            job.error = error
        job.upload.unlink(missing_ok=True)
        job.stage = Stage.FAILED if job.error else Stage.DONE
