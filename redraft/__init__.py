"""Redraft turns a request into reviewed LLM text. These are its public names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from redraft.client import AsyncClient as AsyncClient
    from redraft.client import Client as Client
    from redraft.errors import BudgetSpent as BudgetSpent
    from redraft.errors import Conflict as Conflict
    from redraft.errors import InvalidRequest as InvalidRequest
    from redraft.errors import NotFound as NotFound
    from redraft.errors import RedraftError as RedraftError
    from redraft.errors import SettingsError as SettingsError
    from redraft.errors import Unavailable as Unavailable
    from redraft.errors import WaitTimeout as WaitTimeout
    from redraft.schemas.attachments import Attachment as Attachment
    from redraft.schemas.recipe import Recipe as Recipe
    from redraft.schemas.request import Request as Request
    from redraft.schemas.result import Event as Event
    from redraft.schemas.result import Result as Result

_HOMES = {
    "AsyncClient": "client",
    "Client": "client",
    "BudgetSpent": "errors",
    "Conflict": "errors",
    "InvalidRequest": "errors",
    "NotFound": "errors",
    "RedraftError": "errors",
    "SettingsError": "errors",
    "Unavailable": "errors",
    "WaitTimeout": "errors",
    "Attachment": "schemas.attachments",
    "Event": "schemas.result",
    "Recipe": "schemas.recipe",
    "Request": "schemas.request",
    "Result": "schemas.result",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        # On first use, so that `redraft check` does not pay for importing Redis.
        if name not in _HOMES:
            raise AttributeError(f"module 'redraft' has no attribute {name!r}")
        return getattr(import_module(f"redraft.{_HOMES[name]}"), name)
