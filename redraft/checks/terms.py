"""Finding a term in a text."""

import re
import unicodedata

from redraft.checks.cpu_budget import spend
from redraft.checks.measures import HAN_AND_KANA, normalise

_APOSTROPHE = re.compile(r"[’ʼ]")
_FIXED_SPACE = re.compile(r"[\u00a0\u202f\u2009]")
# Scripts that put no space between words (or, in Korean, before a particle).
_NO_BOUNDARIES = re.compile(f"[{HAN_AND_KANA}\u30fc\u0e00-\u0eff\u1780-\u17ff\uac00-\ud7a3]")


def comparable(text: str, case_sensitive: bool, plain: bool = True) -> str:
    """With `plain`, a curly apostrophe and a no-break space are their keyboard twins."""
    text = normalise(text)
    if plain and not text.isascii():
        text = _FIXED_SPACE.sub(" ", _APOSTROPHE.sub("'", text))
    return text if case_sensitive else text.casefold()


def count_terms(
    terms: list[str], text: str, case_sensitive: bool, whole_words: bool
) -> dict[str, int]:
    texts = {plain: comparable(text, case_sensitive, plain) for plain in (True, False)}
    counts = {}
    for term in terms:
        plain = any(map(str.isalnum, term))  # so that a check can ban such a character itself
        wanted = comparable(term, case_sensitive, plain)
        counts[term] = _occurrences(wanted, texts[plain], whole_words)
    return counts


def _occurrences(term: str, text: str, whole_words: bool) -> int:
    """Both are `comparable` already. Occurrences do not overlap."""
    spend()
    bind_start = whole_words and _in_word(term[0])
    bind_end = whole_words and _in_word(term[-1])
    if not (bind_start or bind_end):
        return text.count(term)
    count, start = 0, text.find(term)
    while start >= 0:
        spend()
        end = start + len(term)
        inside = (bind_start and start > 0 and _in_word(text[start - 1])) or (
            bind_end and end < len(text) and _in_word(text[end])
        )
        count += not inside
        start = text.find(term, start + 1 if inside else end)
    return count


def _in_word(character: str) -> bool:
    if character.isascii():
        return character.isalnum()
    if character == "\ufe0f" or _NO_BOUNDARIES.match(character):  # the first ends an emoji
        return False
    return character.isalnum() or unicodedata.category(character) in ("Mn", "Mc")
