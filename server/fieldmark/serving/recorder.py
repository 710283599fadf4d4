"""Records each request's latency and status, and its trace if traces are on."""

import logging
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import TYPE_CHECKING, Any

from fieldmark.errors import FieldmarkError, missing_extra
from fieldmark.serving.methods import Method
from fieldmark.serving.metrics import Metrics
from fieldmark.serving.tracing.batches import BatchRun, traced_batches
from fieldmark.serving.tracing.environment import chosen_exporters
from fieldmark.status import Code

if TYPE_CHECKING:
    from fieldmark.serving.tracing.export import CallerSpan, Tracer

Headers = Callable[[], Iterable[tuple[Any, Any]] | None]  # Called only if traces are on.
Started = tuple[float, "CallerSpan | None", list[BatchRun]]

logger = logging.getLogger(__name__)


class Recorder:
    def __init__(self, metrics: Metrics) -> None:
        self._observe = metrics.request_seconds.observe
        self._tracer = tracer_if_asked()

    def caller_span(self, headers: Headers) -> "CallerSpan | None":
        """Once for each call or stream. None if traces are off."""
        if not self._tracer:
            return None
        return self._tracer.caller_span({text(name): text(each) for name, each in headers() or ()})

    def start(self, caller: "CallerSpan | None") -> Started:
        """In the task that will submit the request."""
        batches: list[BatchRun] = []
        if caller:
            traced_batches.set(batches)
        return perf_counter(), caller, batches

    def finish(self, started: Started, method: Method, code: Code) -> None:
        self._observe(method.label, code, perf_counter() - started[0])
        if self._tracer and started[1]:
            self._tracer.record(method, code, started[0], started[1], started[2])

    def close(self) -> None:
        if self._tracer:
            self._tracer.close()


def tracer_if_asked() -> "Tracer | None":
    if not (exporters := chosen_exporters()):
        return None
    try:
        from fieldmark.serving.tracing.export import Tracer
    except ModuleNotFoundError:
        advice = missing_extra(ModuleNotFoundError(name="opentelemetry"))
        # Not an error, since a platform may set these variables for every program.
        logger.warning("OTEL_ variables ask for traces, but %s", advice)
        return None
    try:
        tracer = Tracer(exporters)
    except Exception as error:  # The SDK's errors for bad settings share no other base.
        raise FieldmarkError(f"an OTEL_ variable is wrong: {error}") from None
    logger.info("exporting traces by %s", " and ".join(exporters))
    return tracer


def text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value
