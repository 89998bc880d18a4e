"""Settings as the environment that makes another process load the same ones."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from redraft.settings import Settings

_TABLES = {"ceilings", "models", "tools", "validators"}
_DECIDED_BY_SETTINGS = ("REDRAFT_", "GEMINI_", "GOOGLE_", "OPENAI_", "TAVILY_")


def environment_for(settings: Settings, config: Path) -> dict[str, str]:
    """The tables have no variables, so they are written to the file `config`."""
    tables = settings.model_dump(mode="json", include=_TABLES, exclude_none=True)
    with open(os.open(config, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write("".join(f"{name} = {_toml(tables[name])}\n" for name in tables).encode())
    env = {
        name: os.environ[name] for name in os.environ if not name.startswith(_DECIDED_BY_SETTINGS)
    }
    env |= {**settings.env, "REDRAFT_CONFIG": str(config)}
    for name in Settings.model_fields.keys() - _TABLES - {"env"}:
        env[f"REDRAFT_{name.upper()}"] = _variable(getattr(settings, name))
    return env


def _variable(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, list):
        return ",".join(value)
    return "" if value is None else str(value)  # empty, it also hides the value in `.env`


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
