"""Refusing, before any spend, a check that could never be applied or never be passed."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from pydantic import ValidationError

from redraft.checks import registry
from redraft.checks.cpu_budget import bounded
from redraft.checks.filling import check_placeholders, fill_checks
from redraft.errors import InvalidRequest, explain
from redraft.schemas.checks import Check, CustomCheck, LanguageCheck, LengthCheck, PreservesCheck

_NAMING = ("missing", "extra_forbidden")


def validate_checks(
    checks: Sequence[Check],
    known_types: Collection[str] | None = None,
    field: str = "checks",
) -> None:
    """`known_types` are those the workers have; by default, those installed here.

    The options of a plugin that is not installed here are left to them.
    """
    with bounded():
        for index, check in enumerate(checks):
            path = f"{field}[{index}]"
            if isinstance(check, CustomCheck):
                known = registry.check_types() if known_types is None else known_types
                _validate_type(check, known, path)
            elif not isinstance(
                check, LengthCheck | LanguageCheck | PreservesCheck
            ):  # judged once filled
                [check] = fill_checks([check], dict.fromkeys(check_placeholders([check]), "x"))
            _validate_options(check, path)


def _validate_type(check: CustomCheck, known_types: Collection[str], path: str) -> None:
    if check.type in known_types:
        return
    close = get_close_matches(check.type[:80].lower(), known_types, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    raise InvalidRequest(
        f"{path}.type: {check.type[:80]!r} is not a check type; {hint}"
        f"{'The' if hint else 'the'} types are {', '.join(known_types)}"
    )


def _validate_options(check: Check, path: str) -> None:
    try:
        loaded = registry.load(check)
        fault = loaded and loaded.fault_in_options()
    except ValidationError as error:
        # An option that holds a placeholder can be judged only once it is filled.
        if not all("{{" in str(e["input"]) and e["type"] not in _NAMING for e in error.errors()):
            raise InvalidRequest(explain(error, path)) from None
        return
    except Exception as error:
        raise InvalidRequest(
            f"{path}.type: the plugin for {check.type!r} does not load "
            f"({type(error).__name__}: {error}); repair or reinstall it"
        ) from None
    if fault:
        raise InvalidRequest(path + fault)
