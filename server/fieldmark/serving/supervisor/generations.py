"""Loads the models into workers, and at a reload replaces them with a new generation."""

import fcntl
import logging
import os
import shutil
from asyncio import to_thread
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from fieldmark.common.errors import CudaUnavailable, FieldmarkError
from fieldmark.engine.folders import MANIFEST, SHIPPED_MODELS, base_name, find_models
from fieldmark.serving.core.state import GenerationState, ServedModel
from fieldmark.serving.errors import WorkerLost
from fieldmark.serving.settings import Settings
from fieldmark.serving.telemetry.endpoint import ServerMetrics
from fieldmark.serving.workers.links import Door
from fieldmark.serving.workers.pool import Pool, PoolListener, worker_spec
from fieldmark.serving.workers.process import ProcessSpec

CLASSIFY = "fieldmark.serving.handlers.classify:load"
DEVICE = "fieldmark.serving.handlers.device:load"
PROVIDERS = {"cuda": "CUDAExecutionProvider", "cpu-process": "CPUExecutionProvider"}
# The costliest account within the limits takes about five seconds of a core, and runs isolated.
BATCH_SECONDS, ISOLATED_SECONDS, IDLE_SECONDS = 20, 60, 60

logger = logging.getLogger(__name__)


class LoadedModels:
    def __init__(self, settings: Settings, metrics: ServerMetrics, listener: PoolListener) -> None:
        self.in_use: list[Generation] = []  # The latest is last.
        # Generations take turns at these, so that fronts inherit every door that they will need.
        self.doors = [[Door() for _ in range(1 + settings.processes)] for _ in range(2)]
        self._settings, self._metrics, self._listener = settings, metrics, listener

    async def load(self) -> None:
        """Start a generation. Once it is warm, it is the one in use."""
        folders, number = find_models(self._settings.own_models), 0
        for latest in self.in_use[-1:]:
            number = latest.number + 1
            for folder in set(latest.folders.values()) - set(folders.values()):
                if folder.exists() and not (folder / MANIFEST).exists():
                    raise FieldmarkError(f"{folder} has lost its {MANIFEST}")
        generation = Generation(number, folders, self.doors[number % 2], self._listener)
        try:
            await generation.start(self._settings)
            if self.in_use and not self._settings.allow_label_changes:
                check_labels(self.in_use[-1], generation)
        except BaseException:
            await generation.close()
            raise
        self.in_use.append(generation)
        self._settings = replace(self._settings, device=generation.device)  # "auto" is settled.
        self._metrics.model_info.clear()
        for info, provider, _ in generation.models:
            self._metrics.model_info.labels(info.name, info.version, provider).set(1)
            logger.info("model %s %s on %s", info.name, info.version, provider)

    async def reload(self, retired: Callable[[int], Awaitable[None]]) -> None:
        """Load a new generation, and close the old once `retired` says that no front needs it."""
        try:
            await self.load()
        except (FieldmarkError, OSError) as error:
            self._metrics.reloads.labels("failed").inc()
            logger.error("reload failed, so the old models stay: %s", error)
            return
        old, new = self.in_use
        for name in old.folders.keys() - new.folders.keys():
            logger.warning("model %s is no longer served: its folder has gone", name)
        for name, version in old.versions - new.versions:
            advice = f"to keep it, serve its folder as {name}@TAG"
            logger.warning("requests that pin %s at %s are now refused; %s", name, version, advice)
        await retired(old.number)
        await old.close()
        self.in_use.remove(old)
        self._metrics.reloads.labels("done").inc()
        logger.info("reloaded")

    async def close(self) -> None:
        for generation in self.in_use:
            await generation.close()


