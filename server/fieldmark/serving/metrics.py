"""Prometheus metrics. No label ever holds anything that a caller sent."""

from collections.abc import Sequence

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
)

from fieldmark.inference.engine import Outcome
from fieldmark.inference.model import Model

SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
CAUSES = (
    "unknown_model",
    "malformed_request",
    "too_many_accounts",
    "unreadable_avatar",
    "internal",
)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.accounts = Counter(
            "fieldmark_accounts", "Accounts classified.", ["model"], registry=registry
        )
        self.errors = Counter(
            "fieldmark_errors",
            "Requests refused, accounts failed and avatars set aside.",
            ["cause"],
            registry=registry,
        )
        for cause in CAUSES:  # A series that first appears at 1 has no rate to alert on.
            self.errors.labels(cause)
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
        self.model_info = Gauge(
            "fieldmark_model_info",
            "1 for each model served, with the ONNX Runtime provider in use.",
            ["model", "version", "provider"],
            registry=registry,
        )

    def record_batch(self, waited: float, outcome: Outcome, models: Sequence[Model]) -> None:
        self.batch_size.observe(len(outcome.serialised))
        self.queue_seconds.observe(waited)
        self.featurise_seconds.observe(outcome.featurise_seconds)
        self.inference_seconds.observe(outcome.inference_seconds)
        if outcome.failures:
            self.errors.labels("internal").inc(outcome.failures)
        if outcome.warnings:
            self.errors.labels("unreadable_avatar").inc(outcome.warnings)
        for model in models:
            self.accounts.labels(model.name).inc(len(outcome.serialised) - outcome.failures)

    def _timer(self, stage: str, meaning: str) -> Histogram:
        name = f"fieldmark_{stage}_seconds"
        return Histogram(name, meaning, buckets=SECONDS, registry=self.registry)
