"""Spans for answered requests. They hold only names, codes, counts and times of the server's."""

import logging
from collections.abc import Mapping, Sequence
from threading import Thread
from time import perf_counter, time_ns

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from opentelemetry.trace import Link, SpanKind, StatusCode, get_current_span, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from fieldmark.serving.methods import Method
from fieldmark.serving.tracing.batches import BatchRun
from fieldmark.status import Code

EXPORTERS = {
    "grpc": over_grpc.OTLPSpanExporter,
    "http/protobuf": over_http.OTLPSpanExporter,
    "console": ConsoleSpanExporter,
}
# By OpenTelemetry's conventions, a server's span is not marked for a caller's fault.
FAULTS = {Code.UNKNOWN, Code.DEADLINE_EXCEEDED, Code.INTERNAL, Code.UNAVAILABLE}
JOINED_REQUESTS = 1_000  # Of a stream. A feed's trace would otherwise grow for ever.
FLUSH_SECONDS = 2


class CallerSpan:
    """The W3C trace context that came with a call, if any did."""

    def __init__(self, headers: Mapping[str, object]) -> None:
        self._context = TraceContextTextMapPropagator().extract(headers)
        self._span = get_current_span(self._context).get_span_context()
        self._requests = 0

    def next_request(self) -> tuple[Context, list[Link]]:
        """Its span's parent and links."""
        self._requests += 1
        if self._requests > JOINED_REQUESTS and self._span.trace_flags.sampled:
            return Context(), [Link(self._span)]
        return self._context, []


class Tracer:
    def __init__(self, exporters: Sequence[str]) -> None:
        # It warns of each malformed `tracestate`, and quotes it.
        logging.getLogger("opentelemetry.trace.span").setLevel(logging.ERROR)
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: "fieldmark"}))
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        for name in exporters:
            # It exports on a thread of its own, and drops spans when its queue is full.
            self._provider.add_span_processor(BatchSpanProcessor(EXPORTERS[name]()))
        self._start_span = self._provider.get_tracer("fieldmark").start_span

    def caller_span(self, headers: Mapping[str, object]) -> CallerSpan:
        return CallerSpan(headers)

    def record(
        self,
        method: Method,
        code: Code,
        started: float,
        caller: CallerSpan,
        batches: Sequence[BatchRun],
    ) -> None:
        """For a request that has just ended."""
        ended, now = time_ns(), perf_counter()

        def clock(moment: float) -> int:
            return ended - int((now - moment) * 1e9)

        parent, links = caller.next_request()
        attributes = {**method.attributes, "fieldmark.status": code.name}
        request = self._start_span(
            method.span_name, parent, SpanKind.SERVER, attributes, links, clock(started)
        )
        inside = set_span_in_context(request)
        for run in batches if request.is_recording() else ():
            lane = {"fieldmark.lane": run.lane}
            queue = self._start_span(
                "queue", inside, attributes=lane, start_time=clock(run.submitted)
            )
            queue.end(clock(run.started))
            batch = self._start_span(
                "batch", inside, attributes=lane, start_time=clock(run.started)
            )
            batch.set_attribute("fieldmark.batch.size", run.size)
            if run.is_lost:
                batch.set_status(StatusCode.ERROR)
            batch.end(clock(run.ended))
        if code in FAULTS:
            request.set_status(StatusCode.ERROR)
        request.end(ended)

    def close(self) -> None:
        """Send what is left. The SDK would wait half a minute for a collector that is down."""
        flush = Thread(target=self._provider.shutdown, daemon=True)
        flush.start()
        flush.join(FLUSH_SECONDS)
