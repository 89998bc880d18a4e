"""A text's words, and how many of them stand word for word in another."""

import re
from collections.abc import Sequence

from redraft.text.characters import HAN_AND_KANA

_BETWEEN_WORDS = re.compile(r"[\s—…]+|-{2,}|\.{3,}")
_UNSPACED = re.compile(f"([{HAN_AND_KANA}])")
_WORD = re.compile(rf"[{HAN_AND_KANA}]|[^\W_{HAN_AND_KANA}]+")
_ASCII_WORDS = {n: chr(n).lower() if chr(n).isalnum() else " " for n in range(128)}


def words(text: str) -> list[str]:
    """As a word processor counts: "don't", "well-known" and "3.5" are one each, a dash none."""
    pieces = _BETWEEN_WORDS.split(_UNSPACED.sub(r" \1 ", text))
    return [piece for piece in pieces if _WORD.search(piece)]


def plain_words(text: str) -> list[str]:
    """Without case or punctuation."""
    if text.isascii():  # three times as fast, and `clean` reads every draft
        return text.translate(_ASCII_WORDS).split()
    return _WORD.findall(text.casefold())


def runs_of(words: Sequence[str], length: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[at:] for at in range(length)), strict=False))


def covered(words: Sequence[str], other: Sequence[str], run: int) -> float:
    """The share of `words` that lie in a run of that length which `other` has too."""
    known = set(runs_of(other, run))
    count = end = 0
    for start, each in enumerate(runs_of(words, run)):
        if each in known:
            count, end = count + start + run - max(start, end), start + run
    return count / len(words) if words else 0
