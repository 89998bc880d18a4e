"""Finding a term in a text."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

import regex

from redraft.checks.cpu_budget import spend
from redraft.text.characters import normalise
from redraft.text.locales import language_name
from redraft.text.markup import readings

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


def comparable(text: str, case_sensitive: bool, plain: bool = True) -> str:
    """With `plain`, typographic marks and styled letters are their keyboard twins."""
    text = normalise(text)
    if plain and not text.isascii():
        text = _STYLED.sub(lambda m: unicodedata.normalize("NFKC", m[0]), text.translate(_PLAIN))
    return text if case_sensitive else text.replace("İ", "i").casefold()


def count_terms(
    terms: list[str], text: str, case_sensitive: bool, whole_words: bool, forms: str | None = None
) -> dict[str, int]:
    """For each term, the most that any reading of the text has."""
    counts = dict.fromkeys(terms, 0)
    # A term with no letter or digit is a mark, which is looked for exactly as it is.
    marks = [term for term in terms if not any(map(str.isalnum, term))]
    words = [term for term in terms if any(map(str.isalnum, term))]
    for reading in readings(text):
        for group, plain in ((marks, False), (words, True)):
            for fold in _folds(group, reading, case_sensitive, plain, forms) if group else ():
                folded = fold(reading)
                for term in group:
                    counts[term] = max(counts[term], _occurrences(fold(term), folded, whole_words))
    return counts


def places(
    terms: list[str], text: str, case_sensitive: bool, whole_words: bool, forms: str | None
) -> list[tuple[int, int]]:
    """Where the raw text has them, or a word that starts so. One split by markup has no place."""
    spans = []
    for term in terms:
        start = stemmer(forms)(term.lower()) if forms else term
        pattern = re.escape(start) + r"\w*" * bool(forms)
        for found in islice(re.finditer(pattern, text, 0 if case_sensitive else re.I), 1_000):
            around = text[max(0, found.start() - 1) : found.end() + 1]
            if count_terms([term], around, case_sensitive, whole_words, forms)[term]:
                spans.append(found.span())
    return sorted(spans)


def stemmer_name(language: str) -> str | None:
    """Snowball's, for a language's code or English name. None if it has no stemmer."""
    import snowballstemmer

    name = "english" if language == "en" else (language_name(language) or language).lower()
    name = name.replace("southern sotho", "sesotho")
    return name if name in snowballstemmer.algorithms() else None


def stemmer(language: str) -> Callable[[str], str]:
    """Gives a text with each word cut to its stem. Not safe across threads."""
    import snowballstemmer

    stem = cache(snowballstemmer.stemmer(stemmer_name(language)).stemWord)

    def stemmed(word: re.Match[str]) -> str:
        spend()
        return str(stem(word[0]))

    return lambda text: _WORD.sub(stemmed, text)


def _folds(
    terms: list[str], text: str, case_sensitive: bool, plain: bool, forms: str | None
) -> Iterator[Callable[[str], str]]:
    """Each way of making a term and the text alike."""

    def fold(given: str) -> str:
        return comparable(given, case_sensitive, plain)

    yield fold
    if not plain:
        return
    if any(" " in term for term in terms):
        yield lambda given: _WRAPPED.sub(" ", fold(given))
    if not case_sensitive and any("ı" in each for each in (text, *terms)):
        yield lambda given: fold(given.replace("I", "ı"))  # as Turkish has it
    if forms:
        stem = stemmer(forms)
        yield lambda given: stem(_WRAPPED.sub(" ", fold(given)))


def _occurrences(term: str, text: str, whole_words: bool) -> int:
    """Both are `comparable` already. Occurrences do not overlap."""
    spend()
    if not term:
        return 0
    bind_start = whole_words and _IN_WORD.match(term[0])
    bind_end = whole_words and _IN_WORD.match(term[-1])
    if not (bind_start or bind_end):
        return text.count(term)
    count, start = 0, text.find(term)
    while start >= 0:
        spend()
        end = start + len(term)
        inside = (bind_start and start > 0 and _IN_WORD.match(text[start - 1])) or (
            bind_end and end < len(text) and _IN_WORD.match(text[end])
        )
        count += not inside
        start = text.find(term, start + 1 if inside else end)
    return count
