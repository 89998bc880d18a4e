"""Characters: their scripts, and the differences between them that no reader sees."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

from redraft.unicode import whole

HAN_AND_KANA = "\u3041-\u3096\u30a1-\u30fa\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"

_MARK_RUN = re.compile(r"([^\w\x00-\x7f]{64})")
_NO_WORD_SPACES = {
    "Thai": re.compile("[\u0e01-\u0e4e]"),
    "Lao": re.compile("[\u0e81-\u0ecd]"),
    "Khmer": re.compile("[\u1780-\u17d3]"),
    "Burmese": re.compile("[\u1000-\u103f]"),
}


def nfc(text: str) -> str:
    """Unicode's composed form, in pieces: Python sorts a run of accents in quadratic time."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize("NFC", piece) for piece in _MARK_RUN.split(text))


def normalise(text: str) -> str:
    """Differences that no reader sees make no difference to a check."""
    return nfc(whole(text)).replace("\r\n", "\n").replace("\r", "\n")


def offsets_in(text: str) -> list[int]:
    """For each position in `normalise(text)`, and its end, the position in `text` itself."""
    starts = [
        at
        for at, character in enumerate(text)
        if at == 0 or not (_joins(character) or text[at - 1 : at + 1] == "\r\n")
    ]
    pieces = pairwise([*starts, len(text)])
    return [*(a for a, b in pieces for _ in normalise(text[a:b])), len(text)]


def _joins(character: str) -> bool:
    """An accent, or the vowel or last consonant of a Korean syllable."""
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"


def uncountable_script(text: str) -> str | None:
    """The script of a good part of the text, if it takes a dictionary to find its words."""
    scripts = {} if text.isascii() else _NO_WORD_SPACES
    return next((n for n, each in scripts.items() if len(each.findall(text)) > len(text) / 5), None)


def blank(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Not with spaces, which would join the digits on either side into one number."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], "\0" * (end - start)]
        done = end
    return "".join(pieces) + text[done:]
