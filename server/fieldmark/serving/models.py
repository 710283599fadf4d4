"""The models being served, and their replacement while the server runs."""

import logging
import math
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from fieldmark.errors import FieldmarkError
from fieldmark.inference.folders import SHIPPED_MODELS, find_models
from fieldmark.serving.batcher import Batcher
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.pool import Pool
from fieldmark.serving.settings import Settings
from fieldmark.serving.worker import Trade

# Python's share of the work lets one process's threads fill about two cores on profiles, and
# all of them on pictures. Past eight processes, the one that feeds them is the limit.
CORES_PER_PROCESS, MOST_PROCESSES = 2, 8

logger = logging.getLogger(__name__)


class Models:
    batcher: Batcher

    def __init__(self, settings: Settings, metrics: Metrics, on_lost: Callable[[], None]) -> None:
        self._settings = settings
        self._metrics = metrics
        self._on_lost = on_lost
        self._cleanup = ExitStack()

    async def load(self) -> None:
        with ExitStack() as cleanup:
            self.batcher = await self._start(cleanup)
            self._cleanup = cleanup.pop_all()
        self._metrics.record_models(self.batcher.models)
        for name, model in self.batcher.models.items():
            logger.info("model %s %s on %s", name, model.version, model.provider)

    async def reload(self) -> None:
        """New workers are warmed beside the old, which then finish what they were given."""
        old, cleanup = self.batcher, self._cleanup
        try:
            await self.load()
        except (FieldmarkError, OSError) as error:
            self._metrics.reloads.labels("failed").inc()
            logger.error("reload failed, so the old models stay: %s", error)
            return
        with cleanup:
            await old.drained()
        self._metrics.reloads.labels("done").inc()
        logger.info("reloaded")

    def close(self) -> None:
        self._cleanup.close()

    async def _start(self, cleanup: ExitStack) -> Batcher:
        settings = self._settings
        folders = find_models(settings.own_models)
        # Workers read copies, so that a replacement loads what the others did, whatever has
        # become of the user's folder since.
        copies = {
            name: copy_of(folder, cleanup)
            for name, folder in folders.items()
            if folder.parent != SHIPPED_MODELS
        }
        arguments = (folders | copies, settings.device)
        trade = Trade("fieldmark.serving.classifying:load", arguments, settings.log_format)
        pool = Pool(trade, threads_per_process(settings.workers), self._metrics, self._on_lost)
        try:
            models = await pool.start()
        except FieldmarkError as error:
            reason = str(error)
            for name, copy in copies.items():
                reason = reason.replace(str(copy), str(folders[name]))
            raise FieldmarkError(reason) from None
        batcher = Batcher(pool, models, self._metrics, settings.workers)
        cleanup.callback(batcher.close)
        return batcher


def copy_of(folder: Path, cleanup: ExitStack) -> Path:
    copy = cleanup.enter_context(TemporaryDirectory(prefix="fieldmark-"))
    for path in folder.iterdir():
        if path.is_file():
            shutil.copyfile(path, Path(copy, path.name))
    return Path(copy)


def threads_per_process(workers: int) -> list[int]:
    """Each worker has a thread for heavy batches and one for light."""
    processes = min(math.ceil(workers / CORES_PER_PROCESS), MOST_PROCESSES)
    return [2 * len(range(first, workers, processes)) for first in range(processes)]
