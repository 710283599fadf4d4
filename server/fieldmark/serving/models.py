"""The models being served, and their replacement while the server runs."""

import fcntl
import logging
import os
import shutil
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from fieldmark.errors import FieldmarkError, UnknownModel, chosen_models
from fieldmark.inference.folders import MANIFEST, SHIPPED_MODELS, find_models
from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.requests.request import ParsedRequest
from fieldmark.serving.scheduler.scheduler import Route, Scheduler
from fieldmark.serving.settings import Settings
from fieldmark.serving.workers.pool import PoolEvent, WorkerPool
from fieldmark.serving.workers.process import WorkerSpec
from fieldmark_client.v1.classifier_pb2 import ModelInfo

LOADER = "fieldmark.handlers.classify:load"
# The costliest account within the limits takes about five seconds of a core, and runs isolated.
BATCH_SECONDS, ISOLATED_SECONDS, IDLE_SECONDS = 20, 60, 60

logger = logging.getLogger(__name__)


class ServedModels:
    pool: WorkerPool
    infos: list[ModelInfo]

    def __init__(
        self, settings: Settings, metrics: Metrics, on_event: Callable[[PoolEvent], None]
    ) -> None:
        self._settings, self._metrics, self._on_event = settings, metrics, on_event
        self.device = settings.device  # The first worker settles "auto" for all later ones.
        self._folders: dict[str, Path] = {}
        self._versions: dict[str, str] = {}
        self._cleanup = AsyncExitStack()

    def route(self, request: ParsedRequest) -> Route:
        """The route holds the workers whose versions were checked, whatever is reloaded later."""
        names, known = request.models, self._folders
        try:
            models = tuple(chosen_models(names, known) if names else known)
            for name in request.model_versions:
                self._check_version(name, request.model_versions[name])
        except UnknownModel as error:
            raise RequestRefused("unknown_model", str(error)) from None
        return Route(self.pool.run, (models, request.omit_branches, request.form))

    def info(self, name: str, version: str = "") -> ModelInfo:
        """Refuses a model that is not served, or not at that version if one is given."""
        try:
            self._check_version(name, version or self._versions.get(name, ""))
        except UnknownModel as error:
            raise RequestRefused("unknown_model", str(error)) from None
        return next(info for info in self.infos if info.name == name)

    async def load(self) -> None:
        """Start workers, and once they are warm, route new requests to them."""
        folders = find_models(self._settings.own_models)
        for folder in set(self._folders.values()) - set(folders.values()):
            if folder.exists() and not (folder / MANIFEST).exists():
                raise FieldmarkError(f"{folder} has lost its {MANIFEST}")
        async with AsyncExitStack() as cleanup:
            self.pool = await self._start_pool(folders, cleanup)
            self._folders, self._cleanup = folders, cleanup.pop_all()
        _, models = self.pool.description
        self.infos = [ModelInfo.FromString(info) for info, _ in models]
        self._versions = {info.name: info.version for info in self.infos}
        self._metrics.model_info.clear()
        for info, (_, provider) in zip(self.infos, models, strict=True):
            self._metrics.model_info.labels(info.name, info.version, provider).set(1)
            self._metrics.declare_model(info.name, info.labels)
            logger.info("model %s %s on %s", info.name, info.version, provider)
        self._on_event("started")

    async def reload(self, scheduler: Scheduler) -> None:
        """The old workers finish what they were given."""
        old_pool, old_cleanup, old_names = self.pool, self._cleanup, self._folders.keys()
        try:
            await self.load()
        except (FieldmarkError, OSError) as error:
            self._metrics.reloads.labels("failed").inc()
            logger.error("reload failed, so the old models stay: %s", error)
            return
        for name in old_names - self._folders.keys():
            logger.warning("model %s is no longer served: its folder has gone", name)
        async with old_cleanup:
            await scheduler.drained(old_pool.run)
        self._metrics.reloads.labels("done").inc()
        logger.info("reloaded")

    async def close(self) -> None:
        await self._cleanup.aclose()

    def _check_version(self, name: str, pinned: str) -> None:
        if (served := self._versions.get(name)) != pinned:
            chosen_models([name], self._versions)  # Raises if it is not served at all.
            reason = f"the request needs version {pinned[:80]!r} of {name}"
            raise RequestRefused("other_version", f"{reason}, and this server has {served!r}")

    async def _start_pool(self, folders: dict[str, Path], cleanup: AsyncExitStack) -> WorkerPool:
        # Workers read copies, so that a replacement loads what the others did, whatever has
        # become of the user's folder since.
        own = {name: folder for name, folder in folders.items() if folder.parent != SHIPPED_MODELS}
        copies = {name: copy_of(folder, cleanup) for name, folder in own.items()}
        settings, threads = self._settings, self._settings.threads_per_process
        arguments = (folders | copies, self.device)
        spec = WorkerSpec(LOADER, arguments, settings.log_format, BATCH_SECONDS)
        isolated = spec._replace(call_seconds=ISOLATED_SECONDS, idle_seconds=IDLE_SECONDS)
        pool = WorkerPool(spec, isolated, len(threads), self._on_event)
        cleanup.push_async_callback(pool.close)
        try:
            if self.device == "auto":
                await pool.start([threads.pop()])
                self.device, _ = pool.description
                pool.set_arguments(folders | copies, self.device)
            await pool.start(threads)
        except FieldmarkError as error:
            reason = str(error)
            for name, copy in copies.items():
                reason = reason.replace(str(copy), str(own[name]))
            raise FieldmarkError(reason) from None
        return pool


def copy_of(folder: Path, cleanup: AsyncExitStack) -> Path:
    copy = Path(cleanup.enter_context(TemporaryDirectory(prefix="fieldmark-")))
    cleanup.callback(os.close, descriptor := os.open(copy, os.O_RDONLY))
    with suppress(OSError):  # systemd-tmpfiles deletes old files, except under a locked folder.
        fcntl.flock(descriptor, fcntl.LOCK_SH)
    for path in filter(Path.is_file, folder.iterdir()):
        shutil.copyfile(path, copy / path.name)
    return copy
