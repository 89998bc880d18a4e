"""A model as a call needs it: its name resolved, with its alias's settings."""

from dataclasses import dataclass

from redraft.models.profile import Profile
from redraft.schemas.attachments import Kind
from redraft.schemas.calls import ModelCall, Params
from redraft.settings import ModelConfig, Settings


@dataclass(frozen=True, slots=True)
class Target:
    provider: str
    model: str
    """As its provider knows it: with no `openai:` or `local:`. Empty for the default weights."""
    config: ModelConfig
    """`config.model` is the raw name."""
    base_url: str | None
    """None stands for the provider's own host."""
    key: str
    """The model's identity across the fleet. Two aliases of one model share it."""
    profile: Profile
    params: Params
    requests_per_minute: float | None
    tokens_per_minute: float | None
    timeout_seconds: float
    on_this_machine: bool
    reads: frozenset[Kind]
    key_variable: str | None
    """The variable that holds its key, set or not."""

    @property
    def flex(self) -> bool:
        return self.config.service_tier == "flex"

    @property
    def gate(self) -> str:
        """Flex capacity runs out while the model itself works, so it has a gate of its own."""
        return f"{self.key} (flex)" if self.flex else self.key

    def params_for(self, call: ModelCall) -> Params:
        return call.params.over(self.params) if call.params else self.params

    def api_key(self, settings: Settings) -> str | None:
        return settings.env.get(self.key_variable or "", "").strip() or None
