"""What the providers share: reading a reply's body, and naming a failure."""

import json
import math
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from redraft.errors import CallFailed
from redraft.models import quotas
from redraft.schemas.calls import Failure, FailureKind, ModelTurn

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FLAGGED = re.compile(r"flagged|moderation|guardrail", re.IGNORECASE)
_POINTER = re.compile(r"(For more information|To monitor your current usage)[^:]*: \S+ ?")
_LONGEST_PAUSE = 3_600.0


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int
    output: int
    """Includes thinking."""
    cached: int = 0
    """The part of `input` that was read from the provider's cache."""


@dataclass(frozen=True, slots=True)
class Answer:
    """A reply that the provider gave, and so may have billed, usable or not."""

    turn: ModelTurn = field(default_factory=ModelTurn)
    fault: tuple[FailureKind, str] | None = None
    tokens: Tokens | None = None
    """None if the provider did not count them."""
    model: str = ""
    tier: str = ""
    """The service tier that the provider says it used, which may not be the one asked for."""
    retires_at: datetime | None = None
    """When the provider says that it will withdraw the model."""


def failed(kind: FailureKind, cause: str, retry_after: float | None = None) -> CallFailed:
    return CallFailed(Failure(kind=kind, cause=cause, retry_after=retry_after))


def loads(text: str) -> Any:
    """JSON that can be stored: half a surrogate pair becomes U+FFFD, and NaN becomes null."""
    value = json.loads(text, parse_constant=lambda _: None)
    if _SURROGATE_ESCAPE.search(text):
        value = json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


def read_body(status: int, text: str, retry_after: str | None, variable: str | None) -> object:
    """A reply's JSON. Gateways also send errors with status 200, which the SDKs would miss."""
    start = text.lstrip()[:1]
    try:
        body = loads(text)
    except ValueError:
        body = "" if start == "<" else text
    if not 200 <= status < 300:
        body = body[0] if isinstance(body, list) and body else body
        error = body.get("error", body) if isinstance(body, dict) else body
        raise _refusal(status, error, retry_after, variable)
    if not isinstance(body, dict):
        what = {"": "an empty body", "<": "an HTML page"}.get(start, "a malformed body")
        raise failed("transient", f"the provider answered 200 with {what}, not a JSON reply")
    if error := body.get("error"):
        code = error.get("code") if isinstance(error, dict) else None
        raise _refusal(code if isinstance(code, int) else 500, error, None, variable)
    return body


def _refusal(status: int, error: Any, retry_after: Any, key_variable: str | None) -> CallFailed:
    error = error if isinstance(error, dict) else {"message": error}
    details = _objects(error.get("details"))
    metadata = found if isinstance(found := error.get("metadata"), dict) else {}
    # A gateway's own message says little: what the server behind it said is in the metadata.
    words = (error.get("message") or error.get("detail"), *map(metadata.get, ("reasons", "raw")))
    message = _POINTER.sub("", " ".join(" ".join(str(each) for each in words if each).split()))
    said = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    codes = {str(error.get("code")), *(str(detail.get("reason")) for detail in details)}
    for detail in details:
        retry_after = detail.get("retryDelay", retry_after)

    flagged = status == 403 and (
        _FLAGGED.search(message) or metadata.keys() & {"reasons", "flagged_input", "raw"}
    )
    if flagged or codes & {"content_filter", "content_policy_violation"}:
        return failed("policy", f"the provider blocked the prompt ({said})")
    bad_key = any(code.startswith("API_KEY_") for code in codes) or "API key not valid" in message
    if status in (401, 403) or bad_key:
        what = f"the key in {key_variable}" if key_variable else "the credentials"
        return failed("credentials", f"the provider refused {what} ({said})")
    if status == 402:
        return failed("quota", f"the account has no credit left ({said})")
    if status == 429:
        kind, cause = quotas.meaning(
            f"{message} {error.get('type')} {error.get('code')}",
            [each for detail in details for each in _objects(detail.get("violations"))],
            _seconds(retry_after, math.inf),
        )
        wait = _seconds(retry_after) if kind == "throttled" else None
        return failed(kind, f"{cause} ({said})", wait)
    if "does not support tools" in message:
        return failed("fatal", f'the model has no tool calls; set tool_calls = "json" ({said})')
    if "image input" in message:  # llama.cpp says so with status 500
        return failed("fatal", f"the model reads no images; set attachments = [] ({said})")
    if "invalid JSON schema" in message:  # Ollama says so with status 500
        return failed("fatal", f"the provider refused the request ({said})")
    if status >= 500 or status in (408, 409, 425, 499):
        cause, wait = f"the provider failed ({said})", _seconds(retry_after)
        return CallFailed(Failure(kind="transient", cause=cause, retry_after=wait, declared=True))
    if status == 404 or status < 400:
        return failed("fatal", f"the model was not found; check its name and base URL ({said})")
    return failed("fatal", f"the provider refused the request ({said})")


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _seconds(value: Any, longest: float = _LONGEST_PAUSE) -> float | None:
    try:
        seconds = float(str(value).removesuffix("s"))
    except ValueError:
        return None
    return min(seconds, longest) if math.isfinite(seconds) and seconds >= 0 else None
