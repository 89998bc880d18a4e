"""From a check as a recipe states it to the class that applies it."""

from functools import cache
from pkgutil import resolve_name

from pydantic.alias_generators import to_snake

from redraft.checks.base import NO_EVIDENCE, CheckType, Evidence
from redraft.schemas.checks import BUILT_IN_CHECKS, Check, CommonOptions, CustomCheck, plugins


def check_types() -> list[str]:
    """The built-in types, then those installed here."""
    return list(dict.fromkeys([*BUILT_IN_CHECKS, *sorted(plugins())]))


def slow_types() -> list[str]:
    stated = (
        CustomCheck(type=name) if name in plugins() else BUILT_IN_CHECKS[name].model_construct()
        for name in check_types()
    )
    return [name for name, check in zip(check_types(), stated, strict=True) if traits(check).slow]


def traits(check: CommonOptions | CustomCheck) -> type[CheckType]:
    """Its class, to ask what it is like. A plugin that is absent or broken has no trait."""
    try:
        return _class_of(check) or CheckType
    except Exception:  # running the check reports it
        return CheckType


def _class_of(check: CommonOptions | CustomCheck) -> type[CheckType] | None:
    """None if it is not installed here. Raises whatever a broken plugin raises."""
    if not isinstance(check, CustomCheck):
        return _built_in(type(check).__name__.removesuffix("Check"))
    if not (entry := plugins().get(check.type)):
        return None
    plugin = entry.load()
    if not (isinstance(plugin, type) and issubclass(plugin, CheckType)):
        raise TypeError(f"{entry.value} is not a subclass of redraft.checks.CheckType")
    return plugin


@cache
def _built_in(name: str) -> type[CheckType]:
    """`FromSourceCheck` is applied by `FromSource`, in `types/from_source.py`."""
    found: type[CheckType] = resolve_name(f"redraft.checks.types.{to_snake(name)}:{name}")
    return found


def load(check: Check, evidence: Evidence = NO_EVIDENCE) -> CheckType | None:
    """None if it is not installed here. Raises ValidationError for bad options."""
    kind = _class_of(check)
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
    kind = _class_of(check) if given.keys() & CommonOptions.model_fields.keys() else None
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
