"""The `contains` and `excludes` checks, which count terms in a text."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice

import regex
import snowballstemmer

from redraft.checks.base import CheckType, Unmet, crossed_bounds, outside
from redraft.checks.cpu_budget import spend
from redraft.checks.shaping import Shape
from redraft.checks.wording import between, counted, listed, plural, quote, quoted, several
from redraft.schemas.checks import ContainsCheck, ExcludesCheck, TermOptions
from redraft.text.characters import comparable
from redraft.text.locales import language_name
from redraft.text.markup import readings

_Fold = Callable[[str], str]

# A longer list costs tokens in every prompt, and puts the words in the writer's mind.
_MOST_BANNED_TERMS_LISTED = 20
# A small model takes a quoted mark for punctuation, and overlooks it.
_MARKS = {
    ",": "comma",
    ";": "semicolon",
    ":": "colon",
    "!": "exclamation mark",
    "?": "question mark",
    "—": "em dash",
}
_WRAPPED = re.compile(r"[ \t]++(?:\n[ \t]*+(?!\n))?|(?<!\n)\n[ \t]*+(?!\n)")
_WORD = re.compile(r"[^\W\d_]{1,60}")
# Not in scripts that put no space between words (or, in Korean, before a particle).
_IN_WORD = regex.compile(
    r"(?![\p{Han}\p{Hira}\p{Kana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Hangul}\ufe0f])"
    r"[\p{L}\p{N}\p{Mn}\p{Mc}]"
)


class Terms(TermOptions, CheckType):
    templated = ("terms",)

    min: int = 0
    max: int | None = 0

    def fault_in_options(self) -> str | None:
        if not (code := self.forms) or _stemmer_name(code):
            return crossed_bounds(self.min, self.max)
        return f".forms: there is no stemmer for {code[:40]!r}; give a language's code, such as de"

    def run(self, text: str) -> Unmet | None:
        counts, low, high = self._counts(self.terms, text), self.min, self.max
        gaps = {term: gap for term, count in counts.items() if (gap := outside(count, low, high))}
        faults = [self._fault(term, counts[term], low, high) for term in gaps]
        excess = [term for term in gaps if counts[term] > low]
        spans = sorted(span for term in excess[:30] for span in self._places(term, text))
        return Unmet(several(faults, 30), sum(gaps.values()), spans) if gaps else None

    def _fault(self, term: str, count: int, low: int, high: int | None) -> str:
        if high == 0 and term in _MARKS:
            return f"{counted(count, _MARKS[term])}; there must be none"
        if count == 0 and low == 1:
            return f"{quote(term)} is missing; include it"
        found = quote(term) + " or a form of it" * bool(self.forms)
        wanted = "not appear" if high == 0 else f"appear {between(low, high, 'time')}"
        return f"{found} appears {counted(count, 'time')}; it must {wanted}"

    def _places(self, term: str, text: str) -> Iterator[tuple[int, int]]:
        """Where the raw text has it, or a word that starts so. One split by markup has no place."""
        start = stemmer(self.forms)(term.lower()) if self.forms else term
        pattern = re.escape(start) + r"\w*" * bool(self.forms)
        for found in islice(re.finditer(pattern, text, 0 if self.case_sensitive else re.I), 1_000):
            if self._counts([term], text[max(0, found.start() - 1) : found.end() + 1])[term]:
                yield found.span()

    def _counts(self, terms: list[str], text: str) -> dict[str, int]:
        """For each term, the most that any reading of the text has."""
        counts = dict.fromkeys(terms, 0)
        for reading in readings(text):
            for group, fold in self._folds(terms, reading):
                folded = fold(reading) if group else ""
                for term in group:
                    counts[term] = max(counts[term], self._occurrences(fold(term), folded))
        return counts

    def _folds(self, terms: list[str], text: str) -> Iterator[tuple[list[str], _Fold]]:
        """Each way of making some of the terms and the text alike."""
        fold = partial(comparable, case_sensitive=self.case_sensitive)
        # A term with no letter or digit is a mark, which is looked for exactly as it is.
        yield [t for t in terms if not any(map(str.isalnum, t))], partial(fold, keyboard=False)
        yield (words := [t for t in terms if any(map(str.isalnum, t))]), fold
        if any(" " in term for term in words):
            yield words, lambda given: _WRAPPED.sub(" ", fold(given))
        if not self.case_sensitive and any("ı" in each for each in (text, *words)):
            yield words, lambda given: fold(given.replace("I", "ı"))  # as Turkish has it
        if self.forms:
            stem = stemmer(self.forms)
            yield words, lambda given: stem(_WRAPPED.sub(" ", fold(given)))

    def _occurrences(self, term: str, text: str) -> int:
        """Both are `comparable` already. Occurrences do not overlap."""
        spend()
        bind_start, bind_end = (self.whole_words and _IN_WORD.match(c) for c in (term, term[-1:]))
        if not (bind_start or bind_end):
            return text.count(term) if term else 0
        count, start = 0, text.find(term)
        while start >= 0:
            spend()
            end = start + len(term)
            joins_before = bind_start and _IN_WORD.match(text[start - 1 : start])
            inside = joins_before or (bind_end and _IN_WORD.match(text, end))
            count += not inside
            start = text.find(term, start + 1 if inside else end)
        return count


class Contains(ContainsCheck, Terms):
    demands_its_words = True

    def demanded(self) -> list[str]:
        return self.terms if self.min else []

    def describe(self) -> str:
        terms = _named(self.terms, "and") + " (with exactly those capitals)" * self.case_sensitive
        if (self.min, self.max) == (1, None):
            return f"Include {terms} in your response."
        each = " each" if len(self.terms) > 1 else ""
        return f"Use {terms} {between(self.min, self.max, 'time')}{each}."


class Excludes(ExcludesCheck, Terms):
    favours_brevity = True

    def describe(self) -> str:
        if len(self.terms) > _MOST_BANNED_TERMS_LISTED:
            return f"There are {len(self.terms):,} banned terms; you will be told of any you use."
        banned = []
        if marks := [plural(_MARKS[term]) for term in self.terms if term in _MARKS]:
            banned.append(f"any {listed(marks, 'or')}")
        if terms := [term for term in self.terms if term not in _MARKS]:
            banned.append(_named(terms, "or") + ", in any form," * bool(self.forms))
        return f"Do not use {', or '.join(banned)} in your response."

    def shape_reply(self, shape: Shape) -> None:
        # Only marks: kept from a word or a letter, a model misspells it.
        shape.forbidden.update(t for t in self.terms if len(t) == 1 and not t.isalnum())


def _named(terms: list[str], conjunction: str) -> str:
    noun = "the word " if len(terms) == 1 else "the words "
    return noun * all(map(str.isalpha, terms)) + quoted(terms, conjunction)


def stemmer(language: str) -> _Fold:
    """Gives a text with each word cut to its stem. Not safe across threads."""
    stem = cache(snowballstemmer.stemmer(_stemmer_name(language)).stemWord)

    def stemmed(word: re.Match[str]) -> str:
        spend()
        return str(stem(word[0]))

    return partial(_WORD.sub, stemmed)


def _stemmer_name(language: str) -> str | None:
    """Snowball's, for a language's code or English name. None if it has no stemmer."""
    name = "english" if language == "en" else (language_name(language) or language).lower()
    name = name.replace("southern sotho", "sesotho")
    return name if name in snowballstemmer.algorithms() else None
