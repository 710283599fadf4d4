"""Reports on uploaded dumps, made one at a time in a folder that goes when the app stops."""

import logging
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory

from fieldmark.analysis.classifiers import Classifier
from fieldmark.analysis.dump import DumpAnalysis
from fieldmark.errors import FieldmarkError
from fieldmark.readers.reading import Reading
from fieldmark.readers.records import ReadOptions, Record
from fieldmark.report.folder import write_folder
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
    accounts: int = 0
    notes: list[str] = field(default_factory=list)
    error: Exception | None = None

    def __post_init__(self) -> None:
        # Of the user's name for it, only an ending that says how to read it reaches the disk.
        ending = next((each for each in (".txt", ".csv", ".tsv") if each in self.name.lower()), "")
        self.upload = self.folder / f"upload{ending}"
        options = ReadOptions(local_pictures=False)
        self.reading = Reading(
            [self.upload], options, lambda note: self.notes.append(self.named(note))
        )

    def named(self, message: str) -> str:
        return message.replace(str(self.upload), self.name)

    def records(self) -> Iterator[Record]:
        self.stage = Stage.READING
        for record in self.reading.records():
            self.stage = Stage.CLASSIFYING
            self.accounts += 1
            yield record
        self.reading.check()


class Jobs:
    def __init__(self, connect: Callable[[], Classifier]) -> None:
        self._connect = connect
        self._scratch = TemporaryDirectory(prefix="fieldmark-", ignore_cleanup_errors=True)
        self._lock = threading.Lock()
        self.by_id: dict[str, Job] = {}

    def create(self, name: str) -> Job:
        finished = [job for job in self.by_id.values() if job.stage in (Stage.DONE, Stage.FAILED)]
        if len(self.by_id) - len(finished) >= MAX_UNFINISHED:
            raise FieldmarkError(f"{MAX_UNFINISHED} reports are being made; wait for one to finish")
        for job in finished[:-MAX_KEPT]:
            self.discard(job)
        job_id = secrets.token_urlsafe(16)
        job = self.by_id[job_id] = Job(job_id, Path(self._scratch.name, job_id), name)
        job.folder.mkdir()
        return job

    def start(self, job: Job) -> None:
        threading.Thread(target=self._run, args=[job], daemon=True).start()

    def discard(self, job: Job) -> None:
        del self.by_id[job.id]
        shutil.rmtree(job.folder)

    def close(self) -> None:
        self._scratch.cleanup()

    def _run(self, job: Job) -> None:
        try:
            with self._lock:
                analysis = DumpAnalysis(job.records(), self._connect(), job.reading.log)
                job.stage = Stage.WRITING
                write_folder(job.folder, analysis, [job.name], job.reading.log)
        except (FieldmarkError, RequestError, OSError) as error:
            job.error = error
        except Exception as error:  # Or the page would wait for ever.
            logger.exception("a report failed")
            job.error = error
        job.upload.unlink(missing_ok=True)
        job.stage = Stage.FAILED if job.error else Stage.DONE
