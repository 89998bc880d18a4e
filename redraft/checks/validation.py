"""Refusing, before any spend, a check that could never be applied or never be passed."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from pydantic import ValidationError

from redraft.checks import registry
from redraft.checks.base import CannotRun
from redraft.checks.cpu_budget import TooCostly, bounded
from redraft.checks.filling import check_placeholders, fill_checks
from redraft.errors import InvalidRequest, explain
from redraft.schemas.checks import Check, CustomCheck, JsonCheck, RegexCheck

_NAMING = ("missing", "extra_forbidden")


def validate_checks(
    checks: Sequence[Check], known_types: Collection[str] | None = None, field: str = "checks"
) -> None:
    """`known_types` are those the workers have; by default, those installed here."""
    known = registry.check_types() if known_types is None else known_types
    with bounded():
        for index, check in enumerate(checks):
            if isinstance(check, CustomCheck) and check.type not in known:
                close = get_close_matches(check.type[:80].lower(), known, n=1)
                hint = f"did you mean {close[0]!r}? The" if close else "the"
                raise InvalidRequest(
                    f"{field}[{index}].type: {check.type[:80]!r} is not a check type; "
                    f"{hint} types are {', '.join(known)}"
                )
            if isinstance(check, RegexCheck | JsonCheck):  # a placeholder is no valid syntax there
                [check] = fill_checks([check], dict.fromkeys(check_placeholders([check]), "x"))
            _validate_options(check, f"{field}[{index}]")


def _validate_options(check: Check, path: str) -> None:
    try:
        fault = registry.load(check).fault_in_options()
    except TooCostly:
        fault = ": too large to examine; make it smaller"
    except CannotRun:  # the options of a plugin that is not installed here are left to the workers
        return
    except ValidationError as error:
        # An option that holds a placeholder can be judged only once it is filled.
        if all("{{" in str(e["input"]) and e["type"] not in _NAMING for e in error.errors()):
            return
        raise InvalidRequest(explain(error, path)) from None
    except Exception as error:
        fault = (
            f".type: the plugin for {check.type!r} does not load "
            f"({type(error).__name__}: {error}); repair or reinstall it"
        )
    if fault:
        raise InvalidRequest(path + fault)
