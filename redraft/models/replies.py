"""A provider's reply: an answer and its faults, or a refusal, its kind and, last, its words."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple

from redraft.errors import CallFailed
from redraft.schemas.calls import FailureKind, ModelTurn
from redraft.unicode import whole_json

Fault = tuple[FailureKind, str]

CUT_OFF: Fault = "cut_off", "the reply was cut off at the token limit"
BLOCKED: Fault = "policy", "the provider blocked the reply"
NO_TURN = ModelTurn()  # The model never began to write, as when the prompt is blocked.

_FLAGGED = re.compile(r"flagged|moderation|guardrail", re.IGNORECASE)
_POINTER = re.compile(r"(For more information|To monitor your current usage)[^:]*: \S+ ?")
# No single words: a refusal may quote a user's schema, with its `billing_address`.
_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit|credit.? (balance|are)|spend(ing)? cap|usage limit",
    re.I,
)
_BARRED = re.compile(
    r"FAILED_PRECONDITION|unsupported_country|(location|region|country) is not supported"
    r"|(account|organization) (is|has been) (disabled|deactivated|suspended)",
    re.I,
)
_SIZES = re.compile(r"Limit:? (\d{1,12}), Requested:? (\d{1,12})")
_LONGEST_PAUSE = 3_600.0
_SHED_PAUSE_SECONDS = 5

BARRED: Fault = "credentials", "the provider does not serve this account, or its location"
TOO_LARGE: Fault = (
    "fatal",
    "this one request is larger than the server or the account's whole rate limit takes; shorten "
    "the input, lower max_output_tokens or have the limit raised",
)


class Tokens(NamedTuple):
    """All 0 if the provider did not count them."""

    input: int = 0
    output: int = 0
    """Includes thinking."""
    cached: int = 0
    """The part of `input` that was read from the provider's cache."""
    cache_written: int = 0
    """The part that was written to it, which may cost more."""


@dataclass(slots=True)
class Answer:
    """A reply that the provider gave, and so may have billed, usable or not."""

    tokens: Tokens
    model: str
    tier: str
    """The service tier that the provider says it used, which may not be the one asked for."""
    turn: ModelTurn = NO_TURN
    fault: Fault | None = None
    may_cut_prompts: bool = False
    retires_at: datetime | None = None
    """When the provider says that it will withdraw the model."""

    def stop(self, reason: str, faults: dict[str, Fault], thought: bool) -> None:
        """For a reason to finish that is not a whole reply's."""
        kind, cause = faults.get(reason, ("unusable", "the reply stopped early"))
        if kind == "cut_off" and thought and not (self.turn.text or self.turn.calls):
            kind, cause = "overthought", "thinking used all the tokens, leaving no answer"
        self.fault = kind, f"{cause} ({reason})"


def loads(text: str) -> Any:
    """JSON that can be stored: half a surrogate pair becomes U+FFFD, and NaN becomes null. What is
    not JSON comes back as it is."""
    try:
        return json.loads(whole_json(text), parse_constant=lambda _: None)
    except ValueError:
        return text


