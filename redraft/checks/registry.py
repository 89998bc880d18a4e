"""From a check as a recipe states it to the class that applies it."""

from functools import cache
from pkgutil import resolve_name

from pydantic.alias_generators import to_snake

from redraft.checks.base import NO_EVIDENCE, CannotRun, CheckType, Evidence
from redraft.schemas.checks import BUILT_IN_CHECKS, Check, CommonOptions, CustomCheck, plugins


def check_types() -> list[str]:
    """The built-in types, then those installed here."""
    return list(dict.fromkeys([*BUILT_IN_CHECKS, *sorted(plugins())]))


def slow_types() -> list[str]:
    built_in = {name: options.model_construct() for name, options in BUILT_IN_CHECKS.items()}
    stated = built_in | {name: CustomCheck(type=name) for name in plugins()}
    return [name for name, check in stated.items() if traits(check).slow]


def traits(check: Check) -> type[CheckType]:
    """Its class, to ask what it is like. A plugin that is absent or broken has no trait."""
    try:
        return _class_of(check)
    except Exception:  # running the check reports it
        return CheckType


def _class_of(check: Check) -> type[CheckType]:
    """Raises CannotRun if it is not installed here, and whatever a broken plugin raises."""
    if not isinstance(check, CustomCheck):
        return _built_in(type(check).__name__.removesuffix("Check"), getattr(check, "by", None))
    if not (entry := plugins().get(check.type)):
        raise CannotRun("its plugin is not installed here")
    plugin = entry.load()
    if not (isinstance(plugin, type) and issubclass(plugin, CheckType)):
        raise TypeError(f"{entry.value} is not a subclass of redraft.checks.CheckType")
    return plugin


@cache
def _built_in(name: str, by: str | None) -> type[CheckType]:
    """`FromSourceCheck` is applied by `FromSource`, in `types/from_source.py`. A check that says
    `by: model` is applied by the `…ByModel` beside it."""
    kind = f"{name}ByModel" if by == "model" else name
    module = "terms" if name in ("Contains", "Excludes") else to_snake(name)
    found: type[CheckType] = resolve_name(f"redraft.checks.types.{module}:{kind}")
    return found


def load(check: Check, evidence: Evidence = NO_EVIDENCE) -> CheckType:
    """Also raises ValidationError, for a plugin's bad options."""
    if isinstance(check, CustomCheck):
        common, given = common_options(check).model_fields_set, check.model_extra or {}
        loaded = _class_of(check).model_validate({n: given[n] for n in given if n not in common})
    else:
        loaded = _class_of(check).model_construct(**vars(check))
    loaded._evidence = evidence
    return loaded


def common_options(check: Check) -> CommonOptions:
    """Its `field` and `message`, unless a plugin has its own option by that name."""
    if not isinstance(check, CustomCheck):
        return check
    kind, given = traits(check), check.model_extra or {}
    own = {field.alias or name for name, field in kind.model_fields.items()}
    takes_any = kind is CheckType or kind.model_config.get("extra") == "allow"
    names = () if takes_any else (given.keys() & CommonOptions.model_fields.keys()) - own
    return CommonOptions.model_validate({"type": check.type} | {n: given[n] for n in names})
