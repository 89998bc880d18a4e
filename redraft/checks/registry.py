"""From a check as a recipe states it to the class that applies it."""

from __future__ import annotations

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from redraft.checks.base import NO_EVIDENCE, CheckType, Evidence
from redraft.schemas.checks import BUILT_IN_CHECKS, Check, CommonOptions, CustomCheck

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

BUILT_IN = {
    "length": "length:Length",
    "contains": "terms:Contains",
    "excludes": "terms:Excludes",
    "starts_with": "edges:Edge",
    "ends_with": "edges:Edge",
    "case": "case:Case",
    "regex": "regex:Regex",
    "json": "json:Json",
    "readability": "readability:Readability",
    "coverage": "coverage:Coverage",
    "citations": "citations:Citations",
    "clean": "clean:Clean",
    "from_source": "from_source:FromSource",
    "mentions": "mentions:Mentions",
    "grounded": "grounded:Grounded",
    "preserves": "preserves:Preserves",
    "language": "language:Language",
    "validator": "validator:Validator",
}


@cache
def plugins() -> dict[str, EntryPoint]:
    """One may have the name of a type that was built in after the first release, and keeps it."""
    from importlib.metadata import entry_points

    found = entry_points(group="redraft.checks")
    return {entry.name: entry for entry in found if entry.name not in BUILT_IN_CHECKS}


def check_types() -> list[str]:
    """The built-in types, then those installed here."""
    return list(dict.fromkeys([*BUILT_IN, *sorted(plugins())]))


def class_of(name: str) -> type[CheckType] | None:
    """None if it is not installed here. Raises whatever a broken plugin raises."""
    if name not in BUILT_IN_CHECKS and (entry := plugins().get(name)):
        plugin = entry.load()
        if not (isinstance(plugin, type) and issubclass(plugin, CheckType)):
            raise TypeError(f"{entry.value} is not a subclass of redraft.checks.CheckType")
        return plugin
    return _built_in(name) if name in BUILT_IN else None


@cache
def _built_in(name: str) -> type[CheckType]:
    found: type[CheckType] = resolve_name(f"redraft.checks.types.{BUILT_IN[name]}")
    return found


def load(check: Check, evidence: Evidence = NO_EVIDENCE) -> CheckType | None:
    """None if it is not installed here. Raises ValidationError for bad options."""
    kind = class_of(check.type)
    if kind is None:
        return None
    if isinstance(check, CustomCheck):
        common = _common_names(kind)
        own = {
            name: value for name, value in (check.model_extra or {}).items() if name not in common
        }
        loaded = kind.model_validate(own)
    else:
        loaded = kind.model_construct(**vars(check))
    return CheckType.knowing(loaded, evidence)


def common_options(check: Check) -> CommonOptions:
    """Its `field` and `message`. Raises ValidationError, and whatever a broken plugin raises."""
    if not isinstance(check, CustomCheck):
        return check
    given = check.model_extra or {}
    kind = class_of(check.type) if given.keys() & CommonOptions.model_fields.keys() else None
    names = _common_names(kind) if kind else ()
    return CommonOptions.model_validate({name: given[name] for name in names if name in given})


def _common_names(kind: type[CheckType]) -> set[str]:
    """A plugin keeps an option of its own by either name."""
    if kind.model_config.get("extra") == "allow":
        return set()
    own = {field.alias or name for name, field in kind.model_fields.items()}
    return CommonOptions.model_fields.keys() - own


def field_of(check: Check) -> str | None:
    try:
        return common_options(check).field
    except Exception:  # running the check reports it
        return None


def is_slow(name: str) -> bool:
    return _declares(name, "slow")


def is_estimate(name: str) -> bool:
    return _declares(name, "estimate")


def _declares(name: str, trait: str) -> bool:
    try:
        return getattr(class_of(name), trait, False) is True
    except Exception:  # running the check reports a broken plugin
        return False
