"""Counting the parts of a text. Every pattern here takes linear time on any input."""

import re
import unicodedata
from itertools import pairwise

from redraft.checks.sentence_ends import sentence_ends
from redraft.checks.tweet import tweet_weight
from redraft.schemas.checks import Unit

HAN_AND_KANA = "\u3041-\u3096\u30a1-\u30fa\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"

_MARK_RUN = re.compile(r"([^\w\x00-\x7f]{64})")
_BETWEEN_WORDS = re.compile(r"[\s—…]+|-{2,}|\.{3,}")
_UNSPACED = re.compile(f"([{HAN_AND_KANA}])")
_ALPHANUMERIC = re.compile(r"[^\W_]")
_BULLET = re.compile(r"[-*+–]\s+\S|[•◦▪‣●]\s*\S")
_LIST_MARKER = re.compile(r"(?:[-*+–•◦▪‣●]|\d{1,3}[.)])\s+")
_NO_WORD_SPACES = {
    "Thai": re.compile("[\u0e01-\u0e4e]"),
    "Lao": re.compile("[\u0e81-\u0ecd]"),
    "Khmer": re.compile("[\u1780-\u17d3]"),
    "Burmese": re.compile("[\u1000-\u103f]"),
}
_RULE = re.compile(r"[-*_=][-*_= \t]{2,}+")
_HEADING = re.compile(r"#{1,6}\s")
_BOLD_TITLE = re.compile(r"\*\*[^*]*[^*.!?]\*\*")


def nfc(text: str) -> str:
    """Unicode's composed form, in pieces: Python sorts a run of accents in quadratic time."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize("NFC", piece) for piece in _MARK_RUN.split(text))


def normalise(text: str) -> str:
    """Differences that no reader sees make no difference to a check."""
    return nfc(text).replace("\r\n", "\n").replace("\r", "\n")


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


def lines(text: str) -> list[str]:
    return [stripped for line in text.splitlines() if (stripped := line.strip())]


def words(text: str) -> list[str]:
    """As a word processor counts: "don't", "well-known" and "3.5" are one each, a dash none."""
    pieces = _BETWEEN_WORDS.split(_UNSPACED.sub(r" \1 ", text))
    return [piece for piece in pieces if _ALPHANUMERIC.search(piece)]


def bullets(text: str) -> list[str]:
    return [line for line in lines(text) if _BULLET.match(line) and not _RULE.fullmatch(line)]


def paragraphs(text: str) -> list[list[tuple[int, str]]]:
    """The lines of each block between blank lines, each with where it starts.

    Headings and rules belong to none.
    """
    blocks: list[list[tuple[int, str]]] = [[]]
    at = 0
    for whole in text.splitlines(keepends=True):
        line = whole.strip()
        if line and not _HEADING.match(line) and not _RULE.fullmatch(line):
            blocks[-1].append((at + len(whole) - len(whole.lstrip()), line))
        elif blocks[-1]:
            blocks.append([])
        at += len(whole)
    found = [block for block in blocks if block]
    return [b for b in found if len(b) > 1 or not _BOLD_TITLE.fullmatch(b[0][1])] or found


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """A paragraph's or list item's end closes a sentence too; a wrapped line does not."""
    items: list[tuple[int, int]] = []
    for block in paragraphs(text):
        for number, (at, line) in enumerate(block):
            marker = _LIST_MARKER.match(line)
            start = at + marker.end() if marker else items.pop()[0] if number else at
            items.append((start, at + len(line)))
    spans = []
    for start, end in items:
        item = text[start:end]
        for a, b in pairwise([0, *sentence_ends(item), len(item)]):
            if _ALPHANUMERIC.search(piece := item[a:b]):
                spans.append((start + b - len(piece.lstrip()), start + a + len(piece.rstrip())))
    return spans


def sentences(text: str) -> list[str]:
    return [" ".join(text[start:end].split()) for start, end in sentence_spans(text)]


def measure(unit: Unit, text: str) -> int:
    if unit == "characters":
        return len(text)
    if unit == "tweet":
        return tweet_weight(text)
    if unit == "paragraphs":
        return len(paragraphs(text))
    parts = {"words": words, "sentences": sentences, "lines": lines, "bullets": bullets}
    return len(parts[unit](text))
