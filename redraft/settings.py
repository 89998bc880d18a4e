"""Settings, from the environment, then `.env`, then `redraft.toml`."""

import io
import ipaddress
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from dotenv import dotenv_values
from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator

from redraft.errors import InvalidRequest, SettingsError, explain
from redraft.files.text import read_text
from redraft.schemas.attachments import Kind
from redraft.schemas.base import Given
from redraft.schemas.calls import Params
from redraft.schemas.fleet import Ceilings
from redraft.schemas.teams import Team, TeamName

Positive = Annotated[float, Field(gt=0)]


class Prices(Given):
    """USD per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ModelConfig(Given):
    model: str
    """`gemini-…`, `openai:NAME`, `local` or `local:WEIGHTS`."""
    base_url: str | None = None
    api_key_env: str | None = None
    prices: Prices | None = None
    profile: Literal["small", "standard"] | None = None
    grammar: bool | None = None
    """Whether the server takes llama.cpp's grammars."""
    structured_output: Literal["schema", "json", "prompt"] | None = None
    """How a reply's schema is sent. Left out, it steps down when the server refuses."""
    attachments: list[Kind] | None = None
    """The kinds that it reads, if fewer than its provider's API takes."""
    params: Params = Field(default_factory=Params)
    thinking_level: str | None = None
    max_output_tokens: int | None = Field(default=None, ge=1)
    tool_calls: Literal["native", "json"] | None = None
    """`json` is for servers with no native tool calls; the local model always uses it."""
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    service_tier: Literal["standard", "flex"] | None = None
    """Flex costs half, may take many minutes, and may be turned away."""
    fallback: list[str] = Field(default_factory=list)
    """Aliases, tried in order during an outage or once the quota is spent."""

    @property
    def all_params(self) -> Params:
        """`params`, over the two of them that may also stand by themselves."""
        level, limit = self.thinking_level or None, self.max_output_tokens
        alone = Params.model_construct(thinking_level=level, max_output_tokens=limit)
        return self.params.over(alone)


class ToolConfig(Given):
    url: str | None = None
    command: list[str] | None = Field(default=None, min_length=1)
    folder: Path | None = None
    bearer_env: str | None = None
    env: list[str] = Field(default_factory=list)
    """Names of the variables that a `command` is passed."""
    allow: list[str] | None = None
    read_only: bool = False
    needs_approval: list[str] = Field(default_factory=list)
    max_result_chars: int = Field(default=20_000, ge=200)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [name for name in ("url", "command", "folder") if getattr(self, name)]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise ValueError(f"a tool needs exactly one of url, command and folder; it has {found}")
        return self


class ValidatorConfig(Given):
    url: str = Field(pattern=r"^https?://[^/\s]\S*$")
    bearer_env: str | None = None
    timeout_seconds: Positive = 30
    concurrency: int = Field(default=10, ge=1)
    """In one worker."""


