"""Prometheus metrics. No label ever holds anything that a caller sent."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector

from fieldmark.serving.errors import CODES

SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
BATCH_SIZES = [2**power for power in range(9)]
CAUSES = (*CODES, "malformed_account", "text_too_long", "unreadable_avatar")

# The models, `omit_branches` and the form. A plain tuple, since a named one is slow to pickle.
BatchOptions = tuple[tuple[str, ...], bool, str]


class ProcessTreeCollector(ProcessCollector):
    """The usual process metrics, with the workers' memory and CPU time added in."""

    _cpu_seconds = 0.0

    def collect(self) -> Iterable[Metric]:
        front = psutil.Process()
        memory, cpu_seconds = 0, 0.0
        for process in (front, *front.children()):
            with suppress(psutil.NoSuchProcess):
                memory += process.memory_info().rss
                cpu_seconds += sum(process.cpu_times()[:4])  # With that of workers that have ended.
        self._cpu_seconds = max(self._cpu_seconds, cpu_seconds)  # One may have ended meanwhile.
        totals = {"process_resident_memory_bytes": memory, "process_cpu_seconds": self._cpu_seconds}
        for metric in super().collect():
            sample = metric.samples[0]
            metric.samples[0] = sample._replace(value=totals.get(metric.name, sample.value))
            yield metric


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessTreeCollector(registry=self.registry)
        counter = partial(Counter, namespace="fieldmark", registry=self.registry)
        gauge = partial(Gauge, namespace="fieldmark", registry=self.registry)
        histogram = partial(
            Histogram, namespace="fieldmark", registry=self.registry, buckets=SECONDS
        )
        self.accounts = counter("accounts", "Accounts classified.", ["model"])
        self.errors = counter("errors", "Refusals, failed accounts and bad avatars.", ["cause"])
        self.reloads = counter("reloads", "Reloads of the models.", ["outcome"])
        self.worker_deaths = counter("worker_deaths", "Worker processes that died or hung.")
        self.open_streams = gauge("open_streams", "Streams open.")
        self.queue_depth = gauge("queue_depth", "Accounts waiting for a worker.")
        self.model_info = gauge("model_info", "1 per model.", ["model", "version", "provider"])
        self.batch_size = histogram("batch_size", "Accounts per batch.", buckets=BATCH_SIZES)
        self.queue_seconds = histogram("queue_seconds", "The longest wait in each batch.")
        self.featurise_seconds = histogram("featurise_seconds", "Time to featurise a batch.")
        self.inference_seconds = histogram("inference_seconds", "Time to run a batch's graphs.")
        self.diffusion_seconds = histogram(
            "diffusion_seconds", "Time to run a call.", ["method"], buckets=(*SECONDS, 30)
        )
        for cause in CAUSES:  # A series that first appears at 1 has no rate to alert on.
            self.errors.labels(cause)
        for outcome in ("done", "failed"):
            self.reloads.labels(outcome)

    def record_batch(self, options: BatchOptions, waited: float, statistics: Any) -> None:
        size, error_counts, featurise_seconds, inference_seconds = statistics
        self.batch_size.observe(size)
        self.queue_seconds.observe(waited)
        self.featurise_seconds.observe(featurise_seconds)
        self.inference_seconds.observe(inference_seconds)
        classified = size
        for cause, count in error_counts.items():
            self.errors.labels(cause).inc(count)
            classified -= count if cause != "unreadable_avatar" else 0
        for model in options[0]:
            self.accounts.labels(model).inc(classified)

    def record_diffusion(self, method: str, _waited: float, seconds: float) -> None:
        self.diffusion_seconds.labels(method).observe(seconds)
