"""What a front does with a request, whether it came by gRPC or by HTTP."""

import asyncio
from typing import Any

from fieldmark.common.errors import Code
from fieldmark.engine.folders import base_name
from fieldmark.engine.workload import BATCH_COST, LARGE_BATCH_COST
from fieldmark.serving.codecs.kserve import signature
from fieldmark.serving.codecs.request import ParsedRequest
from fieldmark.serving.core.calls import SMALL_BYTES, OpenCalls, last_reads
from fieldmark.serving.core.models import ServedModels
from fieldmark.serving.core.state import FrontReport, ServerState, Wiring
from fieldmark.serving.errors import RequestRefused, WorkerLost
from fieldmark.serving.scheduler.queue import Caller
from fieldmark.serving.scheduler.scheduler import (
    ISOLATED_COST,
    Item,
    Limits,
    Results,
    Route,
    Scheduler,
)
from fieldmark.serving.scheduler.shared_counts import SharedCounts
from fieldmark.serving.security import Secrets
from fieldmark.serving.telemetry.recorder import Recorder
from fieldmark.serving.workers.dispatch import Dispatcher
from fieldmark.serving.workers.protocol import Heartbeat
from fieldmark_client.v1.classifier_pb2 import Error

GATHER_SECONDS = 0.004  # Several times a batch's fixed cost.
ACCOUNTS_PER_DIFFUSION_CALL = 64  # Scales --queue-accounts to the bound on diffusion calls.


class Core:
    """One front's queues, models, limits and metrics, which its ports share."""

    def __init__(self, number: int, wiring: Wiring, secrets: Secrets) -> None:
        self.settings = settings = wiring.settings
        counts = SharedCounts(wiring.counts_file, settings.fronts, number)
        self.secrets, self.is_serving = secrets, True
        self.calls, self.recorder = OpenCalls(settings, counts), Recorder(wiring.exporters)
        items, size = settings.max_queued
        limits = Limits(
            items, size, BATCH_COST, settings.workers, settings.processes, LARGE_BATCH_COST
        )
        self._scheduler = Scheduler(limits, self.recorder.record_batch, counts, GATHER_SECONDS)
        self.models = ServedModels(settings.processes, counts, self._scheduler)
        limits = Limits(max(items // ACCOUNTS_PER_DIFFUSION_CALL, 1), size, BATCH_COST)
        self._diffusion = Scheduler(limits, self.recorder.record_diffusion, counts)
        self._diffusion_workers = Dispatcher(wiring.diffusion_door)

    # The ports call these.

    async def answer(
        self, request: ParsedRequest, message: bytes, seconds_left: float | None
    ) -> bytes:
        """Parse, run and answer a unary call. Without room in the queue, it is refused."""
        with self.calls:
            await request.parse(
                message,
                self.models.workload,
                lambda items: self._scheduler.check_room(items, seconds_left),
            )
            await self.submit(request, Caller())
            return await self.response(request)

    async def submit(self, request: ParsedRequest, caller: Caller) -> None:
        """Queue a parsed request, and return once all of its accounts have been let in."""
        route = self.models.route(request)
        request.results = await self._scheduler.submit(request.items, route, caller)
        if request.size > SMALL_BYTES:  # Its caller may be slow to read the response.
            request.results.add_done_callback(lambda results: free_accounts(request, results))

    def refuse(self, request: ParsedRequest, refusal: RequestRefused) -> None:
        """Count a refusal, and make it the request's response."""
        self.recorder.errors.labels(refusal.cause).inc()
        request.error = Error(code=refusal.code, message=str(refusal))

    async def response(self, request: ParsedRequest) -> bytes:
        """Wait for the results, and put an error in the place of each account that has none."""
        if request.results is None:
            return request.response([])
        results = await request.results
        if WorkerLost in map(type, results):
            self._report_lost(request, results)
        for position, cause, result in request.refused:
            results.insert(position, result)
            self.recorder.errors.labels(cause).inc()
        return request.response(results)

    async def answer_diffusion(self, method: str, message: bytes) -> bytes:
        """Answer a `DiffusionService` call. They run one at a time, on a worker of their own."""
        items, route = [Item(message, ISOLATED_COST)], Route(self._diffusion_workers.run, method)
        with self.calls:
            self._diffusion.check_room(items)
            (result,) = await (await self._diffusion.submit(items, route, Caller()))
        if isinstance(result, bytes):
            return result
        cause = "internal" if isinstance(result, WorkerLost) else "malformed_request"
        raise RequestRefused(cause, str(result))

    def describe(self, method: str, name: str, version: str) -> dict[str, Any]:
        """Answer one of KServe's methods other than ModelInfer, in JSON's form."""
        if not method.startswith("Model"):
            return signature.describe_server(method, self.is_serving)
        model = self.models.find(name, version or None)
        versions = [model] if version else self.models.versions(name)
        return signature.describe_model(method, name, model, versions, self.is_serving)

    def _report_lost(self, request: ParsedRequest, results: Results) -> None:
        for position, (item, result) in enumerate(zip(request.items, results, strict=True)):
            if isinstance(result, WorkerLost):
                reason = f"could not be classified: {result}"
                results[position] = request.error_result(item.payload, Code.INTERNAL, reason)
                self.recorder.errors.labels("internal").inc()

    # The front process calls these.

    def update(self, state: ServerState) -> None:
        self.secrets = state.secrets
        self.is_serving = state.phase == "serving" and bool(state.generations[-1].up)
        self.calls.check_streams()
        self.models.update(state.generations)
        for info in self.models.infos.values():
            self.recorder.declare_model(base_name(info.name), info.version, info.labels)

    def heartbeat(self) -> Heartbeat:
        calls, scheduler = self.calls, self._scheduler
        metrics = self.recorder.snapshot(
            calls.streams.own, scheduler.depth, scheduler.busy_time.seconds()
        )
        report = FrontReport(list(self.models.dispatchers), calls.count, tuple(calls.probes))
        return Heartbeat(metrics, report=report)

    async def drain(self) -> None:
        """Refuse new calls, and answer all that were accepted."""
        self.calls.stop_accepting()
        await self._scheduler.drained()
        await self._diffusion.drained()
        await last_reads(lambda: self.calls.count)


def free_accounts(request: ParsedRequest, results: asyncio.Future[Results]) -> None:
    """Drop an answered request's accounts, unless one was lost and has yet to be reported."""
    if results.cancelled() or WorkerLost not in map(type, results.result()):
        request.items = []
