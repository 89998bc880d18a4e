"""Redraft turns a request into reviewed LLM text. These are its public names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from redraft.errors import (
    BudgetSpent,
    Conflict,
    InvalidRequest,
    NotFound,
    RedraftError,
    SettingsError,
    Unavailable,
    WaitTimeout,
)

if TYPE_CHECKING:
    from redraft.client import AsyncClient, Client
    from redraft.schemas.attachments import Attachment
    from redraft.schemas.events import Event
    from redraft.schemas.recipe import Recipe
    from redraft.schemas.request import Request
    from redraft.schemas.result import Result

__all__ = [
    "AsyncClient",
    "Attachment",
    "BudgetSpent",
    "Client",
    "Conflict",
    "Event",
    "InvalidRequest",
    "NotFound",
    "Recipe",
    "RedraftError",
    "Request",
    "Result",
    "SettingsError",
    "Unavailable",
    "WaitTimeout",
]

_LAZY = {
    "AsyncClient": "client",
    "Attachment": "schemas.attachments",
    "Client": "client",
    "Event": "schemas.events",
    "Recipe": "schemas.recipe",
    "Request": "schemas.request",
    "Result": "schemas.result",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # On first use, so that `redraft check` does not pay for importing Redis.
        if name not in _LAZY:
            raise AttributeError(f"module 'redraft' has no attribute {name!r}")
        return getattr(import_module(f"redraft.{_LAZY[name]}"), name)
