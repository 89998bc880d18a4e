"""The numbers and months that an English text spells out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

SCALES = {"thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_OTHERS = {
    "1": "single once", "2": "pair twice double dual", "3": "triple", "0.5": "half",
    "0.25": "quarter", "12": "dozen noon midnight",
}  # fmt: skip
_OTHER_WORDS = {word: value for value, words in _OTHERS.items() for word in words.split()}
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
MONTHS = {name[:end]: n for n, name in enumerate(MONTH_NAMES, 1) for end in (3, None)} | {"sept": 9}
_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"[^\W\d_]+|\d+|[^\w -]")


class Spelled(NamedTuple):
    start: int
    end: int
    digits: str
    is_ordinal: bool


class _Token(str):
    """As text2num wants it."""

    text = str.lower

    def nt_separated(self, previous: object = None) -> bool:
        return False

    not_a_number_part = nt_separated


def spelled(text: str, language: str = "en") -> Iterator[Spelled]:
    """So "two hundred and five" is 205, and "two three" is 2 and 3."""
    from text_to_num import find_numbers

    words = list(_TOKEN.finditer(text))
    for found in find_numbers([_Token(word[0]) for word in words], language, 0):
        span = words[found.start].start(), words[found.end - 1].end()
        yield Spelled(*span, f"{found.value:.15g}", found.is_ordinal)


def spelled_months(text: str) -> set[int]:
    return {MONTHS[word] for word in _WORD.findall(text.lower()) if word in MONTHS}


def spelled_numbers(text: str) -> Iterator[str]:
    yield from (each.digits for each in spelled(text))
    yield from (_OTHER_WORDS[word] for word in _WORD.findall(text.lower()) if word in _OTHER_WORDS)