class Generation:
    """One load of the models, with the workers and the device process that hold it."""

    device: str
    models: list[ServedModel]

    def __init__(
        self, number: int, folders: Mapping[str, Path], doors: list[Door], listener: PoolListener
    ) -> None:
        self.number, self.folders, self._doors = number, folders, doors
        self._shared, self._isolated, self.device_pool = (Pool(listener) for _ in range(3))
        self._cleanup = AsyncExitStack()

    @property
    def state(self) -> GenerationState:
        device = "cpu" if self.device == "cpu" else "cuda"
        doors = [door.outside for door in self._doors]
        return GenerationState(self.number, doors, self.models, device, self._shared.up)

    @property
    def versions(self) -> set[tuple[str, str]]:
        return {(base_name(info.name), info.version) for info, *_ in self.models}

    async def start(self, settings: Settings) -> None:
        """Start the processes, and wait until they are warm."""
        # Workers read copies, so that a replacement loads what the others did, whatever has
        # become of the user's folder since.
        own = {name: path for name, path in self.folders.items() if path.parent != SHIPPED_MODELS}
        copy_once = cache(partial(copy_of, cleanup=self._cleanup))  # A link shares its target's.
        # On a thread, since a large model takes seconds, in which the children must be watched.
        copies = {name: await to_thread(copy_once, path.resolve()) for name, path in own.items()}
        folders = {**self.folders, **copies}
        try:
            device = await self._start_device(folders, settings)
            await self._start_workers(folders, device, settings.log_format)
        except FieldmarkError as error:
            reason = str(error)
            for name, copy in copies.items():
                reason = reason.replace(str(copy), str(own[name]))
            raise FieldmarkError(reason) from None

    async def close(self) -> None:
        for pool in (self._shared, self._isolated, self.device_pool):
            await pool.close()
        await self._cleanup.aclose()

    async def _start_device(
        self, folders: Mapping[str, Path], settings: Settings
    ) -> tuple[int, str] | None:
        """Settle "auto", and start any device process. Returns its door and its provider."""
        self.device = settings.device
        if settings.device == "auto":
            self.device = "cuda" if has_cuda_provider() else "cpu"
        if not (provider := PROVIDERS.get(self.device)):
            return None
        self._cleanup.callback((door := Door()).close)
        spec = worker_spec("device", DEVICE, (folders, provider), settings.log_format, door)
        try:
            await self.device_pool.start({0: spec._replace(call_seconds=BATCH_SECONDS)})
        except (CudaUnavailable, WorkerLost) as error:
            if settings.device != "auto":
                raise
            logger.warning("%s; the models run on the CPU", error)
            self.device = "cpu"
            return None
        return door.outside, provider

    async def _start_workers(
        self, folders: Mapping[str, Path], device: tuple[int, str] | None, log_format: str
    ) -> None:
        def spec(door: Door, seconds: float, idle_seconds: float | None = None) -> ProcessSpec:
            spec = worker_spec(
                "worker", CLASSIFY, (folders, device), log_format, door, idle_seconds
            )
            descriptors = [door.inside, device[0]] if device else [door.inside]
            return spec._replace(descriptors=descriptors, call_seconds=seconds)

        isolated_door, *shared_doors = self._doors
        first, *others = (spec(door, BATCH_SECONDS) for door in shared_doors)
        # One by itself, so that only one compiles the kernels.
        (self.models,) = await self._shared.start({0: first})
        await self._shared.start(dict(enumerate(others, start=1)))
        isolated = spec(isolated_door, ISOLATED_SECONDS, IDLE_SECONDS)
        self._isolated.start_on_demand(isolated, isolated_door, len(shared_doors))


def check_labels(old: Generation, new: Generation) -> None:
    """Refuse a change of labels, or of their order, which is that of KServe's `probabilities`."""
    before = {info.name: list(info.labels) for info, *_ in old.models}
    for info, *_ in new.models:
        if (labels := list(info.labels)) != before.get(info.name, labels):
            raise FieldmarkError(
                f"{info.name}'s labels would change from {before[info.name]} to {labels}. "
                "Give the new model another name, or start the server with --allow-label-changes"
            )


def has_cuda_provider() -> bool:
    """Whether ONNX Runtime's files include CUDA's, which is quicker to learn than by a try."""
    package = find_spec("onnxruntime")
    folders = (package and package.submodule_search_locations) or ()
    return any(any(Path(folder).glob("capi/*providers_cuda*")) for folder in folders)


def copy_of(folder: Path, cleanup: AsyncExitStack) -> Path:
    copy = Path(cleanup.enter_context(TemporaryDirectory(prefix="fieldmark-")))
    cleanup.callback(os.close, descriptor := os.open(copy, os.O_RDONLY))
    with suppress(OSError):  # systemd-tmpfiles deletes old files, except under a locked folder.
        fcntl.flock(descriptor, fcntl.LOCK_SH)
    for path in filter(Path.is_file, folder.iterdir()):
        shutil.copyfile(path, copy / path.name)
    return copy
