"""Prometheus metrics. No label ever holds anything that a caller sent."""

from collections.abc import Iterable, Mapping, Sequence

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
)

from fieldmark.serving.reports import Report, ServedModel

SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
FAILURES = ("text_too_long", "internal")
CAUSES = (
    "unknown_model",
    "malformed_request",
    "too_many_accounts",
    "overloaded",
    "stopping",
    "unauthenticated",
    "unreadable_avatar",
    *FAILURES,
)


class TreeCollector(ProcessCollector):
    """The usual process metrics, with the workers' memory and CPU time added in."""

    SUMMED = ("process_resident_memory_bytes", "process_cpu_seconds")

    def __init__(self, worker_ids: set[int], registry: CollectorRegistry) -> None:
        self._worker_ids = worker_ids
        self._cpu_seconds: dict[int, float] = {}  # Kept after a worker ends: a counter only rises.
        super().__init__(registry=registry)

    def collect(self) -> Iterable[Metric]:
        memory = 0.0
        for pid in self._worker_ids.copy():
            own = ProcessCollector(pid=pid.__int__, registry=None).collect()
            if values := {metric.name: metric.samples[0].value for metric in own}:
                memory += values.get("process_resident_memory_bytes", 0)
                self._cpu_seconds[pid] = values.get("process_cpu_seconds", 0)
        added = dict(zip(self.SUMMED, (memory, sum(self._cpu_seconds.values())), strict=True))
        for metric in super().collect():
            sample = metric.samples[0]
            metric.samples[0] = sample._replace(value=sample.value + added.get(metric.name, 0))
            yield metric


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.worker_ids: set[int] = set()
        TreeCollector(self.worker_ids, registry)
        self.accounts = Counter(
            "fieldmark_accounts", "Accounts classified.", ["model"], registry=registry
        )
        self.errors = self._tally(
            "errors", "Requests refused, accounts failed and avatars set aside.", "cause", CAUSES
        )
        self.reloads = self._tally(
            "reloads", "Reloads of the models.", "outcome", ("done", "failed")
        )
        self.worker_deaths = Counter(
            "fieldmark_worker_deaths", "Worker processes that died.", registry=registry
        )
        self.open_streams = Gauge("fieldmark_open_streams", "Streams open.", registry=registry)
        self.queue_depth = Gauge(
            "fieldmark_queue_depth", "Accounts waiting for a worker.", registry=registry
        )
        self.batch_size = Histogram(
            "fieldmark_batch_size",
            "Accounts per batch.",
            buckets=[2**power for power in range(9)],
            registry=registry,
        )
        self.queue_seconds = self._timer("queue", "Time that a batch's oldest account waited.")
        self.featurise_seconds = self._timer("featurise", "Time to featurise a batch.")
        self.inference_seconds = self._timer(
            "inference", "Time to run a batch's graphs and write its results."
        )
        self.diffusion_seconds = Histogram(
            "fieldmark_diffusion_seconds",
            "Time to run a DiffusionService call.",
            ["method"],
            buckets=(*SECONDS, 30),
            registry=registry,
        )
        self.model_info = Gauge(
            "fieldmark_model_info",
            "1 for each model served, with the ONNX Runtime provider in use.",
            ["model", "version", "provider"],
            registry=registry,
        )

    def record_models(self, models: Mapping[str, ServedModel]) -> None:
        self.model_info.clear()
        for name, model in models.items():
            self.model_info.labels(name, model.version, model.provider).set(1)
            self.accounts.labels(name)

    def record_batch(self, size: int, waited: float, report: Report, models: Sequence[str]) -> None:
        self.batch_size.observe(size)
        self.queue_seconds.observe(waited)
        self.featurise_seconds.observe(report.featurise_seconds)
        self.inference_seconds.observe(report.inference_seconds)
        for cause, count in (+report.troubles).items():
            self.errors.labels(cause).inc(count)
        classified = size - sum(report.troubles[cause] for cause in FAILURES)
        for model in models:
            self.accounts.labels(model).inc(classified)

    def _tally(self, name: str, meaning: str, label: str, values: Iterable[str]) -> Counter:
        counter = Counter(f"fieldmark_{name}", meaning, [label], registry=self.registry)
        for value in values:  # A series that first appears at 1 has no rate to alert on.
            counter.labels(value)
        return counter

    def _timer(self, stage: str, meaning: str) -> Histogram:
        name = f"fieldmark_{stage}_seconds"
        return Histogram(name, meaning, buckets=SECONDS, registry=self.registry)
