"""Numbers that a text spells out."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl")
_WORD = re.compile(r"[^\W\d_]+")
_TOKEN = re.compile(r"[^\W\d_]+|\d+|[^\w -]")


class Spelled(NamedTuple):
    start: int
    end: int
    value: Decimal
    is_ordinal: bool
    language: str


class _Token(str):
    """As text2num wants it."""

    text = str.lower

    def nt_separated(self, previous: object = None) -> bool:
        return False

    not_a_number_part = nt_separated


def spelled(text: str, languages: tuple[str, ...] = LANGUAGES) -> Iterator[Spelled]:
    """So "two hundred and five" is 205, and "two three" is 2 and 3. One language after another."""
    from text_to_num import alpha2digit, find_numbers

    vocabulary = list(set(_WORD.findall(text.lower())))
    if not vocabulary:
        return
    words = [(word[0].lower(), word.span()) for word in _TOKEN.finditer(text)]
    for language in languages:
        in_digits = alpha2digit(", ".join(vocabulary), language, 0).split(", ")
        numbers = {word for word, read in zip(vocabulary, in_digits, strict=True) if word != read}
        # Only these and the two after each, which join or part them: reading every word is slow.
        places = [at for at, (word, _) in enumerate(words) if word in numbers] if numbers else []
        near = sorted({each for at in places for each in range(at, min(at + 3, len(words)))})
        for found in find_numbers([_Token(words[at][0]) for at in near], language, 0):
            span = words[near[found.start]][1][0], words[near[found.end - 1]][1][1]
            yield Spelled(*span, Decimal(f"{found.value:.15g}"), found.is_ordinal, language)
