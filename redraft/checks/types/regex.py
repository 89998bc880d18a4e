"""The `regex` check. A pattern that means "any text between two marks" is said in words."""

import re
from itertools import islice
from typing import NamedTuple

from redraft.checks.base import CheckType, Unmet, crossed_bounds, outside
from redraft.checks.cpu_budget import spend
from redraft.checks.patterns import compile_pattern, fault_in_pattern
from redraft.checks.shaping import Shape
from redraft.checks.wording import between, counted, quote
from redraft.schemas.checks import RegexCheck
from redraft.text.characters import normalise

_EXCESS_COUNTED = 1_000
_MARK = r"""(?:\\[^\w\s]|[<>"'`~!@#%&=:;,/_“”«»-]){1,8}"""
_ANY_TEXT = r"(?:\.|\[\^(?:\\n|\\?[^\w\s]){1,4}\])[*+]\??"
_BETWEEN_MARKS = re.compile(rf"(?:\(\?s\))?(\^?)({_MARK}){_ANY_TEXT}({_MARK})(\$?)")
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


class _Marks(NamedTuple):
    opening: str
    closing: str
    whole: bool
    """They enclose the whole text."""

    def __str__(self) -> str:
        name = _PAIRS.get(self.opening + self.closing)
        if name and self.whole:
            return name  # an example would itself pass the check, and a small model replies with it
        return f"{name or 'marks'}, like {self.opening}this{self.closing}"


class Regex(RegexCheck, CheckType):
    templated = ("pattern",)

    def describe(self) -> str:
        marks = _marks_of(self.pattern)
        if marks and self.min and self.max is None:
            if marks.whole:
                return f"Wrap your entire response in {marks}"
            return f"Put at least {counted(self.min, 'phrase')} in {marks}"
        if self.max == 0:
            return f"Write nothing that matches the regular expression `{self.pattern}`."
        once = (self.min, self.max) == (1, None)
        times = "" if once else f" {between(self.min, self.max, 'time')}"
        return f"Match the regular expression `{self.pattern}`{times}."

    def fault_in_options(self) -> str | None:
        fault = fault_in_pattern(self.pattern, self.case_sensitive)
        return f".pattern: {fault}" if fault else crossed_bounds(self.min, self.max)

    def shape_reply(self, shape: Shape) -> None:
        marks = _marks_of(self.pattern)
        if marks and marks.whole and self.min:
            shape.wrapper = marks.opening, marks.closing

    def run(self, text: str) -> Unmet | None:
        enough = min(self.min if self.max is None else self.max + _EXCESS_COUNTED, 10**9)
        pattern, spans = compile_pattern(normalise(self.pattern), self.case_sensitive), []
        for match in islice(pattern.finditer(text), enough):
            spend()
            spans.append(match.span())
        if not (gap := outside(count := len(spans), self.min, self.max)):
            return None
        found = f"the regular expression `{self.pattern}` matches "
        found += "at least " * (count == enough) + counted(count, "time")
        wanted = "not match" if self.max == 0 else f"match {between(self.min, self.max, 'time')}"
        if count > self.min:
            last = quote(text[slice(*spans[-1])][:80])
            return Unmet(f"{found}, as in {last}; it must {wanted}", gap, spans)
        if not (marks := _marks_of(self.pattern)):
            return Unmet(f"{found}; it must {wanted}", gap)
        if marks.whole:
            return Unmet(f"the entire text must be wrapped in {marks}", gap)
        return Unmet(f"{counted(count, 'phrase')} in {marks}; the minimum is {self.min}", gap)


def _marks_of(pattern: str) -> _Marks | None:
    """None where words would leave something out; the writer is then given the pattern itself."""
    found = _BETWEEN_MARKS.fullmatch(pattern)
    if found is None or bool(found[1]) != bool(found[4]):
        return None
    whole = bool(found[1])
    if whole and not (pattern.startswith("(?s)") and "[^" not in pattern):
        return None  # it also rules out line breaks, or some other character
    opening, closing = (re.sub(r"\\(.)", r"\1", mark) for mark in (found[2], found[3]))
    return _Marks(opening, closing, whole)
