"""Finding a quotation in its source. Case, spacing and punctuation make no difference."""

import re
import unicodedata
from bisect import bisect_left
from itertools import accumulate

from redraft.text.characters import HAN_AND_KANA, nfc, unescaped

_UNSPACED = f"{HAN_AND_KANA}\u0e01-\u0eff\u1000-\u103f\u1780-\u17d3"
# A number keeps its sign and decimals, and the signs that change a value count as words.
_PIECE = re.compile(
    rf"(?:(?<!\w)[-−])?\d++(?:[.,]\d++)*+|[{_UNSPACED}%$¢-¥₠-⃀]"
    rf"|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0963\u0981-\u0df3])++"  # with India's vowel signs
)
_ELLIPSIS = re.compile(r"\.{3}|…")


class Quotable:
    """A source, indexed once for any number of quotations."""

    def __init__(self, source: str) -> None:
        self._source = nfc(unescaped(source))
        found = list(_PIECE.finditer(self._source))
        keys = [_key(piece[0]) for piece in found]
        self._spans = [piece.span() for piece in found]
        self._joined = "".join(keys)
        self._starts = [0, *accumulate(map(len, keys))]

    def holds(self, quotation: str) -> bool:
        """Unbroken."""
        return self.find(_ELLIPSIS.sub(" ", quotation)) is not None

    def find(self, quotation: str) -> str | None:
        """The source's own words for it. One that skips with "…" needs each part, in order."""
        parts, after = [], 0
        for key in filter(None, map(key_of, _ELLIPSIS.split(quotation))):
            if (found := self._place(key, after)) is None:
                return None
            first, after = found
            parts.append(self._source[self._spans[first][0] : self._spans[after - 1][1]])
        return " … ".join(" ".join(part.split()) for part in parts) or None

    def _place(self, key: str, after: int) -> tuple[int, int] | None:
        """It may not split a word or a number: "up to 10" is not in "up to 100"."""
        at = self._starts[after] - 1
        while (at := self._joined.find(key, at + 1)) >= 0:
            first, end = bisect_left(self._starts, at), bisect_left(self._starts, at + len(key))
            if self._starts[first] == at and self._starts[end] == at + len(key):
                return first, end
        return None


def key_of(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation."""
    return "".join(map(_key, _PIECE.findall(nfc(unescaped(text)))))


def _key(piece: str) -> str:
    if piece[-1].isdecimal():
        return f"<{piece.replace('−', '-')}>"  # so that "1 7" is not "17"
    return unicodedata.normalize("NFKC", piece).casefold()
