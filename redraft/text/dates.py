"""Times of day, and dates: in digits, or with a month's name in any language that is read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from redraft.text.characters import GAP, blank
from redraft.text.locales import locale

Day = tuple[int | None, int, int | None]
"""Year, month and day. None for a part that is not stated."""

_DAY = r"[12]\d|3[01]|0?[1-9]"
_ORDINAL = r"(?:st|nd|rd|th|er|º|\.)?"
_NAME = r"[^\W\d_]{3,15}"
_YEAR = r"[12]\d{3}(?!\d)"
_NUMERIC = re.compile(
    r"(?<!\d)(?<!\d\.)(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d\.\d\d\.\d\d)(?!\d|\.\d)"
)
_WORDED = [
    re.compile(rf"(?<![\w.,:]){each}" if "name" in each else rf"(?<!\d){each}")
    for each in (
        rf"(?P<day>{_DAY}){_ORDINAL}(?: of | de |[ -])(?P<name>{_NAME})\b"
        rf"(?:\.?,?(?: de | of |[ -])(?P<year>{_YEAR}))?",
        rf"(?P<name>{_NAME})\.? (?:the )?(?P<day>{_DAY})(?:st|nd|rd|th)?\b(?![.,:]\d)"
        rf"(?:,? (?P<year>{_YEAR}))?",
        rf"(?P<name>{_NAME})\.?,? (?:de |of )?(?P<year>{_YEAR})",
        rf"(?:(?P<year>{_YEAR})[年년] ?)?(?P<month>1[0-2]|0?[1-9])[月월]"
        rf"(?: ?(?P<day>{_DAY})[日일号])?",
    )
]
_HALF_DAY = rf"{GAP}?[ap](?:m\b|\.m\b)"
_TIME = re.compile(
    r"(?<![\d.,:])(?P<hour>[01]?\d|2[0-4])"
    rf"(?:(?::|h(?=\d\d\b)|\.(?=\d\d(?:{_HALF_DAY}| Uhr)))(?P<minute>[0-5]\d|0)"
    rf"(?::(?P<second>\d\d))?(?!\d)|(?={_HALF_DAY}| Uhr| o.clock))(?P<half>{_HALF_DAY})?",
    re.IGNORECASE,
)


class Date(NamedTuple):
    start: int
    end: int
    readings: frozenset[Day]
    """3/5/2024 has two."""


class Time(NamedTuple):
    start: int
    end: int
    hour: int
    minute: int
    second: int
    hours: frozenset[int]
    """On the 24-hour clock. A bare "2:30" may be in the afternoon."""


def times(text: str) -> Iterator[Time]:
    for time in _TIME.finditer(text):
        hour, minute, second = (int(time[part] or 0) for part in ("hour", "minute", "second"))
        if time["half"]:
            hours = {hour % 12 + 12 * ("p" in time["half"].lower())}
        else:
            hours = {hour % 24} if time["hour"][0] == "0" or hour > 12 else {hour, (hour + 12) % 24}
        yield Time(*time.span(), hour, minute, second, frozenset(hours))


def dates(text: str, languages: tuple[str, ...]) -> list[Date]:
    """In the text's order."""
    found = [Date(*each.span(), frozenset(_numeric(each[0]))) for each in _NUMERIC.finditer(text)]
    for pattern in _WORDED:
        for each in pattern.finditer(blank(text, ((d.start, d.end) for d in sorted(found)))):
            parts = each.groupdict()
            year, day = (int(part) if (part := parts.get(n)) else None for n in ("year", "day"))
            name, whole = parts.get("name"), bool(year and day)
            months = months_named(name, languages, whole) if name else {int(each["month"])}
            if months:
                found.append(Date(*each.span(), frozenset((year, m, day) for m in months)))
    return sorted(each for each in found if each.readings)


def months_named(word: str, languages: tuple[str, ...], surely: bool = False) -> set[int]:
    """Unless it `surely` is a month, not a word that may be another: "may", "set", "out"."""
    months = _months(languages, surely).get(word.casefold(), set())
    return months if surely or word not in ("may", "march", "mar", "august") else set()


@cache
def _months(languages: tuple[str, ...], abbreviated: bool) -> dict[str, set[int]]:
    found = defaultdict(set, sept={9})
    for code in languages:
        for names in locale(code).months.values():
            for width in ("wide", "abbreviated") if abbreviated or code == "en" else ("wide",):
                for month, name in names[width].items():
                    found[name.casefold().rstrip(".")].add(month)
    return dict(found)


def _numeric(date: str) -> Iterator[Day]:
    first, second, third = map(int, re.split(r"\D", date))
    if date[:4].isdigit():
        orders = [(first, second, third)]
    else:
        years = [third] if third > 99 else [1900 + third, 2000 + third]
        orders = [(year, second, first) for year in years]
        # Only those who put the day first write a date with dots.
        orders += [] if "." in date else [(year, first, second) for year in years]
    return (each for each in orders if 1 <= each[1] <= 12 and 1 <= each[2] <= 31)