def objects_in(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def count(usage: Any, name: str) -> int:
    value = usage.get(name) if isinstance(usage, dict) else None
    return max(int(value), 0) if isinstance(value, int | float) else 0


class Refusal(Exception):
    """The provider did no work, and billed none."""

    def __init__(self, status: int, text: str, headers: Mapping[str, str]) -> None:
        super().__init__(status)
        error = "" if text.lstrip().startswith("<") else loads(text)  # A page is not quoted.
        error = error[0] if isinstance(error, list) and error else error
        error = error.get("error", error) if isinstance(error, dict) else error
        body = error if isinstance(error, dict) else {"message": error}
        self.status, self.param = status, body.get("param") or ""
        self.details = objects_in(body.get("details"))
        self.metadata = found if isinstance(found := body.get("metadata"), dict) else {}
        # A gateway's own message says little: what the server behind it said is in the metadata.
        own, behind = body.get("message") or body.get("detail"), ("reasons", "raw")
        words = " ".join(str(each) for each in (own, *map(self.metadata.get, behind)) if each)
        self.message = _POINTER.sub("", " ".join(words.split()))
        reasons = (detail.get("reason") for detail in self.details)
        named = (*map(body.get, ("code", "type", "status")), *reasons)
        self.codes = {str(each) for each in named if each}
        delays = [detail["retryDelay"] for detail in self.details if "retryDelay" in detail]
        self.delay = seconds_in(delays[-1] if delays else headers.get("retry-after"))

    def meaning(self, key_variable: str | None = None) -> Fault:
        status, message, codes = self.status, self.message, self.codes
        flagged = status == 403 and (
            _FLAGGED.search(message) or self.metadata.keys() & {"reasons", "flagged_input", "raw"}
        )
        if flagged or codes & {"content_filter", "content_policy_violation"}:
            return "policy", "the provider blocked the prompt"
        said = " ".join([message, *codes])
        if status in (400, 403) and _BARRED.search(said):
            return BARRED
        bad_key = any(c.startswith("API_KEY_") for c in codes) or "API key not valid" in message
        if status in (401, 403) or bad_key:
            what = f"the key in {key_variable}" if key_variable else "the credentials"
            return "credentials", f"the provider refused {what}"
        sizes = _SIZES.search(message)
        over = "request too large" in message.lower() or (sizes and int(sizes[2]) > int(sizes[1]))
        if status == 413 or (status == 429 and over):
            return TOO_LARGE
        if status == 402 or (status in (400, 429) and _NO_CREDIT.search(said)):
            return "quota", "the account's quota or credit is used up"
        if status == 429:
            return self._limit()
        if "does not support tools" in message:
            return "fatal", 'the model has no tool calls; set tool_calls = "json"'
        if "image input" in message:  # llama.cpp says so with status 500
            return "fatal", "the model reads no images; set attachments = []"
        bad_schema = "invalid JSON schema" in message  # Ollama says so with status 500
        if (status >= 500 and not bad_schema) or status in (408, 409, 425, 499):
            return "transient", "the provider failed"
        if status == 404 or status < 400:
            return "fatal", "the model was not found; check its name and base URL"
        return "fatal", "the provider refused the request"

    def _limit(self) -> Fault:
        """Only some 429s pass with waiting. Google says which in its QuotaFailure details."""
        violations = [v for each in self.details for v in objects_in(each.get("violations"))]
        sizes = [violation.get("quotaValue") for violation in violations]
        if "0" in sizes or re.search(r"\blimit: 0\b", self.message):
            fix = "turn billing on, or name another model"
            return "quota", f"this key has no quota at all for the model; {fix}"
        for violation, size in zip(violations, sizes, strict=True):
            if "PerDay" in (name := str(violation.get("quotaId"))):
                quota = "free tier's daily quota" if "FreeTier" in name else "daily quota"
                quota += f" of {size}" if size else ""
                hours, minutes = divmod(round((self.delay or 0) / 60), 60)
                # It may come with the delay of a per-minute limit, which must not be believed.
                known = (self.delay or 0) >= 120
                when = f"in {hours} h {minutes} min" if known else "at midnight Pacific time"
                return "quota", f"the {quota} is used up, and resets {when}"
        if not violations and re.search(r"per.?day", self.message, re.I):
            return "quota", "the daily quota is used up"
        return "throttled", "the rate limit was reached"

    def failure(self, key_variable: str | None, flex: bool) -> CallFailed:
        kind, words = meaning = self.meaning(key_variable)
        passing = kind in ("transient", "throttled")
        declared = kind == "transient" or meaning == BARRED
        wait = min(self.delay, _LONGEST_PAUSE) if passing and self.delay is not None else None
        if flex and (self.status == 503 or kind == "throttled"):
            # Being turned away is part of the tier's terms, so the call only waits its turn again.
            kind, words = "throttled", "the flex tier has no room now"
            wait, declared = wait or _SHED_PAUSE_SECONDS, True
        said = f"HTTP {self.status}: {self.message}" if self.message else f"HTTP {self.status}"
        cause, overloaded = f"{words} ({said})", self.status in (503, 529)
        return CallFailed(kind, cause, retry_after=wait, declared=declared, overloaded=overloaded)


def body_of(text: str) -> dict[str, Any]:
    """A reply as plain JSON, since servers send fields and shapes that the SDKs' types lack.

    Gateways also send errors with status 200, which the SDKs would miss.
    """
    if not isinstance(body := loads(text), dict):
        what = {"": "an empty body", "<": "an HTML page"}.get(text.lstrip()[:1], "a malformed body")
        raise CallFailed("transient", f"the provider answered 200 with {what}, not a JSON reply")
    if error := body.get("error"):
        code = error.get("code") if isinstance(error, dict) else None
        raise Refusal(code if isinstance(code, int) else 500, text, {})
    return body


def seconds_in(delay: Any) -> float | None:
    """Retry-After, which is seconds or a date, or Google's "47s"."""
    date = parsedate_tz(str(delay))
    try:
        seconds = mktime_tz(date) - time.time() if date else float(str(delay).removesuffix("s"))
    except (ValueError, OverflowError):
        return None
    return seconds if 0 <= seconds < math.inf else None
