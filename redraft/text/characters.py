"""Characters: their scripts, and the differences between them that no reader sees."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence

import regex

from redraft.unicode import whole

HAN_AND_KANA = "\u3041-\u3096\u30a1-\u30fa\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
GAP = "[ \xa0\u202f\u2009]"
"""A space within a number, or before its unit."""

_MARK_RUN = re.compile(r"([^\w\x00-\x7f]{64})")
_NO_WORD_SPACES = {"Thai": "Thai", "Lao": "Lao", "Khmer": "Khmer", "Burmese": "Myanmar"}
_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\[nrt/])++")
_DIGIT = re.compile(r"[^\D0-9]")
_LOOK_ALIKES = str.maketrans("‐‑‒−٫٬＋％：￥₀₁₂₃₄₅₆₇₈₉", "----.,+%:¥0123456789")
_TWINS = {
    "'": "’ʼ",
    " ": "\u00a0\u202f\u2009",
    "-": "\u2010\u2011\u2012–−",
    "": "\u00ad\u200b\u2060\ufeff",
}
_PLAIN = {ord(mark): plain for plain, marks in _TWINS.items() for mark in marks}
_STYLED = re.compile("[\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff]+")


def nfc(text: str) -> str:
    """Unicode's composed form, in pieces: Python sorts a run of accents in quadratic time."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize("NFC", piece) for piece in _MARK_RUN.split(text))


def normalise(text: str) -> str:
    """Differences that no reader sees make no difference to a check."""
    return nfc(whole(text)).replace("\r\n", "\n").replace("\r", "\n")


def unescaped(source: str) -> str:
    """Records and tools' results are shown as JSON, and a model uses their values as they read."""
    return whole(_JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), source))


def plain(text: str) -> str:
    """With ASCII digits and hyphens, and of the same length, so that positions hold."""
    return _DIGIT.sub(lambda d: str(unicodedata.decimal(d[0])), text).translate(_LOOK_ALIKES)


def folded(word: str) -> str:
    """Without case or accents. One letter at a time: a long run of accents is slow to sort."""
    letters = "".join(unicodedata.normalize("NFKD", letter) for letter in word).casefold()
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def comparable(text: str, case_sensitive: bool, keyboard: bool = True) -> str:
    """With `keyboard`, typographic marks and styled letters are their keyboard twins."""
    text = normalise(text)
    if keyboard and not text.isascii():
        text = _STYLED.sub(lambda m: unicodedata.normalize("NFKC", m[0]), text.translate(_PLAIN))
    return text if case_sensitive else text.replace("İ", "i").casefold()


def offsets_in(text: str) -> Sequence[int]:
    """For each position in `normalise(text)`, and its end, the position in `text` itself."""
    if normalise(text) == text:
        return range(len(text) + 1)
    starts = [each.start() for each in regex.finditer(r"\X", text) for _ in normalise(each[0])]
    return [*starts, len(text)]


def in_script(text: str, script: str) -> int:
    """How many of its characters belong to a script, named as Unicode or ISO 15924 does."""
    return len(regex.findall(rf"\p{{Script={script}}}", text))


def uncountable_script(text: str) -> str | None:
    """The script of a good part of the text, if it takes a dictionary to find its words."""
    scripts = {} if text.isascii() else _NO_WORD_SPACES
    return next((name for name, s in scripts.items() if in_script(text, s) > len(text) / 5), None)


def blank(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Not with spaces, which would join the digits on either side into one number."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], "\0" * (end - start)]
        done = end
    return "".join(pieces) + text[done:]
