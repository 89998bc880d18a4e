"""A tool's failure, in the dispatcher's terms."""

from redraft.errors import CallFailed
from redraft.schemas.calls import Failure, FailureKind
from redraft.settings import ToolConfig


def failed(kind: FailureKind, cause: str, retry_after: float | None = None) -> CallFailed:
    return CallFailed(Failure(kind=kind, cause=cause, tool=True, retry_after=retry_after))


def refused(name: str, config: ToolConfig, status: int, retry_after: str = "") -> CallFailed:
    """For an HTTP status from the tool's server, or from the service behind it."""
    if status in (401, 403):
        variables = config.bearer_env or " or ".join(config.env)
        fix = f"check the key in {variables}" if variables else "name its key in `bearer_env`"
        return failed("credentials", f"the tool {name!r} was refused (HTTP {status}); {fix}")
    if status in (402, 432, 433):  # The last two are Tavily's, for a plan that is used up.
        return failed("quota", f"the tool {name!r} has no quota or credit left (HTTP {status})")
    delay = float(retry_after[:6]) if retry_after.isdecimal() else None
    if status == 429:
        return failed("throttled", f"the tool {name!r} is rate limited (HTTP 429)", delay)
    return failed("transient", f"the tool {name!r} failed (HTTP {status})", delay)
