"""OpenTelemetry: one trace for each run. Nothing of it is imported unless OTEL_* asks for it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from redraft.errors import SettingsError, missing_extra
from redraft.store import Store
from redraft.tasks.runtime import log
from redraft.trace_context import is_asked_for

if TYPE_CHECKING:
    from redraft.tasks.tracing.tracer import Tracer


def tracer_for(env: Mapping[str, str], store: Store) -> "Tracer | None":
    """A platform may set these variables for every process, so a fault in them stops no work."""
    if not is_asked_for(env):
        return None
    try:
        from redraft.tasks.tracing.tracer import Tracer

        return Tracer(env, store)
    except ImportError:
        cause = str(missing_extra("otel", "Tracing"))
    except SettingsError as error:
        cause = str(error)
    except Exception as error:  # with no message, which may quote a header's key
        cause = f"OpenTelemetry refused its settings ({type(error).__name__}). Check OTEL_*."
    log.warning("tracing_off", extra={"cause": cause})
    return None
