"""OpenTelemetry: one trace for each run, whose spans the SDK exports in the background.

The ids of a run's trace and of its own span follow from the run, so workers agree on them without
talking, and its steps can name that span as their parent long before it ends and is sent.
"""

import hashlib
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import entry_points, version
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from pydantic_core import to_json

from redraft.dispatcher.signals import Checked, Outcome
from redraft.errors import SettingsError, Unavailable
from redraft.schemas.calls import Message, Verdict
from redraft.schemas.state import Run, Step
from redraft.store import Store
from redraft.store.batches import pieces
from redraft.tasks.job import Job
from redraft.tasks.runtime import log
from redraft.tasks.witness import messages_of

ENDINGS_SECONDS = 0.5
FLUSH_SECONDS = 2
"""How long a dead collector can hold up a worker that is stopping."""

_Attributes = dict[str, Any]
"""One whose value is None is left out."""


class _Ids(RandomIdGenerator, threading.local):
    """Those of the next span that this thread starts. Any after it has a random one."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        chosen, self.span_id = self.span_id, 0
        return chosen or super().generate_span_id()


class Tracer:
    def __init__(self, env: Mapping[str, str], store: Store) -> None:
        self._store = store
        content = env.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
        self._with_content = content.strip().lower() in ("true", "span_only", "span_and_event")
        resource, self._ids = Resource.create(), _Ids()
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "redraft"}))
        self._sdk = TracerProvider(None, resource, shutdown_on_exit=False, id_generator=self._ids)
        for exporter in list(_exporters(env)):
            self._sdk.add_span_processor(BatchSpanProcessor(exporter))
        self._start_span = self._sdk.get_tracer("redraft", version("redraft")).start_span
        self._stopped = threading.Event()
        self._trace_endings()  # before any step is taken, so that no ending goes unnoted
        self._thread = threading.Thread(target=self._watch, name="redraft-tracer", daemon=True)
        self._thread.start()

    def step(self, job: Job, outcome: Outcome, started_at: float, seconds: float) -> None:
        said, error = _of_step(job, outcome), None
        if failure := outcome.failure:
            error = failure.cause if self._with_content else failure.kind
            said["error.type"] = failure.kind
        if self._with_content:  # without it, no span holds any of the user's text
            sent, reply = job.witness.sent, job.witness.reply
            said["gen_ai.input.messages"] = sent and _messages(messages_of(sent))
            said["gen_ai.output.messages"] = reply and _messages([reply])
        self._send(job.run, job.step, said, error, started_at, started_at + seconds)

    def close(self) -> None:
        self._stopped.set()
        self._thread.join(FLUSH_SECONDS)

    def _watch(self) -> None:
        while not self._stopped.wait(ENDINGS_SECONDS):
            self._trace_endings()
        self._trace_endings()
        self._sdk.shutdown()

    def _trace_endings(self) -> None:
        try:
            with suppress(Unavailable):
                for ids in pieces(self._store.runs.take_endings()):
                    for run, _ in self._store.runs.find_all(ids):
                        error = run.reason if run.status == "failed" else None
                        if run.ended_at:  # or it was deleted, and this one has its id
                            self._send(run, None, _of_run(run), error, run.created_at, run.ended_at)
        except Exception:
            log.exception("tracing_error")

    def _send(
        self, run: Run, step: Step | None, said: _Attributes, error: str | None, *at: float
    ) -> None:
        """The span of that step or, with None, the run's own."""
        digest = hashlib.blake2b(f"{run.id} {run.created_at}".encode(), digest_size=24).digest()
        self._ids.trace_id, self._ids.span_id = map(int.from_bytes, (digest[:16], digest[16:]))
        carrier = {"traceparent": run.traceparent or ""}
        parent, links = TraceContextTextMapPropagator().extract(carrier, Context()), []
        if run.row and run.traceparent:  # a whole batch in one trace would be too large to open
            caller = trace.get_current_span(parent).get_span_context()
            parent, links = Context(), [trace.Link(caller)]
        start, end = (round(seconds * 1e6) * 1_000 for seconds in at)
        span = self._start_span("redraft.run", parent, links=links, start_time=start)
        if step:  # the run's is then only its parent, and is never ended
            kind = trace.SpanKind.CLIENT if run.call_of(step) else trace.SpanKind.INTERNAL
            parent = trace.set_span_in_context(span)
            span = self._start_span(f"redraft.{step.kind}", parent, kind, start_time=start)
        span.set_attributes({name: value for name, value in said.items() if value is not None})
        if error:
            span.set_status(trace.StatusCode.ERROR, error)
        span.end(end)


def _of_run(run: Run) -> _Attributes:
    # Not under gen_ai.usage: a backend that adds up a trace's tokens would count them twice.
    return {
        "redraft.run_id": run.id,
        "redraft.batch_id": run.row and run.row.batch_id,
        "redraft.recipe": run.recipe_name,
        "redraft.status": run.status,
        "redraft.reason": run.reason,
        "redraft.iterations": len(run.drafts),
        **{f"redraft.usage.{name}": value for name, value in run.usage},
    }


def _of_step(job: Job, outcome: Outcome) -> _Attributes:
    run, step = job.run, job.step
    own: _Attributes = {"run_id": run.id, "iteration": step.iteration, **run.label(step)}
    tool, said = own.pop("tool", None), {f"redraft.{name}": value for name, value in own.items()}
    bar = said["redraft.bar"] = dict(run.rules.critics).get(own.get("critic", ""))
    match product := outcome.product:
        case Verdict() if bar:
            said["redraft.score"], said["redraft.passed"] = product.score, product.meets(bar)
        case Checked():
            failed = [review.source for review in product.reviews if not review.passed]
            said["redraft.passed"], said["redraft.failed_checks"] = not failed, failed or None
    if job.target:
        said["gen_ai.operation.name"] = "chat"
        said["gen_ai.provider.name"] = job.target.traced_as or job.target.provider
        said["gen_ai.request.model"] = job.target.config.model
    elif tool:
        said["gen_ai.operation.name"] = "execute_tool"
        said["gen_ai.tool.name"] = tool
    if spend := outcome.spend:
        said["gen_ai.response.model"] = spend.model
        said["gen_ai.usage.input_tokens"] = spend.input_tokens
        said["gen_ai.usage.output_tokens"] = spend.output_tokens
        said["gen_ai.usage.cost"] = said["redraft.cost_usd"] = spend.cost_usd
    return said


def _messages(messages: list[Message]) -> str:
    written = [
        {
            "role": "assistant" if message.role == "model" else message.role,
            "parts": [{"type": "text", "content": message.body}],
        }
        for message in messages
    ]
    return to_json(written).decode()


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
