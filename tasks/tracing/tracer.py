"""Making a run's spans, and handing them to the SDK, which exports them in the background.

The ids of a run's trace and of its own span follow from the run, so workers agree on them without
talking, and its steps can name that span as their parent long before it ends and is sent.
"""

import hashlib
import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from importlib.metadata import entry_points, version
from typing import NamedTuple

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from redraft.dispatcher import signals
from redraft.errors import SettingsError, Unavailable
from redraft.schemas.state import Run
from redraft.store import Store
from redraft.store.batches import chunks
from redraft.tasks.job import Job
from redraft.tasks.tracing import attributes

RUN_SPAN = "redraft.run"
ENDINGS_SECONDS = 0.5
FLUSH_SECONDS = 2
"""How long a dead collector can hold up a worker that is stopping."""

log = logging.getLogger("redraft")


class _Place(NamedTuple):
    """Of a run's own span."""

    trace_id: int
    span_id: int
    parent: Context
    links: list[trace.Link]


_starting: ContextVar[_Place | None] = ContextVar("starting", default=None)


class _Ids(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        return place.trace_id if (place := _starting.get()) else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return place.span_id if (place := _starting.get()) else super().generate_span_id()


class Tracer:
    def __init__(self, env: Mapping[str, str], store: Store) -> None:
        self._store = store
        content = env.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
        self._with_content = content.strip().lower() in ("true", "span_only", "span_and_event")
        resource = Resource.create()
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "redraft"}))
        self._provider = TracerProvider(
            resource=resource, id_generator=_Ids(), shutdown_on_exit=False
        )
        for exporter in list(_exporters(env)):
            self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("redraft", version("redraft"))
        self._stopped = threading.Event()
        self._trace_endings()  # before any step is taken, so that no ending goes unnoted
        self._thread = threading.Thread(target=self._watch, name="redraft-tracer", daemon=True)
        self._thread.start()

    def step(self, job: Job, outcome: signals.Outcome, started_at: float, seconds: float) -> None:
        place = _place_of(job.run)
        sampling = self._provider.sampler.should_sample(place.parent, place.trace_id, RUN_SPAN)
        if sampling.decision is not Decision.RECORD_AND_SAMPLE:
            return
        sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
        run_span = trace.SpanContext(place.trace_id, place.span_id, True, sampled)
        span = self._tracer.start_span(
            f"redraft.{job.step.kind}",
            trace.set_span_in_context(trace.NonRecordingSpan(run_span), Context()),
            trace.SpanKind.CLIENT if job.run.call_of(job.step) else trace.SpanKind.INTERNAL,
            start_time=_nanoseconds(started_at),
        )
        error = None
        if isinstance(outcome, signals.Failed):
            error = outcome.failure.cause if self._with_content else outcome.failure.kind
        content = attributes.content_of(job) if self._with_content else {}
        _end(span, attributes.of_step(job, outcome) | content, error, started_at + seconds)

    def close(self) -> None:
        self._stopped.set()
        self._thread.join(FLUSH_SECONDS)

    def _watch(self) -> None:
        while not self._stopped.wait(ENDINGS_SECONDS):
            self._trace_endings()
        self._trace_endings()
        self._provider.shutdown()

    def _trace_endings(self) -> None:
        try:
            with suppress(Unavailable):
                ids = self._store.endings.take()
                for part in chunks(len(ids)):
                    for run, _ in self._store.runs.find_all(ids[part.start : part.stop]):
                        self._run(run)
        except Exception:
            log.exception("tracing_error")

    def _run(self, run: Run) -> None:
        if run.ended_at is None:  # it was deleted, and this one has its id
            return
        place = _place_of(run)
        token = _starting.set(place)
        try:
            span = self._tracer.start_span(
                RUN_SPAN, place.parent, links=place.links, start_time=_nanoseconds(run.created_at)
            )
        finally:
            _starting.reset(token)
        error = run.reason if run.status == "failed" else None
        _end(span, attributes.of_run(run), error, run.ended_at)


def _place_of(run: Run) -> _Place:
    """A row only links to its caller: a whole batch in one trace would be too large to open."""
    digest = hashlib.blake2b(f"{run.id} {run.created_at}".encode(), digest_size=24).digest()
    trace_id, span_id = int.from_bytes(digest[:16]), int.from_bytes(digest[16:])
    carrier = {"traceparent": run.traceparent} if run.traceparent else {}
    context = TraceContextTextMapPropagator().extract(carrier, Context())
    caller = trace.get_current_span(context).get_span_context()
    if caller.is_valid and run.row is None:
        return _Place(caller.trace_id, span_id, context, [])
    return _Place(trace_id, span_id, Context(), [trace.Link(caller)] if caller.is_valid else [])


def _end(span: trace.Span, said: attributes.Attributes, error: str | None, at: float) -> None:
    span.set_attributes({name: value for name, value in said.items() if value is not None})
    if error is not None:
        span.set_status(trace.StatusCode.ERROR, error)
    span.end(_nanoseconds(at))


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1_000


def _exporters(env: Mapping[str, str]) -> Iterator[SpanExporter]:
    protocol = env.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", env.get("OTEL_EXPORTER_OTLP_PROTOCOL"))
    otlp = "otlp_proto_grpc" if (protocol or "").strip() == "grpc" else "otlp_proto_http"
    installed = entry_points(group="opentelemetry_traces_exporter")
    for given in env.get("OTEL_TRACES_EXPORTER", "otlp").split(","):
        name = otlp if given.strip() == "otlp" else given.strip()
        if name not in installed.names:
            raise SettingsError(
                f"OTEL_* asks for the exporter {name!r}, but those installed are "
                f"{', '.join(sorted(installed.names))}. Install its package, or choose one of them."
            )
        yield installed[name].load()()
