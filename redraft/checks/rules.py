"""Applying checks to a text."""

import json
from collections.abc import Sequence
from typing import NoReturn, assert_never

from redraft.checks import wording
from redraft.checks.citations import check_citations
from redraft.checks.coverage import check_coverage
from redraft.checks.cpu_budget import TooCostly, bounded, spend
from redraft.checks.fences import tidy
from redraft.checks.json_schema import schema_errors
from redraft.checks.measures import measure, normalise
from redraft.checks.patterns import BadPattern, count_matches
from redraft.checks.plugins import Unmet, load_plugin
from redraft.checks.readability import grade
from redraft.checks.terms import comparable, count_terms
from redraft.schemas.checks import (
    CaseCheck,
    Check,
    CitationsCheck,
    ContainsCheck,
    CoverageCheck,
    CustomCheck,
    EdgeCheck,
    ExcludesCheck,
    JsonCheck,
    LengthCheck,
    ReadabilityCheck,
    RegexCheck,
)
from redraft.schemas.findings import Findings
from redraft.schemas.result import Review

_EXCESS_COUNTED = 1_000


def run_checks(
    checks: Sequence[Check], text: str, findings: Findings | None = None
) -> list[Review]:
    """One review per check, in order. A check that cannot be applied fails; nothing raises."""
    text = normalise(tidy(checks, text))
    reviews = []
    with bounded():
        for check in checks:
            try:
                spend()
                unmet = _apply(check, text, findings)
            except TooCostly:
                unmet = Unmet(wording.could_not_run(check.type, "it takes too long on this text"))
            except BadPattern as error:
                unmet = Unmet(wording.could_not_run(check.type, str(error)))
            if unmet is None:
                reviews.append(Review(source=check.type, passed=True))
            else:
                # Feedback quotes the text, which may hold half a surrogate pair.
                said = unmet.feedback.encode(errors="replace").decode()
                reviews.append(
                    Review(source=check.type, passed=False, feedback=said, gap=unmet.gap)
                )
    return reviews


def _apply(check: Check, text: str, findings: Findings | None) -> Unmet | None:
    match check:
        case LengthCheck():
            count = measure(check.unit, text)
            gap = _outside(count, check.min, check.max)
            return Unmet(wording.wrong_length(check, count), gap) if gap else None
        case ContainsCheck() | ExcludesCheck():
            return _terms(check, text)
        case EdgeCheck():
            return _edge(check, text)
        case CaseCheck():
            return _case(check, text)
        case RegexCheck():
            return _regex(check, text)
        case JsonCheck():
            return _json(check, text)
        case ReadabilityCheck():
            level, per_sentence, long_words = grade(text)
            if level <= check.max_grade:
                return None
            feedback = wording.too_hard(check, level, per_sentence, long_words)
            return Unmet(feedback, round(level - check.max_grade, 2))
        case CoverageCheck():
            return check_coverage(check, text)
        case CitationsCheck():
            return check_citations(text, findings.sources if findings else [])
        case CustomCheck():
            return _custom(check, text)
    assert_never(check)


def _outside(count: int, low: int | None, high: int | None) -> int:
    # The bound keeps an absurd `min` within what a float can hold.
    return min(max((low or 0) - count, 0 if high is None else count - high, 0), 10**15)


def _terms(check: ContainsCheck | ExcludesCheck, text: str) -> Unmet | None:
    low, high = (check.min, check.max) if isinstance(check, ContainsCheck) else (0, 0)
    counts = count_terms(check.terms, text, check.case_sensitive, check.whole_words)
    faults, total = [], 0
    for term, count in counts.items():
        if gap := _outside(count, low, high):
            faults.append(wording.wrong_count(term, count, low, high))
            total += gap
    return Unmet(wording.several(faults), total) if faults else None


def _edge(check: EdgeCheck, text: str) -> Unmet | None:
    wanted = comparable(check.text.strip(), check.case_sensitive)
    whole = comparable(text, check.case_sensitive)
    if whole.startswith(wanted) if check.type == "starts_with" else whole.endswith(wanted):
        return None
    return Unmet(wording.wrong_edge(check, text))


def _case(check: CaseCheck, text: str) -> Unmet | None:
    convert = str.lower if check.value == "lower" else str.upper
    wrong = [word for word in text.split() if convert(word) != word]
    return Unmet(wording.wrong_case(check, wrong), len(wrong)) if wrong else None


def _regex(check: RegexCheck, text: str) -> Unmet | None:
    enough = check.min if check.max is None else check.max + _EXCESS_COUNTED
    count, last = count_matches(normalise(check.pattern), text, check.case_sensitive, enough)
    gap = _outside(count, check.min, check.max)
    return Unmet(wording.wrong_matches(check, count, last, count >= enough), gap) if gap else None


def _json(check: JsonCheck, text: str) -> Unmet | None:
    def refuse(constant: str) -> NoReturn:
        raise json.JSONDecodeError(f"{constant} is not allowed", text, text.find(constant))

    # Text that does not parse is further from passing than any that merely breaks the schema.
    try:
        value = json.loads(text, parse_constant=refuse)
    except json.JSONDecodeError as error:
        where = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        return Unmet(wording.not_json(where), 100)
    except (RecursionError, ValueError):
        return Unmet(wording.not_json("it is nested too deeply, or a number is too long"), 100)
    errors = schema_errors(check.json_schema, value) if check.json_schema else []
    return Unmet(wording.breaks_schema(errors), len(errors)) if errors else None


def _custom(check: CustomCheck, text: str) -> Unmet | None:
    try:
        plugin = load_plugin(check)
        if plugin is None:
            return Unmet(wording.could_not_run(check.type, "its plugin is not installed here"))
        unmet = plugin.run(text)
        if unmet is None:
            return None
        if not isinstance(unmet, Unmet):
            raise TypeError(f"run() must return Unmet or None, not {type(unmet).__name__}")
        return Unmet(str(unmet.feedback), min(1e15, max(0.0, float(unmet.gap))))
    except (Exception, SystemExit) as error:
        return Unmet(wording.could_not_run(check.type, f"{type(error).__name__}: {error}"[:200]))
