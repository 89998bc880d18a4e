"""Numbers that a text spells out."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl")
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

    words = list(_TOKEN.finditer(text))
    tokens = [_Token(word[0]) for word in words]
    vocabulary = ", ".join({token.lower() for token in tokens})
    for language in languages:
        if alpha2digit(vocabulary, language, 0) != vocabulary:  # far quicker than reading it all
            for found in find_numbers(tokens, language, 0):
                span = words[found.start].start(), words[found.end - 1].end()
                yield Spelled(*span, Decimal(f"{found.value:.15g}"), found.is_ordinal, language)
