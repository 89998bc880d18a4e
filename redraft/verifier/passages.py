"""Finding the parts of a source that bear on a claim, by the words that they share."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from redraft.text.sentences import sentences
from redraft.verifier.words import content_words, refers_back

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
        self._texts = [
            piece for part in _parts(source) for piece in split_to_fit(part, _PASSAGE, size)
        ]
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

    def narrow(self, words: frozenset[str], budget: int) -> str:
        """The fewest passages that hold these words, and the first, which sets the topic."""
        if self.is_short:
            return self._joined(range(len(self._texts)), budget, set())
        others = self._about_others(words)
        return self._joined([*self._covering(words, others), 0], budget, others)

    def wide(self, words: frozenset[str], budget: int) -> str:
        """More of the source: a paraphrase shares few words with the passage that supports it."""
        if self.is_short:
            return self.narrow(words, budget)
        others = self._about_others(words)
        covering = [*self._covering(words, others), 0]
        beside = [index + step for step in (1, -1) for index in covering]
        wanted = [*covering, *beside, *self._best(words, _CANDIDATES, others), *range(_CANDIDATES)]
        return self._joined(wanted, min(budget, _WIDE), others)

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
            if refers_back(self._texts[best[0]]):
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
    record: list[str] = []
    prose: list[str] = []
    name = None
    for line in [*map(str.strip, source.splitlines()), ""]:
        field = _FIELD.fullmatch(line)
        if prose and (field or not line[:1].islower()):  # otherwise the line was only wrapped
            # A heading is not a sentence, but it may name the subject.
            yield from map(_closed, sentences(_HEADING.sub("", " ".join(prose))))
            prose = []
        if field and record and field[1] == name:
            record[-1] += ","
            record.append(field[2])
        elif field:
            if record:
                record[-1] = _closed(record[-1])
            name = field[1]
            record.append(f"{name}: {field[2]}")
        else:
            if record:
                yield _closed(" ".join(record))
                record = []
            if line:
                prose.append(line)


def _closed(text: str) -> str:
    return text if text.endswith((".", "!", "?", ":")) else text + "."
