"""Finding the parts of a source that bear on a claim, by the words that they share."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, groupby

from snowballstemmer import stemmer

from redraft.text.characters import folded
from redraft.text.sentences import sentences

Size = Callable[[str], int]

# In tokens. A source no longer than one passage is always read whole.
_PASSAGE = 128
_WIDE = 350
_CANDIDATES = 40
# More characters than this are split without being measured, which keeps splitting linear.
_MEASURABLE = 2000
_BREAKS = tuple(map(re.compile, (r"\},\s?", r"[.!?;]\s", r",\s", r"\s")))
_FIELD = re.compile(r"(?:[-*•]\s+)?((?:[^:.!?]|\.\w){1,60}): (.+)")
_HEADING = re.compile(r"^(?:#++\s++)++")
_NAME = re.compile(r"(?:^|\. )(?i:(?:product[ _])?(?:name|title)|product): (.{1,80}?)\.(?: |$)")
_WORD = re.compile(r"\d+|[^\W\d_]+")
_GRAMMAR = frozenset(
    """
    a an the this that these those it its itself he him his she her they them their we us our you
    your i me my who whom whose which what where when while there here is are was were be been being
    am has have had having do does did can could will would may might shall should and or but so
    also as both than then such of in on at to for from by with into onto within through about s t
    """.split()  # noqa: SIM905
)
PRONOUN = re.compile(r"(?:(Its|His|Her|Their)|It|He|She|They)\b")


def content_words(text: str) -> frozenset[str]:
    """The stems of the words that carry an English text's facts, without case or accents."""
    return frozenset(_stem(word) for word in _WORD.findall(text.casefold()) if word not in _GRAMMAR)


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    # A stemmer keeps state, so threads cannot share one.
    return str(stemmer("english").stemWord(folded(word[:40])))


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
    """A source's sentences and records, indexed by their words."""

    def __init__(self, source: str, size: Size) -> None:
        self._size = size
        pieces = (split_to_fit(part, _PASSAGE, size) for part in _parts(source))
        self._texts = list(chain.from_iterable(pieces))
        self._words = [content_words(text) for text in self._texts]
        self._holding: dict[str, list[int]] = defaultdict(list)
        for index, words in enumerate(self._words):
            for word in words:
                self._holding[word].append(index)
        names = {i: m[1] for i, text in enumerate(self._texts) if (m := _NAME.search(text))}
        self._names = {i: words for i, name in names.items() if (words := content_words(name))}
        # What the source is about, if it names one thing.
        self.subject = next(iter(names.values())) if len(names) == 1 else ""
        self.is_short = len(source) <= _MEASURABLE and size(" ".join(self._texts)) <= _PASSAGE

    def lacks(self, words: frozenset[str]) -> frozenset[str]:
        return frozenset(word for word in words if word not in self._holding)

    def premises(self, words: frozenset[str], budget: int) -> tuple[str, str]:
        """The fewest passages that hold these words, with the first, which sets the topic. Then
        more of the source: a paraphrase shares few words with the passage that supports it."""
        if self.is_short:
            return (whole := self._joined(range(len(self._texts)), budget, set())), whole
        others = self._about_others(words)
        few = [*self._covering(words, others), 0]
        beside = [index + step for step in (1, -1) for index in few]
        more = [*few, *beside, *self._best(words, _CANDIDATES, others), *range(_CANDIDATES)]
        return self._joined(few, budget, others), self._joined(more, min(budget, _WIDE), others)

    def _about_others(self, words: frozenset[str]) -> set[int]:
        """The records that a claim does not name, if it names any. The model mixes records up."""
        named = {index for index, name in self._names.items() if name <= words}
        if not named:
            return set()
        rest = words.difference(*(self._names[index] for index in named))
        return {index for index, name in self._names.items() if not name & rest} - named

    def _covering(self, words: frozenset[str], without: set[int]) -> Iterator[int]:
        for _ in range(_CANDIDATES):
            if not (best := self._best(words, 1, without)):
                return
            yield best[0]
            if PRONOUN.match(self._texts[best[0]]):
                yield best[0] - 1
            words = words - self._words[best[0]]

    def _best(self, words: frozenset[str], count: int, without: set[int]) -> list[int]:
        """A rare word counts for more."""
        scores: dict[int, float] = defaultdict(float)
        for word in sorted(words - self.lacks(words)):
            weight = math.log(1 + len(self._texts) / len(self._holding[word]))
            for index in self._holding[word]:
                scores[index] += weight
        return heapq.nlargest(count, sorted(scores.keys() - without), key=scores.__getitem__)

    def _joined(self, wanted: Iterable[int], budget: int, without: set[int]) -> str:
        """Those that fit, in the source's order."""
        chosen = []
        for index in dict.fromkeys(wanted):
            if 0 <= index < len(self._texts) and index not in without:
                size = self._size(" " + self._texts[index])
                if size <= budget:
                    chosen.append(index)
                    budget -= size
        return " ".join(self._texts[index] for index in sorted(chosen))


def _parts(source: str) -> Iterator[str]:
    """Sentences, and runs of `name: value` lines. The model cannot see a line break.

    A run stays together. Taken apart, one product's name could meet another's price.
    """
    lines = ((line, _FIELD.fullmatch(line)) for line in map(str.strip, source.splitlines()))
    for is_record, run in groupby(lines, lambda each: bool(each[1])):
        if is_record:
            fields = groupby((field for _, field in run if field), lambda field: field[1])
            said = (f"{name}: {', '.join(field[2] for field in same)}" for name, same in fields)
            yield " ".join(map(_closed, said))
        else:  # a line that starts in lower case was only wrapped
            prose = "".join((" " if line[:1].islower() else "\n") + line for line, _ in run)
            for line in prose.splitlines():  # a heading is no sentence, but may name the subject
                yield from map(_closed, sentences(_HEADING.sub("", line)))


def _closed(text: str) -> str:
    return text if text.endswith((".", "!", "?", ":")) else text + "."
