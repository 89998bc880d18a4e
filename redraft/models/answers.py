"""What the providers share: reading a reply's body, and naming what is wrong with it."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from redraft.schemas.calls import FailureKind, ModelTurn
from redraft.unicode import whole_json

Fault = tuple[FailureKind, str]

CUT_OFF: Fault = "cut_off", "the reply was cut off at the token limit"
BLOCKED: Fault = "policy", "the provider blocked the reply"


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
    turn: ModelTurn = field(default_factory=ModelTurn)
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
    """JSON that can be stored: half a surrogate pair becomes U+FFFD, and NaN becomes null."""
    return json.loads(whole_json(text), parse_constant=lambda _: None)


def objects_in(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def count(usage: Any, name: str) -> int:
    value = usage.get(name) if isinstance(usage, dict) else None
    return max(int(value), 0) if isinstance(value, int | float) else 0
