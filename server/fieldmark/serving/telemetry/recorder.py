"""Records what a front does, as Prometheus metrics, and as traces if those are on.

No label ever holds anything that a caller sent.
"""

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from http import HTTPMethod
from itertools import accumulate
from time import perf_counter
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from fieldmark.common.errors import Code
from fieldmark.serving.errors import CAUSES
from fieldmark.serving.scheduler.scheduler import BatchRun, traced_batches

if TYPE_CHECKING:
    from fieldmark.serving.telemetry.tracing import CallTrace, Tracer

SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
BATCH_SIZES = [2**power for power in range(9)]
ACCOUNT_CAUSES = ("malformed_account", "text_too_long", "unreadable_avatar")
UNANSWERED_REASONS = ("no_input", "unfamiliar_language", "other_pronouns")
REQUEST_SECONDS = (*SECONDS[2:-2], 0.5, 1, 2.5, 5, 10, 30)
OTHER = "_OTHER"  # What OpenTelemetry's conventions call a method that is not known.

Headers = Callable[[], Iterable[tuple[Any, Any]] | None]  # Called only if traces are on.
Started = tuple[float, "CallTrace | None", list[BatchRun]]

logger = logging.getLogger(__name__)


class Method(Struct, frozen=True):
    """What metrics and traces call a method."""

    label: str
    span_name: str
    attributes: Mapping[str, str]


UNKNOWN_METHOD = Method("other", "grpc", {"rpc.system.name": "grpc", "rpc.method": OTHER})


def grpc_method(path: str) -> Method:
    """Name a gRPC method by its path, which is like /package.Service/Method."""
    name = path.removeprefix("/")
    return Method(name.rpartition("/")[2], name, {"rpc.system.name": "grpc", "rpc.method": name})


def http_method(verb: str, route: str = "") -> Method:
    """Name an HTTP request by its route, or as "other" if it has none."""
    if route:
        name = f"{verb} {route}"
        return Method(name, name, {"http.request.method": verb, "http.route": route})
    if verb in HTTPMethod.__members__:
        return Method("other", verb, {"http.request.method": verb})
    return Method("other", "HTTP", {"http.request.method": OTHER})


