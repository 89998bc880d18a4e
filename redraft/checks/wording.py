"""Everything the checks say to a writer: each rule, and each failure."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import assert_never

from redraft.checks.plugins import load_plugin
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
    Unit,
)

_NOUNS: dict[Unit, str] = {
    "characters": "character",
    "tweet": "character",
    "words": "word",
    "sentences": "sentence",
    "lines": "line",
    "paragraphs": "paragraph",
    "bullets": "bullet point",
}
_HOW_COUNTED: dict[Unit, str] = {
    "tweet": " (an emoji counts as 2, a link as 23)",
    "paragraphs": ", with a blank line between paragraphs",
    "bullets": ', each on its own line starting with "* "',
}

# The rules


def describe(check: Check) -> str:
    """The rule, as one instruction for the writer's brief."""
    match check:
        case LengthCheck():
            amount = _range(check.min, check.max, _NOUNS[check.unit])
            return f"Write {amount}{_HOW_COUNTED.get(check.unit, '')}."
        case ContainsCheck():
            terms = _quoted(check.terms, "and") + _exact_case(check.case_sensitive)
            if (check.min, check.max) == (1, None):
                return f"Include {terms}."
            each = " each" if len(check.terms) > 1 else ""
            return f"Use {terms} {_range(check.min, check.max, 'time')}{each}."
        case ExcludesCheck():
            return f"Do not use {_quoted(check.terms, 'or')}."
        case EdgeCheck():
            verb = "Start" if check.type == "starts_with" else "End"
            return f'{verb} with exactly "{check.text.strip()}"'
        case CaseCheck():
            if check.value == "lower":
                return "Use only lowercase letters, with no capitals at all."
            return "Use only CAPITAL letters, with no lowercase at all."
        case RegexCheck():
            if (check.min, check.max) == (1, None):
                return f"Match the regular expression `{check.pattern}`."
            if check.max == 0:
                return f"Write nothing that matches the regular expression `{check.pattern}`."
            times = _range(check.min, check.max, "time")
            return f"Match the regular expression `{check.pattern}` {times}."
        case JsonCheck():
            if not check.json_schema:
                return "Reply with valid JSON and nothing else."
            schema = json.dumps(check.json_schema, ensure_ascii=False)
            return f"Reply with nothing but valid JSON that fits this JSON Schema: {schema}"
        case ReadabilityCheck():
            return (
                f"Use short sentences and short words, for a reading grade of {check.max_grade:g} "
                "or lower (Flesch-Kincaid)."
            )
        case CoverageCheck():
            return (
                f"For each subquery, find at least {_count(check.min_facts, 'fact')} from at least "
                f"{_count(check.min_sources, 'different source')}, at least {check.min_specific} "
                "of them with a number, date, version or name."
            )
        case CitationsCheck():
            return (
                "Cite the numbered sources by their numbers, like [1]. "
                "Use no other number, source or URL."
            )
        case CustomCheck():
            with suppress(Exception):  # running the check reports a broken plugin
                if plugin := load_plugin(check):
                    return str(plugin.describe())
            options = json.dumps(check.model_extra, ensure_ascii=False, default=str)
            return f'Pass the "{check.type}" check{f" {options}" if check.model_extra else ""}.'
    assert_never(check)


# The failures

NOT_FINDINGS = "the text is not findings; coverage needs a writer with `output: findings`"


def wrong_length(check: LengthCheck, count: int) -> str:
    found = _count(count, _NOUNS[check.unit]) + (" by X's count" if check.unit == "tweet" else "")
    if check.min == check.max:
        return f"{found}; there must be exactly {check.min}"
    if check.max is not None and count > check.max:
        return f"{found}; the limit is {check.max}"
    return f"{found}; the minimum is {check.min}"


def wrong_count(term: str, count: int, low: int, high: int | None) -> str:
    if high == 0:
        return f"{_quote(term)} appears {_count(count, 'time')}; it must not appear"
    if count == 0 and low == 1:
        return f"{_quote(term)} is missing; include it"
    needed = _range(low, high, "time")
    return f"{_quote(term)} appears {_count(count, 'time')}; it must appear {needed}"


