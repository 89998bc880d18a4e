"""A GBNF grammar that holds a reply to the checks' rules of form. The checks still decide.

Each part closes where a model would stop anyway. Allowed a line of anything, it never ends it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

MOST_PARTS = 40
"""A larger count is left to the loop."""
_SENTENCES_IN = {"paragraphs": 8, "bullets": 3}
_LINES_BEFORE_AN_ENDING = 24
_STOPS = ".!?"
_CLOSERS = "\"”')*"
_CASES: dict[str | None, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, None: str}
# Denied a mark, a model reaches for one that looks like it.
_LOOKALIKES = {",": "，、‚", "!": "！", "?": "？", ";": "；", ":": "：", '"': "“”"}


@dataclass
class Shape:
    counts: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    start: str = ""
    ending: str = ""
    wrapper: tuple[str, str] | None = None
    case: Literal["lower", "upper"] | None = None
    forbidden: set[str] = field(default_factory=set)
    json_schema: dict[str, Any] | None = None
    """If set it is the whole shape, and the server derives the grammar."""

    def count(self, unit: str, low: int | None, high: int | None) -> None:
        was_low, was_high = self.counts.get(unit, (0, None))
        highs = [each for each in (high, was_high) if each is not None]
        self.counts[unit] = max(low or 0, was_low), min(highs, default=None)

    def layout(self) -> tuple[str, int, int | None] | None:
        """The one count that is shaped. Two at once, or one with a set phrase, would clash."""
        if len(self.counts) != 1 or self.json_schema:
            return None
        [(unit, (low, high))] = self.counts.items()
        optional = unit == "bullets" and not low  # "at most 3 bullets" asks for no list
        if optional or not max(low, 1) <= (MOST_PARTS if high is None else high) <= MOST_PARTS:
            return None
        return None if self.start or self.ending else (unit, max(low, 1), high)

    def grammar(self) -> str | None:
        """None if there is nothing to shape."""
        banned = {c for m in self.forbidden - {" ", "\n"} for c in m + _LOOKALIKES.get(m, "")}
        layout, cased = self.layout(), _CASES[self.case]
        edges = self.start or self.ending or self.wrapper
        if self.json_schema or not (layout or edges or banned or self.case):
            return None
        opening, closing = self.wrapper or ("", "")
        if len(closing) == 1:
            banned.add(closing)
        stops, closers = ("".join(m for m in s if m not in banned) for s in (_STOPS, _CLOSERS))
        if not stops:
            return None
        body = _laid_out(*layout, banned) if layout else "any+"
        if self.ending:  # kept from stopping without it, a model may go on for ever
            body = f'(row "\\n" "\\n"?){{0,{_LINES_BEFORE_AN_ENDING}}} (row " ")?'
        start, ending = _literal(cased(self.start)), _literal(cased(self.ending))
        root = [_literal(opening), start, body, ending, _literal(closing)]
        out = "".join(sorted(banned)) + _other_case(self.case)
        titles = " | ".join(_literal(cased(f"{t}. ")) for t in ("Dr", "Mr", "Mrs", "Ms", "St"))
        after_dot = _none_of(out + _STOPS + _CLOSERS + " \t\n\r")
        has_dot = "." in stops
        rules = {
            "root": " ".join(filter(None, root)),
            "any": _none_of(out),
            "first": _none_of(out + _STOPS + " \t\n\r#-*"),
            "char": _none_of(out + _STOPS + "\n\r") + f' | "." {after_dot} | {titles}' * has_dot,
            "stop": f"[{_escaped(stops)}]" + f" [{_escaped(closers)}]?" * bool(closers),
            "sentence": "first char+ stop",
            "line": '([0-9] [0-9]? ". ")? ' * has_dot + "first char* stop?",
            "row": _none_of(out + "\n\r") + "+",
        }
        return "\n".join(f"{name} ::= {rule}" for name, rule in rules.items())


def _laid_out(unit: str, low: int, high: int | None, banned: set[str]) -> str:
    if unit == "lines":
        part, between = "line", '"\\n"'
    elif unit == "sentences":
        part, between = "sentence", '(" " | "\\n" "\\n"?)'
    else:
        # The last sentence needs no stop: a greeting or an item has none.
        part = f'(sentence " "){{0,{_SENTENCES_IN[unit] - 1}}} first char* stop?'
        between = '"\\n\\n"'
        if unit == "bullets":
            part, between = f'"{"-" if "*" in banned else "*"} " {part}', '"\\n"'
    return f"{part} ({between} {part}){{{low - 1},{'' if high is None else high - 1}}}"


@cache
def _other_case(case: str | None) -> str:
    """The Latin, Greek and Cyrillic letters that the case rules out."""
    return "".join(letter for letter in map(chr, range(0x460)) if _CASES[case](letter) != letter)


def _literal(text: str) -> str:
    return f'"{_escaped(text)}"' if text else ""


def _none_of(characters: str) -> str:
    """As ranges, since each token is tested against every entry."""
    codes = set(map(ord, characters + "\0"))
    firsts = sorted(chr(code) for code in codes if code - 1 not in codes)
    lasts = sorted(chr(code) for code in codes if code + 1 not in codes)
    ranges = zip(firsts, lasts, strict=True)
    spelt = (_escaped(a) if a == b else f"{_escaped(a)}-{_escaped(b)}" for a, b in ranges)
    return f"[^{''.join(spelt)}]"


def _escaped(text: str) -> str:
    """All but letters and digits by number, so that a user's text is never syntax."""
    return "".join(c if c.isascii() and c.isalnum() else f"\\U{ord(c):08X}" for c in text)
