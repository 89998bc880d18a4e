"""Finding the parts of a source that bear on a claim, by the words that they share."""

from __future__ import annotations

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from redraft.checks.measures import lines, sentences
from redraft.verifier.words import content_words

Size = Callable[[str], int]

_PASSAGE_TOKENS = 100
_CANDIDATES = 60
# More characters than this are split without being measured, which keeps splitting linear.
_MEASURABLE = 4000
_BREAKS = (re.compile(r"[.!?;:]\s"), re.compile(r",\s"), re.compile(r"\s"))


def split_to_fit(text: str, limit: int, size: Size) -> Iterator[str]:
    """All of the text, in pieces of at most `limit` tokens, cut at punctuation where it can be."""
    if len(text) < 2 or (len(text) <= _MEASURABLE and size(text) <= limit):
        yield text
        return
    middle = len(text) // 2
    reach = min(middle // 2, 200)
    breaks = (mark.search(text, middle - reach, middle + reach) for mark in _BREAKS)
    cut = next((found.end() for found in breaks if found), middle)
    yield from split_to_fit(text[:cut].strip(), limit, size)
    yield from split_to_fit(text[cut:].strip(), limit, size)


class Passages:
    """A source's lines and sentences, indexed by their words."""

    def __init__(self, source: str, size: Size) -> None:
        self._size = size
        self._texts: list[str] = []
        for line in lines(source):
            # A heading is no sentence, but it may name the subject.
            for sentence in sentences(line) or [line]:
                self._texts += split_to_fit(sentence, _PASSAGE_TOKENS, size)
        self._words = [content_words(text) for text in self._texts]
        self._holding: dict[str, list[int]] = defaultdict(list)
        for index, words in enumerate(self._words):
            for word in words:
                self._holding[word].append(index)

    def premise(self, claim: str, budget: int) -> str:
        chosen = []
        for index in self._ranked(claim):
            size = self._size(self._texts[index]) + 1
            if index not in chosen and size <= budget:
                chosen.append(index)
                budget -= size
        return "\n".join(self._texts[index] for index in sorted(chosen))

    def _ranked(self, claim: str) -> Iterator[int]:
        scores: dict[int, float] = defaultdict(float)
        for word in sorted(content_words(claim) & self._holding.keys()):
            for index in self._holding[word]:
                scores[index] += math.log(1 + len(self._texts) / len(self._holding[word]))
        yield from heapq.nlargest(_CANDIDATES, scores, key=scores.__getitem__)
        yield from range(min(len(self._texts), _CANDIDATES))
