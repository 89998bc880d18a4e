"""Refusing, before any spend, a check that could never be applied or never be passed."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from pydantic import ValidationError

from redraft.checks.cpu_budget import bounded
from redraft.checks.filling import check_placeholders, fill_checks
from redraft.checks.json_schema import schema_fault
from redraft.checks.patterns import BadPattern, compile_pattern
from redraft.checks.plugins import check_types, load_plugin
from redraft.errors import InvalidRequest, explain
from redraft.schemas.checks import (
    BUILT_IN_CHECKS,
    Check,
    ContainsCheck,
    CustomCheck,
    JsonCheck,
    LengthCheck,
    RegexCheck,
)


def validate_checks(
    checks: Sequence[Check], known_types: Collection[str] | None = None, field: str = "checks"
) -> None:
    """`known_types` are those the workers have; by default, those installed here."""
    with bounded():
        for index, check in enumerate(checks):
            path = f"{field}[{index}]"
            if isinstance(check, CustomCheck):
                _validate_type(check, check_types() if known_types is None else known_types, path)
                _validate_options(check, path)
            else:
                _validate_built_in(check, path)


def _validate_built_in(check: Check, path: str) -> None:
    counted = LengthCheck | ContainsCheck | RegexCheck
    if isinstance(check, counted) and check.max is not None and (check.min or 0) > check.max:
        raise InvalidRequest(
            f"{path}: min is {check.min} but max is {check.max}, so no text can pass; "
            "lower min or raise max"
        )
    if not isinstance(check, RegexCheck | JsonCheck):
        return
    [sample] = fill_checks([check], dict.fromkeys(check_placeholders([check]), "x"))
    if isinstance(sample, RegexCheck):
        try:
            compile_pattern(sample.pattern, sample.case_sensitive)
        except BadPattern as error:
            raise InvalidRequest(
                f"{path}.pattern: {sample.pattern[:80]!r} is not a valid RE2 pattern ({error}); "
                "correct it (RE2 has no look-around and no back-references)"
            ) from None
    elif isinstance(sample, JsonCheck) and (fault := schema_fault(sample.json_schema or {})):
        raise InvalidRequest(f"{path}.schema: {fault}")


def _validate_type(check: CustomCheck, known_types: Collection[str], path: str) -> None:
    if check.type in known_types:
        return
    known = list(dict.fromkeys([*BUILT_IN_CHECKS, *known_types]))
    close = get_close_matches(check.type[:80].lower(), known, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    raise InvalidRequest(
        f"{path}.type: {check.type[:80]!r} is not a check type; {hint}"
        f"{'The' if hint else 'the'} types are {', '.join(known)}"
    )


def _validate_options(check: CustomCheck, path: str) -> None:
    try:
        load_plugin(check)
    except ValidationError as error:
        # An option that holds a placeholder can be judged only once it is filled.
        if not all("{{" in str(e["input"]) and e["type"] not in _NAMING for e in error.errors()):
            raise InvalidRequest(explain(error, path)) from None
    except Exception as error:
        raise InvalidRequest(
            f"{path}.type: the plugin for {check.type!r} does not load "
            f"({type(error).__name__}: {error}); repair or reinstall it"
        ) from None


_NAMING = ("missing", "extra_forbidden")
