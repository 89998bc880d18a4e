"""The regular expressions that can be said in plain words: any text between two marks."""

import re
from typing import NamedTuple

_MARK = r"""(?:\\[^\w\s]|[<>"'`~!@#%&=:;,/_“”«»-]){1,8}"""
_ANY_TEXT = r"(?:\.|\[\^(?:\\n|\\?[^\w\s]){1,4}\])[*+]\??"
_BETWEEN_MARKS = re.compile(rf"(?:\(\?s\))?(\^?)({_MARK}){_ANY_TEXT}({_MARK})(\$?)")


class Shape(NamedTuple):
    opening: str
    closing: str
    whole: bool
    """The marks enclose the whole text."""


def shape_of(pattern: str) -> Shape | None:
    """None where words would leave something out; the writer is then given the pattern itself."""
    found = _BETWEEN_MARKS.fullmatch(pattern)
    if found is None or bool(found[1]) != bool(found[4]):
        return None
    whole = bool(found[1])
    if whole and not (pattern.startswith("(?s)") and "[^" not in pattern):
        return None  # it also rules out line breaks, or some other character
    opening, closing = (re.sub(r"\\(.)", r"\1", mark) for mark in (found[2], found[3]))
    return Shape(opening, closing, whole)
