"""What a model can do, whoever serves it."""

import math
from dataclasses import dataclass, replace

from redraft.settings import ModelConfig


@dataclass(frozen=True, slots=True)
class Profile:
    small: bool = False
    """A weak model, which gets shorter prompts and more guidance."""
    grammar: bool = False
    """Its server takes llama.cpp's grammars, and so also enforces any response schema."""
    calls_at_once: int | None = None
    """How many calls one worker may have in flight to its server. None is no bound."""
    json_tools: bool = False
    """It has no native tool calls, so it is asked for them as JSON."""
    result_chars: int | None = None
    """The room for tools' results in its context. None is no bound."""
    max_output_tokens: int | None = None
    """The longest reply, where neither the role nor the alias sets one."""
    critic_temperature: float | None = None
    """For a verdict, likewise."""
    thinks_hard: bool = False
    """It does when it is given no thinking level."""
    may_drop_files: bool = False
    """Its server might answer without reading an attachment."""
    most_attached: float = math.inf
    """The bytes of attachments that one request may hold."""
    traced_as: str | None = None
    """Its provider in OpenTelemetry's conventions, where that has another name."""

    def adjusted_by(self, alias: ModelConfig) -> "Profile":
        return replace(
            self,
            small=self.small if alias.profile is None else alias.profile == "small",
            grammar=self.grammar if alias.grammar is None else alias.grammar,
            json_tools=self.json_tools or alias.tool_calls == "json",
        )
