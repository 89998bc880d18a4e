"""Settings as the environment that makes another process load the same ones."""

import os
from pathlib import Path

import tomli_w
from pydantic import SecretStr

from redraft.settings import TABLES, Settings

_DECIDED_BY_SETTINGS = ("REDRAFT_", "GEMINI_", "GOOGLE_", "OPENAI_", "TAVILY_")


def environment_for(settings: Settings, config: Path) -> dict[str, str]:
    """The tables have no variables, so they are written to the file `config`."""
    tables = settings.model_dump(mode="json", include=TABLES, exclude_none=True)
    with open(os.open(config, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        tomli_w.dump(tables, file)
    env = {n: value for n, value in os.environ.items() if not n.startswith(_DECIDED_BY_SETTINGS)}
    env |= {**settings.env, "REDRAFT_CONFIG": str(config)}
    for name in Settings.model_fields.keys() - TABLES:
        env[f"REDRAFT_{name.upper()}"] = _variable(getattr(settings, name))
    return env


def _variable(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, list):
        return ",".join(value)
    return "" if value is None else str(value)  # empty, it also hides the value in `.env`
