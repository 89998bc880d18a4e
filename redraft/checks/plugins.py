"""Check types that operators add through the `redraft.checks` entry point."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from pydantic import ConfigDict

from redraft.schemas.base import Given
from redraft.schemas.checks import BUILT_IN_CHECKS, CustomCheck

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


@dataclass(frozen=True)
class Unmet:
    """Why a text fails a check."""

    feedback: str
    """What is wrong and what would pass. The writer reads it."""
    gap: float = 1
    """How far the text is from passing, in any unit: smaller is closer."""


class CheckType(Given):
    """Subclass it, with a field for each option. The entry point's name is the check's `type`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @abstractmethod
    def describe(self) -> str:
        """The rule, as an instruction to the writer."""

    @abstractmethod
    def run(self, text: str) -> Unmet | None:
        """None if the text passes. It may be called more than once, so keep it quick and pure."""


@cache
def _installed() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    found = entry_points(group="redraft.checks")
    return {entry.name: entry for entry in found if entry.name not in BUILT_IN_CHECKS}


def check_types() -> list[str]:
    """The built-in types, then those installed here."""
    return [*BUILT_IN_CHECKS, *sorted(_installed())]


def load_plugin(check: CustomCheck) -> CheckType | None:
    """None if it is not installed here. Raises ValidationError for bad options."""
    entry = _installed().get(check.type)
    if entry is None:
        return None
    plugin = entry.load()
    if not (isinstance(plugin, type) and issubclass(plugin, CheckType)):
        raise TypeError(f"{entry.value} is not a subclass of redraft.checks.CheckType")
    return plugin.model_validate(check.model_extra or {})
