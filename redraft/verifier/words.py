"""The words of an English text that carry its facts."""

import re
from functools import lru_cache

from redraft.text.characters import folded
from redraft.text.locales import locale

_WORD = re.compile(r"\d+|[^\W\d_]+")
_GRAMMAR = frozenset(
    """
    a an the this that these those it its itself he him his she her they them their we us our you
    your i me my who whom whose which what where when while there here is are was were be been being
    am has have had having do does did can could will would may might shall should and or but so
    also as both than then such of in on at to for from by with into onto within through about s t
    """.split()  # noqa: SIM905
)
_ISO_DATE = re.compile(r"(?<![\w-])(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)(?:T|\b)")
_PRICE = re.compile(r"([€£]) ?(\d++(?:[.,]\d++)*+)|(?<=\d) ?([€£])")
_CURRENCIES = {"€": "EUR", "£": "GBP"}
_FLAG_OFF = re.compile(r"^(.{1,60}): (?:0|false|n)$", re.IGNORECASE | re.MULTILINE)
PRONOUN = re.compile(r"(?:(Its|His|Her|Their)|It|He|She|They)\b")


def with_subject(sentence: str, subject: str) -> str:
    """With the subject in place of an opening "It" or "Its"."""
    pronoun = PRONOUN.match(sentence)
    if not (pronoun and subject):
        return sentence
    return subject + ("'s" if pronoun[1] else "") + sentence[pronoun.end() :]


def spelled_alike(text: str) -> str:
    """The model does not know that 2024-03-05 is in March, €39 is 39 EUR, or 0 is no."""

    def date(found: re.Match[str]) -> str:
        month = locale("en").months["format"]["wide"][int(found[2])]
        return f"{month} {int(found[3])}, {found[1]}" + " at " * found[0].endswith("T")

    text = _ISO_DATE.sub(date, _FLAG_OFF.sub(r"\1: no, it is not \1", text))
    return _PRICE.sub(lambda price: f"{price[2] or ''} {_CURRENCIES[price[1] or price[3]]}", text)


def content_words(text: str) -> frozenset[str]:
    """Their stems, without case or accents."""
    return frozenset(_stem(word) for word in _WORD.findall(text.casefold()) if word not in _GRAMMAR)


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    from snowballstemmer import stemmer

    # A stemmer keeps state, so threads cannot share one.
    return str(stemmer("english").stemWord(folded(word[:40])))
