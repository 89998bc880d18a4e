"""Counting the parts of a text. Every pattern here takes linear time on any input."""

import re
import unicodedata
from collections.abc import Iterator

from redraft.checks.tweet import tweet_weight
from redraft.schemas.checks import Unit

HAN_AND_KANA = "\u3041-\u3096\u30a1-\u30fa\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"

_MARK_RUN = re.compile(r"([^\w\x00-\x7f]{64})")
_BETWEEN_WORDS = re.compile(r"[\s—…]+|-{2,}|\.{3,}")
_UNSPACED = re.compile(f"([{HAN_AND_KANA}])")
_ALPHANUMERIC = re.compile(r"[^\W_]")
_BULLET = re.compile(r"[-*+–]\s+\S|[•◦▪‣●]\s*\S")
_LIST_MARKER = re.compile(r"(?:[-*+–•◦▪‣●]|\d{1,3}[.)])\s+")
_RULE = re.compile(r"[-*_=][-*_= \t]{2,}+")
_HEADING = re.compile(r"#{1,6}\s")
_BOLD_TITLE = re.compile(r"\*\*[^*]*[^*.!?]\*\*")
_STOP = re.compile(r"([.!?…।؟]++)[\"'”’»)\]*_]*+(?:\[\d+\])*+(\s*+)|[。！？]++")
_LAST_WORD = re.compile(r"[\w.]*$")
_INITIALS = re.compile(r"(?:[^\W\d_]\.)*[^\W\d_]")
_TITLES = frozenset(
    ["mr", "mrs", "ms", "dr", "prof", "st", "mt", "vs", "cf", "e.g", "i.e", "gen", "rev", "capt"]
)
_BEFORE_NUMBERS = re.compile(
    r"no|nr|fig|vol|pp?|ch|sec|ca|approx|est|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
)
_OPENER = re.compile(r"(?:The|This|That|These|It|He|She|We|They|You|I|A|But|Then|There|In)\b(?!\.)")


def nfc(text: str) -> str:
    """Unicode's composed form, in pieces: Python sorts a run of accents in quadratic time."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize("NFC", piece) for piece in _MARK_RUN.split(text))


def normalise(text: str) -> str:
    """Differences that no reader sees make no difference to a check."""
    return nfc(text).replace("\r\n", "\n").replace("\r", "\n")


def lines(text: str) -> list[str]:
    return [stripped for line in text.splitlines() if (stripped := line.strip())]


def words(text: str) -> list[str]:
    """As a word processor counts: "don't", "well-known" and "3.5" are one each, a dash none."""
    pieces = _BETWEEN_WORDS.split(_UNSPACED.sub(r" \1 ", text))
    return [piece for piece in pieces if _ALPHANUMERIC.search(piece)]


def bullets(text: str) -> list[str]:
    return [line for line in lines(text) if _BULLET.match(line) and not _RULE.fullmatch(line)]


def paragraphs(text: str) -> list[list[str]]:
    """The lines of each block between blank lines. Headings and rules belong to none."""
    blocks: list[list[str]] = [[]]
    for line in map(str.strip, text.splitlines()):
        if line and not _HEADING.match(line) and not _RULE.fullmatch(line):
            blocks[-1].append(line)
        elif blocks[-1]:
            blocks.append([])
    found = [block for block in blocks if block]
    return [b for b in found if len(b) > 1 or not _BOLD_TITLE.fullmatch(b[0])] or found


def sentences(text: str) -> list[str]:
    """A paragraph's or list item's end closes a sentence too; a wrapped line does not."""
    found: list[str] = []
    for block in paragraphs(text):
        items: list[list[str]] = [[]]
        for line in block:
            if marker := _LIST_MARKER.match(line):
                items.append([line[marker.end() :]])
            else:
                items[-1].append(line)
        for item in items:
            found += filter(_ALPHANUMERIC.search, _split_sentences(" ".join(item)))
    return found


def _split_sentences(text: str) -> Iterator[str]:
    start = 0
    for stop in _STOP.finditer(text):
        if stop[1] is None or (stop[2] and _ends_sentence(text, stop)):
            yield text[start : stop.end()].strip()
            start = stop.end()
    yield text[start:].strip()


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    following = text[stop.end() : stop.end() + 1]
    if stop[1] != ".":
        # "Really?" she asked; well... maybe. A bare ? or ! ends one even in lower-case text.
        bare = stop.end(1) == stop.start(2) and stop[1][-1] not in ".…"
        return bare or not following.islower()
    before = _LAST_WORD.search(text, max(0, stop.start() - 12), stop.start())
    word = before[0] if before else ""
    if word.lower() in _TITLES:
        return False
    if following.isdigit() and _BEFORE_NUMBERS.fullmatch(word.lower()):
        return False
    if _INITIALS.fullmatch(word) and (len(word) > 1 or word.isupper()):
        return bool(_OPENER.match(text, stop.end()))
    return not (following.islower() and word.lower() in ("etc", "inc", "ltd", "co", "jr", "al"))


def measure(unit: Unit, text: str) -> int:
    if unit == "characters":
        return len(text)
    if unit == "tweet":
        return tweet_weight(text)
    if unit == "paragraphs":
        return len(paragraphs(text))
    parts = {"words": words, "sentences": sentences, "lines": lines, "bullets": bullets}
    return len(parts[unit](text))
