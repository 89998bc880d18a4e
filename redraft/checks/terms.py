"""Finding a term in a text."""

import re
import unicodedata

from redraft.checks.effort import spend
from redraft.checks.measures import HAN_AND_KANA, normalise

# Only inside words and phrases, so that a check can still ban the character itself.
_APOSTROPHE = re.compile(r"(?<=\w)[’ʼ](?=\w)")
_FIXED_SPACE = re.compile(r"(?<=\S)[\u00a0\u202f\u2009](?=\S)")
# Scripts that put no space between words (or, in Korean, before a particle).
_NO_BOUNDARIES = re.compile(f"[{HAN_AND_KANA}\u30fc\u0e00-\u0eff\u1780-\u17ff\uac00-\ud7a3]")


def comparable(text: str, case_sensitive: bool) -> str:
    text = _FIXED_SPACE.sub(" ", _APOSTROPHE.sub("'", normalise(text)))
    return text if case_sensitive else text.casefold()


def occurrences(term: str, text: str, whole_words: bool) -> int:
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