class Settings(Given):
    """Each plain field is `REDRAFT_<NAME>` in the environment and `<name>` in the TOML file."""

    redis_url: SecretStr | None = None
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("redraft"))
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("redraft"))
    recipes_dir: Path | None = None
    source_dir: Path | None = None
    """A folder to offer as the `search` tool; `--source` sets it."""
    model: str = "gemini-4-hydrogen"
    allowed_models: list[str] | None = None
    verifier_model: str = "cross-encoder/nli-deberta-v3-base"
    """A Hugging Face id or a folder."""
    local_threads: int | None = Field(default=None, ge=1)
    concurrency: int | None = Field(default=None, ge=1, le=2_000)
    call_timeout_seconds: Positive = 120
    flex_timeout_seconds: Positive = 1_200
    """In its place, for a call on the flex tier."""
    lease_seconds: float = Field(default=15, ge=1)
    outage_seconds: Positive = 3_600
    """How long batch work waits for a model that is failing across the fleet."""
    handover_seconds: Positive = 45
    """How long a step waits for a worker that has what it needs, once the last such has gone."""
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    retention_days: float = Field(default=7, gt=0, le=36_500)
    keep_calls: bool = True
    """Whether each attempt's prompt and reply are stored with its run."""
    api_token: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    webhook_hosts: list[str] = Field(default_factory=list)
    ceilings: Ceilings = Field(default_factory=Ceilings)
    models: dict[str, ModelConfig] = Field(default_factory=dict)
    teams: dict[TeamName, Team] = Field(default_factory=dict)
    tools: dict[str, ToolConfig] = Field(default_factory=dict)
    validators: dict[str, ValidatorConfig] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict, repr=False, exclude=True)
    """The environment laid over `.env`: where providers' own variables are looked up."""

    @field_validator("allowed_models", "webhook_hosts", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [part.strip() for part in value.split(",") if part.strip()]
        return value

    @field_validator("data_dir", "cache_dir", "recipes_dir", "source_dir")
    @classmethod
    def _absolute(cls, value: Path | None) -> Path | None:
        return value and value.expanduser().absolute()

    @field_validator("webhook_secret")
    @classmethod
    def _signing_key(cls, value: SecretStr | None) -> SecretStr | None:
        base64 = r"([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?"
        if value and not re.fullmatch(f"whsec_{base64}", value.get_secret_value()):
            raise ValueError("must be whsec_ followed by base64: whsec_$(openssl rand -base64 32)")
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.webhook_hosts and not self.webhook_secret:
            raise ValueError(
                f"REDRAFT_WEBHOOK_HOSTS is {','.join(self.webhook_hosts)} but "
                "REDRAFT_WEBHOOK_SECRET is not set; webhooks are always signed, so set both"
            )
        for name, config in self.models.items():
            others = [alias for alias in self.models if alias != name]
            for wrong in (each for each in config.fallback if each not in others):
                raise ValueError(
                    f"models.{name}.fallback has {wrong!r}, but each entry must be another alias "
                    f"({', '.join(others) or 'there is none'}); define it as [models.NAME]"
                )
        return self

    def config_of(self, name: str) -> ModelConfig:
        """That of an alias, or of a raw name."""
        return self.models.get(name) or ModelConfig(model=name)

    def key(self, variable: str | None) -> str | None:
        return self.env.get(variable or "", "").strip() or None

    def key_problem(self, variable: str | None, if_unset: str | None) -> str | None:
        """Why no key can be sent from that variable, if one is named."""
        if not (key := self.key(variable)):
            return variable and if_unset
        damaged = f"{variable} holds a character that no key has. Copy the key into it again."
        return None if key.isascii() and key.isprintable() else damaged

    @property
    def retention_seconds(self) -> float:
        return self.retention_days * 86_400

    @property
    def all_tools(self) -> dict[str, ToolConfig]:
        """The configured tools, and the `search` that a folder or a Tavily key implies."""
        tools = dict(self.tools)
        if self.source_dir:
            tools["search"] = ToolConfig(folder=self.source_dir)
        elif "search" not in tools and self.env.get("TAVILY_API_KEY"):
            tools["search"] = ToolConfig(
                url="https://mcp.tavily.com/mcp/",
                bearer_env="TAVILY_API_KEY",
                allow=["tavily_search", "tavily_extract"],
                read_only=True,
            )
        return tools


_TABLES = {"ceilings", "models", "teams", "tools", "validators", "env"}
"""The settings that have no variable."""


def load_settings(environ: Mapping[str, str] | None = None) -> Settings:
    """Read every source afresh. An empty variable counts as unset."""
    # No interpolation: a `$` in a password is a `$`.
    saved = dotenv_values(stream=io.StringIO(_read(Path(".env"))), interpolate=False)
    given = {**saved, **(os.environ if environ is None else environ)}
    env = {name: value for name, value in given.items() if value and value.strip()}
    path = Path(env.get("REDRAFT_CONFIG", "redraft.toml"))
    try:
        values = tomllib.loads(_read(path, required="REDRAFT_CONFIG" in env))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None
    named = {name: f"REDRAFT_{name.upper()}" for name in Settings.model_fields.keys() - _TABLES}
    variables = {name: variable for name, variable in named.items() if variable in env}
    values.update({name: env[variable].strip() for name, variable in variables.items()})
    try:
        return Settings.model_validate({**values, "env": env})
    except ValidationError as error:
        message = explain(error)
        for name, variable in variables.items():
            message = re.sub(rf"(^|; ){name}:", rf"\1{variable}:", message)
        from_file = any(e["loc"] and e["loc"][0] not in variables for e in error.errors())
        where = f" in {path}" if from_file else ""
        raise SettingsError(f"Bad settings{where}: {message}.") from None


def is_loopback(host: str) -> bool:
    """Only there may a server listen with no `api_token`."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _read(path: Path, required: bool = False) -> str:
    try:
        return read_text(path) if required or path.is_file() else ""
    except InvalidRequest as error:
        raise SettingsError(str(error)) from None
