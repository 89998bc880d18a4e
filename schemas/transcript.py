"""What a run's model calls were sent, and what came back."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, computed_field

from redraft.schemas.base import Made
from redraft.schemas.calls import ToolCall


class Message(Made):
    role: Literal["system", "user", "model", "tool"]
    text: str = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    """Those that a model made, or the one that a tool answers."""

    @property
    def body(self) -> str:
        calls = map(str, self.tool_calls)
        parts = [*calls, self.text] if self.role == "tool" else [self.text, *calls]
        return "\n".join(filter(None, parts))


class Call(Made):
    """One attempt at a model call."""

    step: str
    iteration: int
    attempt: int
    critic: str | None = None
    model: str
    messages: list[Message]
    options: dict[str, Any]
    """Whatever else was sent: `params`, `tools`, `response_schema`, `json_mode`, `grammar`, and
    `attachments` by name."""
    reply: str | None = None
    """As it came, before any wrapper was removed. Null if none has."""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    error: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """Null if the price is unknown, or the attempt has not come back."""
    started_at: datetime
    seconds: float | None = None
    """Null while the attempt is under way, and if its worker died."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def prompt(self) -> str:
        """The messages as one text, each under its role."""
        return "\n\n".join(f"[{message.role}]\n{message.body}" for message in self.messages)
