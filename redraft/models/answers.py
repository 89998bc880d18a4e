"""What the adapters share: reading a reply's body, and naming a failure."""

import json
import math
import re
from dataclasses import dataclass, field
from typing import Any, Protocol

import httpx2

from redraft.errors import CallFailed
from redraft.models.names import Target
from redraft.models.prices import Tokens
from redraft.schemas.calls import Failure, FailureKind, ModelCall, ModelTurn

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit|spend(ing)? cap|credits are depleted|per.?day",
    re.IGNORECASE,
)
_LONGEST_PAUSE = 3_600.0


@dataclass(frozen=True, slots=True)
class Answer:
    """A reply that the provider gave, and so may have billed, usable or not."""

    turn: ModelTurn = field(default_factory=ModelTurn)
    fault: tuple[FailureKind, str] | None = None
    tokens: Tokens | None = None
    """None if the provider did not count them."""
    model: str = ""


class Adapter(Protocol):
    def ask(self, target: Target, call: ModelCall) -> Answer:
        """One request. Raises CallFailed or an httpx2 error if no answer came."""


def failed(kind: FailureKind, cause: str, retry_after: float | None = None) -> CallFailed:
    return CallFailed(Failure(kind=kind, cause=cause, retry_after=retry_after))


def loads(text: str) -> Any:
    """JSON that can be stored: half a surrogate pair becomes U+FFFD, and NaN becomes null."""
    value = json.loads(text, parse_constant=lambda _: None)
    if _SURROGATE_ESCAPE.search(text):
        value = json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


def read_body(text: str, key_variable: str | None) -> dict[str, Any]:
    """The object in a reply with status 200, which gateways also use for errors."""
    try:
        body = loads(text)
    except ValueError:
        body = None
    if not isinstance(body, dict):
        start = text.lstrip()[:1]
        what = {"": "an empty body", "<": "an HTML page"}.get(start, "a malformed body")
        raise failed("transient", f"the provider answered 200 with {what}, not a JSON reply")
    if error := body.get("error"):
        code = error.get("code") if isinstance(error, dict) else None
        raise _refusal(code if isinstance(code, int) else 500, error, None, key_variable)
    return body


def count(usage: Any, name: str) -> int:
    value = usage.get(name) if isinstance(usage, dict) else None
    return max(int(value), 0) if isinstance(value, int | float) else 0


def http_failure(response: httpx2.Response, key_variable: str | None) -> CallFailed:
    try:
        body = loads(response.text)
    except ValueError:
        body = "" if response.text.lstrip().startswith("<") else response.text
    if isinstance(body, list) and body:
        body = body[0]
    error = body.get("error", body) if isinstance(body, dict) else body
    return _refusal(response.status_code, error, response.headers.get("retry-after"), key_variable)


def _refusal(status: int, error: Any, retry_after: Any, key_variable: str | None) -> CallFailed:
    error = error if isinstance(error, dict) else {"message": error}
    details = _objects(error.get("details"))
    message = " ".join(str(error.get("message") or error.get("detail") or "").split())
    said = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    codes = {str(error.get("code")), *(str(detail.get("reason")) for detail in details)}
    for detail in details:
        retry_after = detail.get("retryDelay", retry_after)

    if codes & {"content_filter", "content_policy_violation"}:
        return failed("policy", f"the provider blocked the prompt ({said})")
    bad_key = any(code.startswith("API_KEY_") for code in codes) or "API key not valid" in message
    if status in (401, 403) or bad_key:
        what = f"the key in {key_variable}" if key_variable else "the credentials"
        return failed("credentials", f"the provider refused {what} ({said})")
    if status == 402:
        return failed("quota", f"the account has no credit left ({said})")
    if status == 429:
        quotas = [str(v.get("quotaId")) for d in details for v in _objects(d.get("violations"))]
        # A daily quota comes with a short delay too, which must not be believed.
        if any("PerDay" in quota for quota in quotas):
            return failed("quota", f"the daily quota is used up ({said})")
        if not quotas and _NO_CREDIT.search(f"{message} {error.get('type')} {error.get('code')}"):
            return failed("quota", f"the quota or credit is used up ({said})")
        return failed("throttled", f"the rate limit was reached ({said})", _seconds(retry_after))
    if status >= 500 or status in (408, 409, 425, 499):
        return failed("transient", f"the provider failed ({said})", _seconds(retry_after))
    if status == 404 or status < 400:
        return failed("fatal", f"the model was not found; check its name and base URL ({said})")
    return failed("fatal", f"the provider refused the request ({said})")


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _seconds(value: Any) -> float | None:
    try:
        seconds = float(str(value).removesuffix("s"))
    except ValueError:
        return None
    return min(seconds, _LONGEST_PAUSE) if math.isfinite(seconds) and seconds >= 0 else None
