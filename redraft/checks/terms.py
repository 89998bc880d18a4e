"""Counting terms in a text, which `contains` and `excludes` share."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice

import regex

from redraft.checks.base import CheckType, Unmet, outside
from redraft.checks.cpu_budget import spend
from redraft.checks.wording import between, counted, quote, quoted, several
from redraft.schemas.checks import TermOptions
from redraft.text.characters import normalise
from redraft.text.locales import language_name
from redraft.text.markup import readings

_Fold = Callable[[str], str]

# A small model takes a quoted mark for punctuation, and overlooks it.
MARKS = {
    ",": "comma",
    ";": "semicolon",
    ":": "colon",
    "!": "exclamation mark",
    "?": "question mark",
    "—": "em dash",
}
_TWINS = {
    "'": "’ʼ",
    " ": "\u00a0\u202f\u2009",
    "-": "\u2010\u2011\u2012–−",
    "": "\u00ad\u200b\u2060\ufeff",
}
_PLAIN = {ord(mark): plain for plain, marks in _TWINS.items() for mark in marks}
_STYLED = re.compile("[\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff]+")
_WRAPPED = re.compile(r"[ \t]++(?:\n[ \t]*+(?!\n))?|(?<!\n)\n[ \t]*+(?!\n)")
_WORD = re.compile(r"[^\W\d_]{1,60}")
# Not in scripts that put no space between words (or, in Korean, before a particle).
_IN_WORD = regex.compile(
    r"(?![\p{Han}\p{Hira}\p{Kana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Hangul}\ufe0f])"
    r"[\p{L}\p{N}\p{Mn}\p{Mc}]"
)


class Terms(TermOptions, CheckType):
    templated = ("terms",)

    def fault_in_options(self) -> str | None:
        if not (code := self.forms) or _stemmer_name(code):
            return None
        return f".forms: there is no stemmer for {code[:40]!r}; give a language's code, such as de"

    def miscounted(self, text: str, low: int, high: int | None) -> Unmet | None:
        counts = self._counts(self.terms, text)
        gaps = {term: gap for term, count in counts.items() if (gap := outside(count, low, high))}
        faults = [self._fault(term, counts[term], low, high) for term in gaps]
        excess = [term for term in gaps if counts[term] > low]
        spans = sorted(span for term in excess[:30] for span in self._places(term, text))
        return Unmet(several(faults, 30), sum(gaps.values()), spans) if gaps else None

    def _fault(self, term: str, count: int, low: int, high: int | None) -> str:
        if high == 0 and term in MARKS:
            return f"{counted(count, MARKS[term])}; there must be none"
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
        yield [t for t in terms if not any(map(str.isalnum, t))], partial(fold, plain=False)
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


def named(terms: list[str], conjunction: str) -> str:
    noun = "the word " if len(terms) == 1 else "the words "
    return noun * all(map(str.isalpha, terms)) + quoted(terms, conjunction)


def comparable(text: str, case_sensitive: bool, plain: bool = True) -> str:
    """With `plain`, typographic marks and styled letters are their keyboard twins."""
    text = normalise(text)
    if plain and not text.isascii():
        text = _STYLED.sub(lambda m: unicodedata.normalize("NFKC", m[0]), text.translate(_PLAIN))
    return text if case_sensitive else text.replace("İ", "i").casefold()


def stemmer(language: str) -> _Fold:
    """Gives a text with each word cut to its stem. Not safe across threads."""
    import snowballstemmer

    stem = cache(snowballstemmer.stemmer(_stemmer_name(language)).stemWord)

    def stemmed(word: re.Match[str]) -> str:
        spend()
        return str(stem(word[0]))

    return partial(_WORD.sub, stemmed)


def _stemmer_name(language: str) -> str | None:
    """Snowball's, for a language's code or English name. None if it has no stemmer."""
    import snowballstemmer

    name = "english" if language == "en" else (language_name(language) or language).lower()
    name = name.replace("southern sotho", "sesotho")
    return name if name in snowballstemmer.algorithms() else None
