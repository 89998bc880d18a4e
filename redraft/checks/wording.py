"""Everything the checks say to a writer: each rule, and each failure."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import assert_never

from redraft.checks.pattern_words import Shape, shape_of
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

# A small model takes a quoted mark for punctuation, and overlooks it.
_MARKS = {
    ",": "comma",
    ";": "semicolon",
    ":": "colon",
    "!": "exclamation mark",
    "?": "question mark",
    "—": "em dash",
}
_PAIRS = {
    '""': "double quotation marks",
    "()": "parentheses",
    "[]": "square brackets",
    "{}": "curly brackets",
    "<>": "angle brackets",
    "<<>>": "double angle brackets",
    "**": "asterisks",
    "****": "double asterisks",
}

# The rules


def describe(check: Check, *, plain: bool = False) -> str:
    """The rule, as one instruction for the writer's brief. `plain` is for people to read."""
    match check:
        case LengthCheck():
            amount = _range(check.min, check.max, _NOUNS[check.unit])
            if check.unit == "lines" and (check.min or 0) > 1 and not plain:
                # Asked only for lines, a small model writes sentences and never breaks the line.
                layout = f"Lay your response out like a poem of {amount}."
                return f"{layout} It need not rhyme or be poetic."
            return f"Your response must have {amount}{_HOW_COUNTED.get(check.unit, '')}."
        case ContainsCheck():
            terms = _named(check.terms, "and") + _exact_case(check.case_sensitive)
            if (check.min, check.max) == (1, None):
                return f"Include {terms} in your response."
            each = " each" if len(check.terms) > 1 else ""
            return f"Use {terms} {_range(check.min, check.max, 'time')}{each}."
        case ExcludesCheck():
            marks = [_plural(_MARKS[term]) for term in check.terms if term in _MARKS]
            terms = _named([term for term in check.terms if term not in _MARKS], "or")
            banned = filter(None, [marks and f"any {_listed(marks, 'or')}", terms])
            return f"Do not use {', or '.join(map(str, banned))} in your response."
        case EdgeCheck():
            verb = "Start" if check.type == "starts_with" else "Finish"
            return f"{verb} your response with this exact phrase: {check.text.strip()}"
        case CaseCheck():
            if check.value == "lower":
                return "write your entire response in lowercase letters, with no capitals at all."
            return "WRITE YOUR ENTIRE RESPONSE IN CAPITAL LETTERS, WITH NO LOWERCASE AT ALL."
        case RegexCheck():
            if in_words := _shape_rule(check):
                return in_words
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


def _shape_rule(check: RegexCheck) -> str | None:
    shape = shape_of(check.pattern)
    if shape is None or check.max is not None or not check.min:
        return None
    if shape.whole:
        return f"Wrap your entire response in {_between(shape)}"
    return f"Put at least {_count(check.min, 'phrase')} in {_between(shape)}"


def _between(shape: Shape) -> str:
    name = _PAIRS.get(shape.opening + shape.closing)
    if name and shape.whole:
        return name  # an example would itself pass the check, and a small model replies with it
    return f"{name or 'marks'}, like {shape.opening}this{shape.closing}"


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
    if high == 0 and term in _MARKS:
        return f"{_count(count, _MARKS[term])}; there must be none"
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
    shape = shape_of(check.pattern)
    if shape and count < check.min:
        if shape.whole:
            return f"the entire text must be wrapped in {_between(shape)}"
        return f"{_count(count, 'phrase')} in {_between(shape)}; the minimum is {check.min}"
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
    return f"{number} {noun if number == 1 else _plural(noun)}"


def _plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("sh") else "s")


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
    return _listed([_quote(term) for term in terms], conjunction)


def _named(terms: Sequence[str], conjunction: str) -> str:
    if not terms:
        return ""
    noun = "the word " if len(terms) == 1 else "the words "
    return (noun if all(map(str.isalpha, terms)) else "") + _quoted(terms, conjunction)


def _listed(items: Sequence[str], conjunction: str) -> str:
    *rest, last = items
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def _exact_case(case_sensitive: bool) -> str:
    return " (with exactly those capitals)" if case_sensitive else ""
