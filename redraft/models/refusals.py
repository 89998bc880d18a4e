"""A provider's error reply: its fields, what kind of refusal they make it and, last, its words."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from redraft.models import quotas
from redraft.models.answers import failed, loads, objects_in
from redraft.schemas.calls import Failure, FailureKind

_FLAGGED = re.compile(r"flagged|moderation|guardrail", re.IGNORECASE)
_POINTER = re.compile(r"(For more information|To monitor your current usage)[^:]*: \S+ ?")
_SHED = re.compile(r"resource.unavailable", re.IGNORECASE)
_LONGEST_PAUSE = 3_600.0
_SHED_PAUSE_SECONDS = 5


class Meaning(NamedTuple):
    kind: FailureKind
    words: str


class Refusal(Exception):
    """The provider did no work, and billed none."""

    def __init__(self, status: int, error: Any, headers: Mapping[str, str]) -> None:
        super().__init__(status)
        self.status, self.headers = status, headers
        self.body: dict[str, Any] = error if isinstance(error, dict) else {"message": error}
        body, self.details = self.body, objects_in(self.body.get("details"))
        self.metadata = found if isinstance(found := body.get("metadata"), dict) else {}
        # A gateway's own message says little: what the server behind it said is in the metadata.
        own, behind = body.get("message") or body.get("detail"), ("reasons", "raw")
        words = " ".join(str(each) for each in (own, *map(self.metadata.get, behind)) if each)
        self.message = _POINTER.sub("", " ".join(words.split()))
        reasons = (detail.get("reason") for detail in self.details)
        self.codes = {str(each) for each in (body.get("code"), body.get("type"), *reasons) if each}
        delays = [detail["retryDelay"] for detail in self.details if "retryDelay" in detail]
        self.delay = _seconds(delays[-1] if delays else headers.get("retry-after"))

    @classmethod
    def of(cls, status: int, text: str, headers: Mapping[str, str]) -> Self:
        body = _parsed(text)
        body = body[0] if isinstance(body, list) and body else body
        return cls(status, body.get("error", body) if isinstance(body, dict) else body, headers)

    def meaning(self, key_variable: str | None = None) -> Meaning:
        status, message, codes = self.status, self.message, self.codes
        flagged = status == 403 and (
            _FLAGGED.search(message) or self.metadata.keys() & {"reasons", "flagged_input", "raw"}
        )
        if flagged or codes & {"content_filter", "content_policy_violation"}:
            return Meaning("policy", "the provider blocked the prompt")
        bad_key = any(c.startswith("API_KEY_") for c in codes) or "API key not valid" in message
        if status in (401, 403) or bad_key:
            what = f"the key in {key_variable}" if key_variable else "the credentials"
            return Meaning("credentials", f"the provider refused {what}")
        if status == 402:
            return Meaning("quota", "the account has no credit left")
        if status == 429:
            violations = [v for each in self.details for v in objects_in(each.get("violations"))]
            return Meaning(*quotas.meaning(" ".join([message, *codes]), violations, self.delay))
        if "does not support tools" in message:
            return Meaning("fatal", 'the model has no tool calls; set tool_calls = "json"')
        if "image input" in message:  # llama.cpp says so with status 500
            return Meaning("fatal", "the model reads no images; set attachments = []")
        bad_schema = "invalid JSON schema" in message  # Ollama says so with status 500
        if (status >= 500 and not bad_schema) or status in (408, 409, 425, 499):
            return Meaning("transient", "the provider failed")
        if status == 404 or status < 400:
            return Meaning("fatal", "the model was not found; check its name and base URL")
        return Meaning("fatal", "the provider refused the request")

    def failure(self, key_variable: str | None, flex: bool) -> Failure:
        kind, words = self.meaning(key_variable)
        passing, declared = kind in ("transient", "throttled"), kind == "transient"
        wait = min(self.delay, _LONGEST_PAUSE) if passing and self.delay is not None else None
        if flex and (self.status == 503 or (self.status == 429 and _SHED.match(self.message))):
            # Being turned away is part of the tier's terms, so the call only waits its turn again.
            kind, words = "throttled", f"the flex tier has no room now: {words}"
            wait, declared = wait or _SHED_PAUSE_SECONDS, True
        said = f"HTTP {self.status}: {self.message}" if self.message else f"HTTP {self.status}"
        return Failure(kind=kind, cause=f"{words} ({said})", retry_after=wait, declared=declared)


def body_of(text: str) -> dict[str, Any]:
    """A reply as plain JSON, since servers send fields and shapes that the SDKs' types lack.

    Gateways also send errors with status 200, which the SDKs would miss.
    """
    if not isinstance(body := _parsed(text), dict):
        what = {"": "an empty body", "<": "an HTML page"}.get(text.lstrip()[:1], "a malformed body")
        raise failed("transient", f"the provider answered 200 with {what}, not a JSON reply")
    if error := body.get("error"):
        code = error.get("code") if isinstance(error, dict) else None
        raise Refusal(code if isinstance(code, int) else 500, error, {})
    return body


def _parsed(text: str) -> Any:
    try:
        return loads(text)
    except ValueError:
        return "" if text.lstrip().startswith("<") else text


def _seconds(value: Any) -> float | None:
    try:
        seconds = float(str(value).removesuffix("s"))
    except ValueError:
        return None
    return seconds if math.isfinite(seconds) and seconds >= 0 else None
