"""The words of an English text that carry its facts."""

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"\d+|[^\W\d_]+")
_GRAMMAR = frozenset(
    """
    a an the this that these those it its itself he him his she her they them their we us our you
    your i me my who whom whose which what where when while there here is are was were be been being
    am has have had having do does did can could will would may might shall should and or but so
    also as both than then such of in on at to for from by with into onto within through about s t
    """.split()  # noqa: SIM905
)


def content_words(text: str) -> set[str]:
    """Their stems, without case or accents."""
    return {_stem(word) for word in _WORD.findall(text.casefold()) if word not in _GRAMMAR}


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    from snowballstemmer import stemmer

    letters = unicodedata.normalize("NFKD", word[:40])
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    # A stemmer keeps state, so threads cannot share one.
    return str(stemmer("english").stemWord(plain))
