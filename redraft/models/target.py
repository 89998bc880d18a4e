"""A model as a call needs it: its name resolved, with its alias's settings."""

from collections.abc import Sequence
from dataclasses import dataclass

from redraft.models.profile import Profile
from redraft.schemas.attachments import NOUNS, Kind, kind_of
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

    def refuses(self, files: Sequence[tuple[str | None, int]]) -> str | None:
        """Why it cannot be sent files of these types and sizes, if it cannot."""
        for kind in {kind_of(media_type) for media_type, _ in files} - self.reads:
            return f"the model {self.config.model} cannot read {NOUNS[kind]}"
        if (size := sum(size for _, size in files)) > self.profile.most_attached:
            return (
                f"the attachments are {size:,} bytes, but {self.gate} takes only "
                f"{self.profile.most_attached:,}; make them smaller, or use the standard tier"
            )
        return None

    def params_for(self, call: ModelCall) -> Params:
        return call.params.over(self.params) if call.params else self.params

    def api_key(self, settings: Settings) -> str | None:
        return settings.env.get(self.key_variable or "", "").strip() or None
