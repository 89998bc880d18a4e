"""A model as a call needs it: what its provider can do, with its alias's settings."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from redraft.models.replies import Answer
from redraft.schemas.attachments import NOUNS, Attachment, Kind, kind_of
from redraft.schemas.calls import ModelCall, ModelTurn, Params, UserTurn
from redraft.settings import ModelConfig, Settings

if TYPE_CHECKING:
    from redraft.models.network import Network


class Target(ABC):
    """Each module in `providers` has a subclass, which changes the traits that differ."""

    provider: str
    traced_as: str | None = None
    """Its provider in OpenTelemetry's conventions, where that has another name."""
    price_list: str | None = None
    """Its provider's id in genai-prices. With None, a model is priced by its name alone."""
    on_this_machine = False
    """Such a model is free, and is named by a file or a download."""
    needs_key = True
    key_variable: str | None = None
    """The variable that holds its key, set or not."""
    reads = frozenset[Kind]({"image", "pdf"})
    may_drop_files = False
    """Its server might answer without reading an attachment."""
    most_attached = math.inf
    """The bytes of attachments that one request may hold."""
    small = False
    """A weak model, which gets shorter prompts and more guidance."""
    takes_grammars = False
    """Whether an alias may say `grammar = true`."""
    grammar = False
    """Its server takes llama.cpp's grammars, and so also enforces any response schema."""
    json_tools = False
    """It has no native tool calls, so it is asked for them as JSON."""
    thinks_hard = False
    """It does when it is given no thinking level."""
    calls_at_once: int | None = None
    """How many calls one worker may have in flight to its server. None is no bound."""
    result_chars: int | None = None
    """The room for tools' results in its context. None is no bound."""
    max_output_tokens: int | None = None
    """The longest reply, where neither the role nor the alias sets one."""
    critic_temperature: float | None = None
    """For a verdict, likewise."""

    def __init__(self, settings: Settings, config: ModelConfig, model: str, url: str = "") -> None:
        """`model` is its name with no `openai:` or `local:`, and `url` the server that the
        environment names, if any."""
        self.settings, self.config, self.model = settings, config, model
        self.base_url = config.base_url or url.strip() or None
        self.key = _identity(config, url)
        """The same across the fleet, and for two aliases of one model."""
        self.key_variable = config.api_key_env or self.key_variable
        self.flex = config.service_tier == "flex"
        self.gate = f"{self.key} (flex)" if self.flex else self.key
        """Flex capacity runs out while the model itself works, so it has a gate of its own."""
        self.timeout_seconds = (
            settings.flex_timeout_seconds if self.flex else settings.call_timeout_seconds
        )
        # The tightest limits that any alias gives its model, so that no name dodges them.
        same = [alias for alias in settings.models.values() if _identity(alias, url) == self.key]
        requests = filter(None, (alias.requests_per_minute for alias in same))
        tokens = filter(None, (alias.tokens_per_minute for alias in same))
        self.requests_per_minute = min(requests, default=settings.requests_per_minute)
        self.tokens_per_minute = min(tokens, default=settings.tokens_per_minute)
        self.params = config.all_params.over(Params(max_output_tokens=self.max_output_tokens))
        self.small = self.small if config.profile is None else config.profile == "small"
        self.grammar = self.grammar if config.grammar is None else config.grammar
        self.json_tools |= config.tool_calls == "json"
        self.reads &= self.reads if config.attachments is None else set(config.attachments)

    @abstractmethod
    def connect(self, network: "Network") -> Any:
        """What `ask` is given, for every thread's calls to every model of this server."""

    @abstractmethod
    def ask(self, client: Any, call: ModelCall) -> Answer:
        """Make exactly one request."""

    @property
    def api_key(self) -> str | None:
        return self.settings.key(self.key_variable)

    @property
    def missing_credentials(self) -> str | None:
        """Why it cannot be called, naming the variable to set; None if it can."""
        name, variable = self.config.model, self.key_variable
        unset = f"The model {name} needs a key, but {variable} is not set. Set it."
        needed = self.config.api_key_env or self.needs_key
        problem = self.settings.key_problem(variable, unset if needed else None)
        return None if self.on_this_machine else problem

    def refuses(self, files: Sequence[tuple[str | None, int]]) -> str | None:
        """Why it cannot be sent files of these types and sizes, if it cannot."""
        for kind in {kind_of(media_type) for media_type, _ in files} - self.reads:
            return f"the model {self.config.model} cannot read {NOUNS[kind]}"
        if (size := sum(size for _, size in files)) > self.most_attached:
            return (
                f"the attachments are {size:,} bytes, but {self.gate} takes only "
                f"{self.most_attached:,}; make them smaller, or use the standard tier"
            )
        return None

    def native(self, turn: ModelTurn) -> Any:
        """Only if the turn is this model's own: it would refuse another's thought signatures."""
        native = turn.native or {}
        return native.get(self.provider) if native.get("by", self.key) == self.key else None


def _identity(config: ModelConfig, usual_url: str) -> str:
    url = (config.base_url or "").rstrip("/")
    if url in ("", usual_url.strip().rstrip("/")):
        return config.model
    # Hashed, since it is shown and a URL may hold a password.
    return f"{config.model}@{hashlib.sha256(url.encode()).hexdigest()[:8]}"


def opening(call: ModelCall) -> list[str | Attachment]:
    """The first turn's parts. Several files go with their names, so that a task can name one."""
    first, parts = call.turns[0], list[str | Attachment]()
    assert isinstance(first, UserTurn)
    for file in call.attachments:
        parts += [f"{file.name}:", file] if len(call.attachments) > 1 else [file]
    return [*parts, first.text] if first.text or not parts else parts
