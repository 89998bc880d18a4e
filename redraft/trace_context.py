"""Whether runs are traced, and their submitter's W3C `traceparent`. It needs no OpenTelemetry."""

import re
import sys
from collections.abc import Mapping
from contextvars import ContextVar

_ASKING = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_TRACES_EXPORTER",
)
_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_given: ContextVar[str | None] = ContextVar("traceparent", default=None)


def is_asked_for(env: Mapping[str, str]) -> bool:
    return (
        any(name in env for name in _ASKING)
        and env.get("OTEL_SDK_DISABLED", "").strip().lower() != "true"
        and env.get("OTEL_TRACES_EXPORTER", "").strip().lower() != "none"
    )


def join(traceparent: object) -> None:
    """For the rest of this thread or task. The standard has an invalid one ignored."""
    valid = isinstance(traceparent, str) and _TRACEPARENT.fullmatch(traceparent)
    _given.set(str(traceparent) if valid else None)


def current() -> str | None:
    """The program's own span if it has one, or else what it was given."""
    # A program that has not imported OpenTelemetry has no span.
    if get_span := getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None):
        span = get_span().get_span_context()
        if span.is_valid:
            return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
    return _given.get()
