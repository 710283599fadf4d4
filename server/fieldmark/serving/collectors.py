"""Metrics that prometheus_client's own classes cannot give, or would give too slowly."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import accumulate

import psutil
from prometheus_client import Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from fieldmark.status import Code


class RequestSeconds(Collector):
    """A histogram by method and status. Only the event loop writes to it, so it needs no locks."""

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


class FunctionCounter(Collector):
    """A counter that is read from a function, as a `Gauge` can be."""

    def __init__(self, name: str, documentation: str, read: Callable[[], float]) -> None:
        self._name, self._documentation, self._read = name, documentation, read

    def collect(self) -> Iterable[Metric]:
        yield CounterMetricFamily(self._name, self._documentation, self._read())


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
