"""Put the parts together, and start, reload and stop them on signals."""

import asyncio
import logging
import os
import signal
from contextlib import AsyncExitStack, suppress
from tempfile import TemporaryDirectory

from prometheus_client import start_http_server

from fieldmark.errors import FieldmarkError
from fieldmark.inference.workload import BATCH_COST, GPU_BATCH_COST, GPU_BATCH_PICTURES
from fieldmark.serving.calls import LAST_READ_SECONDS, OpenCalls
from fieldmark.serving.classifier import Classifier
from fieldmark.serving.grpc.classifier import ClassifierService
from fieldmark.serving.grpc.diffusion import DiffusionService
from fieldmark.serving.grpc.kserve import KserveService
from fieldmark.serving.grpc.listener import GrpcListener
from fieldmark.serving.http.listener import listen_for_http
from fieldmark.serving.http.service import HttpService
from fieldmark.serving.memory import free_memory
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.models import ServedModels
from fieldmark.serving.recorder import Recorder
from fieldmark.serving.scheduler.scheduler import Limits, Scheduler
from fieldmark.serving.secrets import Secrets
from fieldmark.serving.security import check_exposure
from fieldmark.serving.settings import Settings
from fieldmark.serving.shared_counts import SharedCounts
from fieldmark.serving.tasks import first_of
from fieldmark.serving.tracing.environment import chosen_exporters
from fieldmark.serving.workers.pool import PoolEvent, WorkerPool
from fieldmark.serving.workers.process import WorkerSpec

GATHER_SECONDS = 0.004  # Several times a batch's fixed cost.
ACCOUNTS_PER_DIFFUSION_CALL = 64  # For its bound, which follows --queue-accounts.

logger = logging.getLogger(__name__)


class Server:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._metrics = metrics = Metrics()
        self._secrets = secrets = Secrets(settings, metrics)
        check_exposure(settings, bool(secrets.tokens))
        self._recorder = recorder = Recorder(metrics, chosen_exporters())
        self._calls = OpenCalls(settings, SharedCounts())
        self._grpc = GrpcListener(settings, secrets, metrics, recorder)
        self._models = ServedModels(settings, metrics, self._on_pool_event)
        items, size = settings.queue_accounts, settings.queue_mib * 2**20
        slots = settings.workers, len(settings.threads_per_process)
        limits = Limits(
            items, size, BATCH_COST, *slots, GPU_BATCH_COST, GPU_BATCH_PICTURES, GATHER_SECONDS
        )
        self._scheduler = Scheduler(limits, metrics.record_batch)
        limits = Limits(max(items // ACCOUNTS_PER_DIFFUSION_CALL, 1), size, BATCH_COST)
        self._diffusion_scheduler = Scheduler(limits, metrics.record_diffusion)
        self._classifier = Classifier(self._scheduler, self._models, self._calls, metrics)
        self._http = HttpService(settings, self._classifier, metrics, recorder, secrets)
        self._stop, self._reload = asyncio.Event(), asyncio.Event()
        self._health_changed, self._abort = asyncio.Event(), asyncio.Event()
        self._abort_reason = ""

    async def run(self) -> None:
        """Serve until SIGTERM or SIGINT, then answer all that was accepted."""
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, self._on_hangup)
        loop.add_signal_handler(signal.SIGTERM, self._stop.set)
        loop.add_signal_handler(signal.SIGINT, self._on_interrupt)
        async with AsyncExitStack() as cleanup:
            await first_of(self._start(cleanup), self._stop.wait())
            if not self._stop.is_set():
                # Reloads outlive the stop, since the workers that one retires may owe answers.
                await first_of(self._serve_until_stopped(), self._reloads(), self._abort.wait())
        if self._abort.is_set():
            raise FieldmarkError(self._abort_reason)

    async def _start(self, cleanup: AsyncExitStack) -> None:
        cleanup.callback(self._recorder.close)
        with suppress(OSError):  # If Numba can write nowhere else, workers share kernels here.
            folder = cleanup.enter_context(TemporaryDirectory(prefix="fieldmark-"))
            os.environ.setdefault("FIELDMARK_FALLBACK_CACHE", folder)
        spec = WorkerSpec("fieldmark.handlers.diffusion:load", (), self._settings.log_format)
        diffusion_pool = WorkerPool(spec, spec, 1, self._on_pool_event)
        cleanup.push_async_callback(diffusion_pool.close)
        cleanup.push_async_callback(self._models.close)
        await self._models.load()
        shared = self._calls, self._metrics
        handlers = [
            ClassifierService(self._classifier, *shared, self._recorder, self._secrets).handlers(),
            DiffusionService(self._diffusion_scheduler, diffusion_pool, *shared).handlers(),
            KserveService(self._classifier, lambda: self._http.is_serving).handlers(),
        ]
        self._serve_metrics(cleanup)
        if self._settings.http_port is not None:
            listener = listen_for_http(self._http, self._settings)
            logger.info("http on %s", await cleanup.enter_async_context(listener))
        logger.info("serving on %s", await self._grpc.start(handlers, cleanup))

    def _serve_metrics(self, cleanup: AsyncExitStack) -> None:
        settings, metrics = self._settings, self._metrics
        metrics.queue_depth.set_function(lambda: self._scheduler.depth)
        metrics.watch_busy_time(self._scheduler.busy_time.seconds)
        metrics.open_streams.set_function(lambda: self._calls.streams)
        try:
            endpoint, _ = start_http_server(settings.metrics_port, settings.host, metrics.registry)
        except OSError as error:
            raise FieldmarkError(
                f"cannot serve metrics on {settings.address(settings.metrics_port)}: "
                f"{error.strerror}; choose another --metrics-port"
            ) from None
        # Or it prints a traceback for each scraper that disconnects.
        endpoint.handle_error = lambda *_: None  # type: ignore[method-assign]
        cleanup.callback(endpoint.server_close)
        cleanup.callback(endpoint.shutdown)
        logger.info("metrics on http://%s/metrics", settings.address(endpoint.server_port))

    async def _serve_until_stopped(self) -> None:
        await first_of(self._stop.wait(), self._report_health(), free_memory())
        logger.info("stopping")
        await self._set_serving(False)
        # Calls are still served here, since balancers take a while to notice.
        await self._calls.all_closed(self._settings.grace)
        self._calls.stop_accepting()
        await self._scheduler.drained()
        await self._diffusion_scheduler.drained()
        await self._calls.all_closed(LAST_READ_SECONDS)

    async def _reloads(self) -> None:
        while await self._reload.wait():
            self._reload.clear()
            await self._models.reload(self._scheduler)

    async def _report_health(self) -> None:
        while await self._health_changed.wait():
            self._health_changed.clear()
            await self._set_serving(self._models.pool.is_ready)

    async def _set_serving(self, is_serving: bool) -> None:
        self._http.is_serving = is_serving
        await self._grpc.set_serving(is_serving)

    def _on_pool_event(self, event: PoolEvent) -> None:
        self._health_changed.set()
        if event == "died":
            self._metrics.worker_deaths.inc()
        elif event == "failed":
            self._abort_reason = "a worker process died and could not be replaced"
            self._abort.set()

    def _on_hangup(self) -> None:
        """Secrets at once, since an earlier reload of the models may take long to end."""
        self._secrets.reload()
        self._calls.check_streams()
        self._reload.set()

    def _on_interrupt(self) -> None:
        if self._stop.is_set():
            self._abort_reason = "interrupted while it was stopping, so open calls were dropped"
            self._abort.set()
        self._stop.set()
