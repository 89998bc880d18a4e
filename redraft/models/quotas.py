"""What a 429 means. Only some of them pass with waiting."""

import re
from typing import Any

from redraft.schemas.calls import FailureKind

_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit|spend(ing)? cap|credits are depleted|per.?day",
    re.IGNORECASE,
)
_SHORTEST_RESET_SECONDS = 120
"""A daily quota may come with the delay of a per-minute limit, which must not be believed."""


def meaning(
    said: str, violations: list[dict[str, Any]], delay: float | None
) -> tuple[FailureKind, str]:
    """`violations` are Google's QuotaFailure details."""
    if re.search(r"\blimit: 0\b", said) or any(v.get("quotaValue") == "0" for v in violations):
        return "quota", (
            "this key has no quota at all for the model, which is usually one for paying accounts "
            "only; turn billing on, or name another model"
        )
    for violation in violations:
        if "PerDay" in (name := str(violation.get("quotaId"))):
            tier = "free tier's " if "FreeTier" in name else ""
            size = f" of {violation['quotaValue']}" if violation.get("quotaValue") else ""
            return "quota", f"the {tier}daily quota{size} is used up, and resets {_when(delay)}"
    if not violations and _NO_CREDIT.search(said):
        return "quota", "the quota or credit is used up"
    return "throttled", "the rate limit was reached"


def _when(delay: float | None) -> str:
    if delay is None or delay < _SHORTEST_RESET_SECONDS:
        return "at midnight Pacific time"
    hours, minutes = divmod(round(delay / 60), 60)
    return f"in {hours} h {minutes} min"
