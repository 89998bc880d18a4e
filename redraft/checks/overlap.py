"""How much of one text stands word for word in another."""

import re
from collections.abc import Sequence

from redraft.checks.measures import HAN_AND_KANA

_WORD = re.compile(rf"[{HAN_AND_KANA}]|[^\W_{HAN_AND_KANA}]+")


def plain_words(text: str) -> list[str]:
    """Without case or punctuation."""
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
