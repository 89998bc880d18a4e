"""The `mentions` check: a text gives the source's facts, in sentences of its own.

It stands beside `grounded` and `from_source`, which a text passes by saying nothing or by copying.
"""

import re

from redraft.checks.base import CheckType, Unmet
from redraft.checks.terms import stemmer
from redraft.checks.wording import quoted
from redraft.schemas.checks import MentionsCheck
from redraft.text.sentences import lines, sentences
from redraft.text.words import covered, plain_words

_LABEL = re.compile(r"(?:[-*•] +)?(?:[^\W\d][^:\n]{0,60}:(?: +|$))?(?:[-*•] +)?")
_BETWEEN_FACTS = re.compile(r"[;,] ")
_FILLER = frozenset(plain_words("a an and at by for from has in is it its of on or the to with"))
_USUAL_SHARE = 0.7
_COPIED_RUN = 8
_MOST_COPIED = 0.85
_MOST_COPIED_ITEMS = 0.5
_BETWEEN_ITEMS = re.compile(r" [-*•|] |; ")
_NUMBERING = re.compile(r"^\s*+\d++[.)] ")


class Mentions(MentionsCheck, CheckType):
    templated = ("source",)

    def fault_in_options(self) -> str | None:
        return ".min_share: 0 asks for nothing; give more" if self.min_share == 0 else None

    def describe(self) -> str:
        return "Mention every fact you were given, in full sentences of your own."

    def run(self, text: str) -> Unmet | None:
        source = self._evidence.source() if self.source is None else self.source
        if _only_copies(text, source):
            return Unmet("it only copies the facts; put them in sentences of your own")
        stem = stemmer("en")
        used = set(map(stem, plain_words(text)))
        # Beside other material the task says what to do, and is no fact to repeat.
        task = self._evidence.task if self.source is None else ""
        facts = _facts(source.removeprefix(task)) or _facts(source)
        missing = [
            fact
            for fact, words in facts.items()
            if 2 * sum(stem(word) in used for word in words) <= len(words)
        ]
        mentioned = len(facts) - len(missing)
        if mentioned >= (self.min_share or _USUAL_SHARE) * len(facts):
            return None
        return Unmet(
            f"it gives {mentioned} of {len(facts)} facts; also mention "
            f"{quoted([fact[:100] for fact in missing[:10]], 'and')}",
            len(missing),
        )


def _only_copies(text: str, source: str) -> bool:
    """Word for word, or item by item under another heading or numbering, even on one line."""
    given = plain_words(source)
    if given and covered(plain_words(text), given, min(_COPIED_RUN, len(given))) > _MOST_COPIED:
        return True
    theirs, own = set(_items(source)), _items(text)
    return sum(item in theirs for item in own) > _MOST_COPIED_ITEMS * len(own)


def _items(text: str) -> list[tuple[str, ...]]:
    bare = (_NUMBERING.sub("", line) for line in lines(text))
    return [tuple(plain_words(item)) for line in bare for item in _BETWEEN_ITEMS.split(line)]


def _facts(source: str) -> dict[str, list[str]]:
    """Each value of a `name: value` line, list item or clause, with the words that count."""
    values = (line[label.end() :] for line in lines(source) if (label := _LABEL.match(line)))
    parts = (p for value in values for s in sentences(value) for p in _BETWEEN_FACTS.split(s))
    words = {part: [word for word in plain_words(part) if word not in _FILLER] for part in parts}
    return {part: found for part, found in words.items() if found}