def wrong_edge(check: EdgeCheck, text: str) -> str:
    wanted, shown = check.text.strip(), min(len(check.text) + 10, 80)
    if check.type == "starts_with":
        return f'it starts with {_quote(text[:shown])}; it must start with exactly "{wanted}"'
    return f'it ends with {_quote(text[-shown:])}; it must end with exactly "{wanted}"'


def wrong_case(check: CaseCheck, words: Sequence[str]) -> str:
    examples = _quoted([word[:40] for word in list(dict.fromkeys(words))[:5]], "and")
    found, wanted = ("capital", "lowercase") if check.value == "lower" else ("lowercase", "capital")
    return (
        f"{found} letters in {_count(len(words), 'word')}, such as {examples}; "
        f"use only {wanted} letters"
    )


def wrong_matches(check: RegexCheck, count: int, last: str, or_more: bool) -> str:
    found = f"the regular expression `{check.pattern}` matches "
    found += ("at least " if or_more else "") + _count(count, "time")
    if count > check.min:
        found += f", as in {_quote(last[:80])}"
    if check.max == 0:
        return f"{found}; it must not match"
    return f"{found}; it must match {_range(check.min, check.max, 'time')}"


def not_json(cause: str) -> str:
    return f"not valid JSON ({cause}); reply with JSON and nothing else"


def breaks_schema(errors: Sequence[str]) -> str:
    return f"the JSON does not fit the schema: {several(errors)}"


def too_hard(check: ReadabilityCheck, grade: float, per_sentence: float, words: list[str]) -> str:
    examples = [word[:40] for word in words]
    simpler = f" and replace long words such as {_quoted(examples, 'and')}" if words else ""
    return (
        f"reading grade {grade:g}; the limit is {check.max_grade:g}. Shorten the sentences "
        f"(now {per_sentence:.0f} words on average){simpler}"
    )


def coverage_gap(
    check: CoverageCheck, subquery: str, facts: int, sources: int, specific: int
) -> str:
    gaps = []
    if facts < check.min_facts:
        gaps.append(f"{_count(facts, 'fact')} (needs {check.min_facts})")
    if sources < check.min_sources:
        gaps.append(f"{_count(sources, 'different site')} or files (needs {check.min_sources})")
    if specific < check.min_specific:
        found = _count(specific, "fact")
        gaps.append(f"{found} with a number, date, version or name (needs {check.min_specific})")
    return f"{_quote(subquery)} has {', '.join(gaps)}".replace("site or files", "site or file")


def invented_url(url: str) -> str:
    return f"{url[:200]} is not one of the sources; remove it"


def no_such_source(number: int, sources: int) -> str:
    if not sources:
        return f"[{number}] refers to nothing, as there are no sources; remove it"
    return f"[{number}] is not a source; cite only {_numbers(sources)}"


def renumbered(number: int, source: str) -> str:
    return f"[{number}] is listed as something else; it must be {source}"


def nothing_cited(sources: int) -> str:
    return f"no source is cited; put its number ({_numbers(sources)}) after each claim"


def could_not_run(check_type: str, cause: str) -> str:
    return f"the {check_type} check could not be run: {cause}"


def several(faults: Sequence[str], shown: int = 10) -> str:
    more = [f"And {len(faults) - shown} more"] if len(faults) > shown else []
    return ". ".join([*faults[:shown], *more])


# Parts of speech


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _range(low: int | None, high: int | None, noun: str) -> str:
    if high is None:
        return f"at least {_count(low or 0, noun)}"
    if low == high:
        return f"exactly {_count(high, noun)}"
    return f"{low} to {_count(high, noun)}" if low else f"at most {_count(high, noun)}"


def _numbers(sources: int) -> str:
    return "[1]" if sources == 1 else f"[1] to [{sources}]"


def _quote(text: str) -> str:
    return '"' + text.replace("\n", "\\n") + '"'


def _quoted(terms: Sequence[str], conjunction: str) -> str:
    *rest, last = map(_quote, terms)
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def _exact_case(case_sensitive: bool) -> str:
    return " (with exactly those capitals)" if case_sensitive else ""