class Recorder:
    def __init__(self, exporters: Sequence[str]) -> None:
        self._tracer = start_tracer(exporters) if exporters else None
        # Times of creation cannot be added up over the fronts.
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        counter = partial(Counter, namespace="fieldmark", registry=self.registry)
        histogram = partial(
            Histogram, namespace="fieldmark", registry=self.registry, buckets=SECONDS
        )
        self.request_seconds = RequestSeconds(REQUEST_SECONDS)
        self.registry.register(self.request_seconds)
        # Cached, since finding a series takes longer than adding to it.
        self._accounts = cache(counter("accounts", "Accounts classified.", ["model"]).labels)
        self._labelled = cache(
            counter("labels", "Accounts by label.", ["model", "version", "label"]).labels
        )
        self._unanswered = cache(
            counter("unanswered", "Accounts given no label.", ["model", "version", "reason"]).labels
        )
        self.errors = counter("errors", "Refusals, failed accounts and bad avatars.", ["cause"])
        self.batch_size = histogram("batch_size", "Accounts per batch.", buckets=BATCH_SIZES)
        self.queue_seconds = histogram("queue_seconds", "The longest wait in each batch.")
        self.featurise_seconds = histogram("featurise_seconds", "Time to featurise a batch.")
        self.inference_seconds = histogram("inference_seconds", "Time to run a batch's graphs.")
        self.diffusion_seconds = histogram(
            "diffusion_seconds", "Time to run a call.", ["method"], buckets=(*SECONDS, 30)
        )
        for cause in (*CAUSES, *ACCOUNT_CAUSES):  # A series that first appears at 1 has no rate.
            self.errors.labels(cause)
        for method in ("Classify", "ClassifyStream"):
            self.request_seconds.declare(method, Code.OK)

    def call_trace(self, headers: Headers) -> "CallTrace | None":
        """Read the trace context of a call or a stream. None if traces are off."""
        return self._tracer.join(headers() or ()) if self._tracer else None

    def start(self, trace: "CallTrace | None") -> Started:
        """Note a request's start. Call it in the task that will submit the request."""
        batches: list[BatchRun] = []
        if trace:
            traced_batches.set(batches)
        return perf_counter(), trace, batches

    def finish(self, started: Started, method: Method, code: Code, http_status: int = 0) -> None:
        """Record how a request ended. `http_status` is 0 unless an HTTP response was made."""
        since, trace, batches = started
        self.request_seconds.observe(method.label, code, perf_counter() - since)
        if trace:
            trace.record(method, code, http_status, since, batches)

    def close(self) -> None:
        if self._tracer:
            self._tracer.close()

    def snapshot(self, streams: int, depth: int, busy_seconds: float) -> list[Metric]:
        """The metrics for a heartbeat."""
        busy = "Time spent on batches, per worker."
        return [
            *self.registry.collect(),
            CounterMetricFamily("fieldmark_worker_busy_seconds", busy, busy_seconds),
            GaugeMetricFamily("fieldmark_open_streams", "Streams open.", streams),
            GaugeMetricFamily("fieldmark_queue_depth", "Accounts waiting for a worker.", depth),
        ]

    def declare_model(self, name: str, version: str, labels: Iterable[str]) -> None:
        self._accounts(name)
        for label in labels:
            self._labelled(name, version, label)
        for reason in UNANSWERED_REASONS:
            self._unanswered(name, version, reason)

    def record_batch(self, _options: object, waited: float, statistics: Any) -> None:
        size, error_counts, featurise_seconds, inference_seconds, answers = statistics
        self.batch_size.observe(size)
        self.queue_seconds.observe(waited)
        self.featurise_seconds.observe(featurise_seconds)
        self.inference_seconds.observe(inference_seconds)
        for cause, count in error_counts.items():
            self.errors.labels(cause).inc(count)
        for model, version, label, reason, count in answers:
            self._accounts(model).inc(count)
            counter = self._unanswered if reason else self._labelled
            counter(model, version, reason or label).inc(count)

    def record_diffusion(self, method: str, _waited: float, seconds: float) -> None:
        self.diffusion_seconds.labels(method).observe(seconds)


class RequestSeconds(Collector):
    """A histogram by method and status, without the locks that slow prometheus_client's own."""

    def __init__(self, bounds: Sequence[float]) -> None:
        self._bounds = list(map(float, bounds))
        # For each series: the count in each bucket and past the last, then the sum.
        self._series: dict[tuple[str, Code], list[float]] = defaultdict(
            lambda: [0.0] * (len(bounds) + 2)
        )

    def declare(self, method: str, code: Code) -> None:
        self._series[method, code]

    def observe(self, method: str, code: Code, seconds: float) -> None:
        series = self._series[method, code]
        series[bisect_left(self._bounds, seconds)] += 1
        series[-1] += seconds

    def collect(self) -> Iterable[Metric]:
        family = HistogramMetricFamily(
            "fieldmark_request_seconds", "Time to answer a request.", labels=["method", "status"]
        )
        names = [*map(floatToGoString, self._bounds), "+Inf"]
        for (method, code), (*counts, total) in self._series.copy().items():
            buckets = list(zip(names, accumulate(counts), strict=True))
            family.add_metric([method, code.name], buckets, total)
        yield family


def start_tracer(exporters: Sequence[str]) -> "Tracer | None":
    try:
        from fieldmark.serving.telemetry.tracing import Tracer

        return Tracer(exporters)
    except Exception as error:  # The SDK's errors for bad settings share no other base.
        logger.warning("serving without traces, since an OTEL_ variable is wrong: %s", error)
        return None
