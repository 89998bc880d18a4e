"""The `mentions` check: a text gives the source's facts, in sentences of its own.

It stands beside `grounded` and `from_source`, which a text passes by saying nothing or by copying.
"""

import re
from collections.abc import Iterator

from pydantic import JsonValue

from redraft.checks.base import CheckType, Unmet
from redraft.checks.types.terms import stemmer
from redraft.checks.wording import quoted
from redraft.schemas.checks import MentionsCheck
from redraft.template import as_text
from redraft.text.characters import blank, plain
from redraft.text.given_numbers import GivenNumbers
from redraft.text.markup import parsed
from redraft.text.sentences import lines, sentences
from redraft.text.words import covered, plain_words

_LABEL = re.compile(r"(?:[-*•] +)?(?:[^\W\d][^:\n]{0,60}:(?: +|$))?(?:[-*•] +)?")
_BETWEEN_FACTS = re.compile(r"; |, (?![12]\d{3}\b)")
_FILLER = frozenset(plain_words("a an and at by for from has in is it its of on or the to with"))
# Null is no fact, and what a flag says can be put in any words.
_NO_WORDS = frozenset(["null", "none", "n/a", "unknown", "true", "false", "yes", "no", "y", "n"])
_ENOUGH_OF_A_RECORD = 3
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
        # Told to give every fact, a capable model recites each flag that is false.
        return (
            "Give the facts in full sentences of your own. Of the things that are false or absent, "
            "name only the few that a reader would ask about."
        )

    def describe_for_small_model(self) -> str:
        return "Mention every fact you were given, in full sentences of your own."

    def run(self, text: str) -> Unmet | None:
        source = self._evidence.source() if self.source is None else self.source
        if _only_copies(text, source):
            return Unmet("it only copies the facts; put them in sentences of your own")
        stem, numbers = stemmer("en"), GivenNumbers(plain(text))
        used = set(map(stem, plain_words(text)))

        def is_missing(fact: str, enough: int) -> bool:
            figures = sorted(numbers.find_in(plain(fact)), key=lambda figure: figure.whole)
            words = set(plain_words(blank(fact, (each.whole for each in figures)))) - _FILLER
            found = [stem(word) in used for word in words]
            found += (figure.standing == "given" for figure in figures)
            return sum(found) < min(len(found) // 2 + 1, enough)

        # Beside other material the task says what to do, and is no fact to repeat.
        task = self._evidence.task if self.source is None else ""
        facts = dict(_facts(source.removeprefix(task).strip() or source))
        missing = [fact for fact, enough in facts.items() if is_missing(fact, enough)]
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


def _facts(source: str) -> Iterator[tuple[str, int]]:
    """Each value, list item or clause, with the most of its words that a mention needs."""
    if (record := parsed(source)) is not None:
        yield from _facts_in(record)
        return
    for value in (line[label.end() :] for line in lines(source) if (label := _LABEL.match(line))):
        if parsed(value) is not None:
            yield from _facts(value)
        elif value.lower() not in _NO_WORDS:
            parts = (part for each in sentences(value) for part in _BETWEEN_FACTS.split(each))
            yield from ((part, len(part)) for part in parts if set(plain_words(part)) - _FILLER)


def _facts_in(value: JsonValue) -> Iterator[tuple[str, int]]:
    if not isinstance(value, dict | list):
        yield from _facts(f"value: {as_text(value)}")
        return
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(value, list) and isinstance(item, dict):
            # A review or a variant is one fact, which prose touches on and does not recite.
            if said := "; ".join(fact for fact, _ in _facts_in(item)):
                yield said, _ENOUGH_OF_A_RECORD
        else:
            yield from _facts_in(item)
