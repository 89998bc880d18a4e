"""One call to a model or a tool, in no provider's terms: what is sent, and how it came out."""

import json
from datetime import datetime
from typing import Any, Literal

from pydantic import Field, JsonValue, computed_field

from redraft.schemas.attachments import Attachment
from redraft.schemas.base import Given, Made

ASK_TOOL = "ask_person"
"""The tool through which a writer that `can_ask` puts its `question`."""


def object_of(**properties: Any) -> dict[str, Any]:
    """The JSON Schema of an object with exactly these fields, the form that strict modes demand."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


class ToolSpec(Made):
    """One function that a model may be offered."""

    name: str
    """As the model sees it; unique among those offered together."""
    server: str = ""
    """The name in the operator's configuration."""
    remote_name: str = ""
    """As its server knows it."""
    description: str = ""
    parameters: dict[str, Any]
    read_only: bool = False
    needs_approval: bool = False


class ToolCall(Made):
    id: str | None = None
    name: str
    arguments: JsonValue
    """Whatever the model sent; arguments that were not JSON arrive as a string."""

    def __str__(self) -> str:
        return f"{self.name}({json.dumps(self.arguments, ensure_ascii=False)})"


class Passage(Made):
    """The part of a tool's result, text[start:end], that came from one URL or file."""

    source: str
    start: int
    end: int


class ToolResult(Made):
    text: str
    is_error: bool = False
    """The tool ran and said no. The model is told, and the run goes on."""
    passages: list[Passage] = Field(default_factory=list)


class UserTurn(Made):
    text: str


class ModelTurn(Made):
    text: str = ""
    calls: list[ToolCall] = Field(default_factory=list)
    native: dict[str, Any] | None = None
    """The provider's own form of this turn, replayed whole: it carries thought signatures."""


class ToolTurn(Made):
    """The answers to every call of the model turn before it, in order."""

    answers: list[tuple[ToolCall, ToolResult]]
    note: str = ""
    """Said to the model after the answers, such as how many steps are left."""


Turn = UserTurn | ModelTurn | ToolTurn


class Params(Given):
    """How a model samples, on a role or an alias. What is unset is not sent."""

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    seed: int | None = Field(default=None, ge=0, lt=2**31)
    max_output_tokens: int | None = Field(default=None, ge=1)
    thinking_level: str | None = Field(default=None, min_length=1, max_length=40)

    def over(self, base: "Params | None") -> "Params":
        """These, with `base`'s value wherever one is unset."""
        return base.model_copy(update=self.model_dump(exclude_none=True)) if base else self


class ModelCall(Made):
    system: str = ""
    turns: list[Turn]
    """Starts with a user turn and never ends with a model turn."""
    attachments: list[Attachment] = Field(default_factory=list, exclude=True)
    """They open the first turn, where providers can cache them. Each has its true type."""
    tools: list[ToolSpec] = Field(default_factory=list)
    withheld: list[ToolSpec] = Field(default_factory=list)
    """The role's tools, when it may use none of them now. Its earlier calls still name them."""
    needs_tool: bool = False
    """No answer can be right before a tool is used. Only the JSON form of tools enforces it."""
    response_schema: dict[str, Any] | None = None
    """The answer's JSON Schema. Not every provider enforces it beside tools, so validate."""
    json_mode: bool = False
    """Any JSON object, for a server that takes no schema."""
    grammar: str | None = None
    """GBNF that the reply must follow. Only for a model whose profile takes grammars."""
    params: Params = Field(default_factory=Params)
    """The role's. They win over the alias's, which are filled in when it is sent."""
    default_limit: int | None = None
    """The output tokens allowed where no params say. A server that refuses it goes without."""
    default_thinking: str | None = None
    """Likewise, the thinking level."""
    renames_limit: bool = False
    """The server knows the limit on output tokens by the other of its two names."""


class Spend(Made):
    """What one model call used."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    model: str = ""
    """The version that answered, which silent rerouting can make another than was asked."""


class ModelReply(Made):
    """A whole reply: either tool calls, or text that is not empty."""

    turn: ModelTurn
    spend: Spend


FailureKind = Literal[
    "unusable",     # empty, malformed or out of range: retried at once, and told why
    "cut_off",      # stopped at the token limit: likewise
    "overthought",  # thinking took the whole limit: retried with more room and less thinking
    "transient",    # 5xx, a reset, a timeout: retried after a back-off
    "crashed",      # the worker's lease ran out
    "throttled",    # a per-minute 429: no work was done, so nothing is charged
    "quota",        # a daily quota, or no credit
    "credentials",
    "policy",       # the provider's safety block
    "fatal",        # no retry can fix it
]  # fmt: skip


class Failure(Made):
    kind: FailureKind
    cause: str
    """In plain words, with no key. Shown on the run; never logged, as it may quote a user."""
    tool: bool = False
    """A tool failed rather than a model."""
    retry_after: float | None = None
    declared: bool = False
    """The server itself said that it is failing, or that it will not serve this account."""
    overloaded: bool = False
    """It said that it is unavailable, which no one request can have caused."""
    spend: Spend | None = None
    """Set when the provider billed the attempt."""


class Verdict(Made):
    """A critic's reply. Whether it is a pass is for code to say."""

    feedback: str
    unmet: list[str]
    score: int = Field(ge=1, le=10)

    def meets(self, bar: int) -> bool:
        return self.score >= bar and not self.unmet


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
