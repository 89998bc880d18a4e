"""Lines, paragraphs and sentences, in any language that marks a sentence's end."""

import re
from collections.abc import Iterator
from itertools import pairwise

_ALPHANUMERIC = re.compile(r"[^\W_]")
_BULLET = re.compile(r"[-*+–]\s+\S|[•◦▪‣●]\s*\S")
_LIST_MARKER = re.compile(r"(?:[-*+–•◦▪‣●]|\d{1,3}[.)])\s+")
_RULE = re.compile(r"[-*_=][-*_= \t]{2,}+")
_HEADING = re.compile(r"#{1,6}\s")
_BOLD_TITLE = re.compile(r"\*\*[^*]*[^*.!?]\*\*")
_STOP = re.compile(r"([.!?…।॥؟۔։።፧]++)[\"'”“’»«)\]*_]*+(?:\[\d+\])*+(\s*+)|[。！？။។]++")
_LAST_WORD = re.compile(r"[\w.]*$")
_INITIALS = re.compile(r"(?:[^\W\d_]\.)*[^\W\d_]")
_NEVER_LAST = re.compile(
    r"mrs?|ms|dr|prof|st|mt|vs|cf|e\.g|i\.e|gen|rev|capt"
    r"|bzw|ggf|inkl|zzgl|evtl|vgl|hr|z\.b|d\.h|mme|mlle|sra|dra"
)
_BEFORE_NUMBERS = re.compile(
    r"no|nr|fig|vol|pp?|ch|sec|ca|approx|est|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
)
_BEFORE_LOWER_CASE = ("etc", "inc", "ltd", "co", "jr", "al", "usw", "ca", "approx")
_OPENER = re.compile(r"(?:The|This|That|These|It|He|She|We|They|You|I|A|But|Then|There|In)\b(?!\.)")
_SPACED_ABBREVIATION = re.compile(r"[^\W\d_]\.")  # the second half of "z. B."
# German and its neighbours write "the fifth" as "5.".
_ORDINAL = re.compile(
    r"\b(?:am|im|vom|zu[mr]|beim|de[mnrs]|die|das|jede[mnrs]?|[msd]?eine[mnrs]?|ihre[mnrs]?"
    r"|unsere?[mnrs]?) \d{1,3}$",
    re.IGNORECASE,
)
_MONTH = re.compile(
    r"(?:Januar|Jänner|Februar|März|Ma[ij]|Ju[nl]i|Oktober|De[zs]ember|mar[t]?s)\b"
    r"|(?:April|August|September|November) \d{4}\b|(?:januar|februar|ma[ij]|ju[nl]i|oktober)\b"
)


def lines(text: str) -> list[str]:
    return [stripped for line in text.splitlines() if (stripped := line.strip())]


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
        for a, b in _split(item):
            if _ALPHANUMERIC.search(piece := item[a:b]):
                spans.append((start + b - len(piece.lstrip()), start + a + len(piece.rstrip())))
    return spans


def sentences(text: str) -> list[str]:
    return [" ".join(text[start:end].split()) for start, end in sentence_spans(text)]


def split_sentences(paragraph: str) -> list[str]:
    return [part for start, end in _split(paragraph) if (part := paragraph[start:end].strip())]


def _split(paragraph: str) -> Iterator[tuple[int, int]]:
    """Each sentence's span includes the white space after it."""
    stops = _STOP.finditer(paragraph)
    ends = (s.end() for s in stops if s[1] is None or (s[2] and _ends_sentence(paragraph, s)))
    return pairwise([0, *ends, len(paragraph)])


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    following = text[stop.end() : stop.end() + 1]
    if stop[1] != ".":
        # "Really?" she asked; well... maybe. A bare ? or ! ends one even in lower-case text.
        bare = stop.end(1) == stop.start(2) and stop[1][-1] not in ".…"
        return bare or not following.islower()
    word = _LAST_WORD.findall(text, max(0, stop.start() - 12), stop.start())[0]
    if _NEVER_LAST.fullmatch(word.lower()):
        return False
    if following.isdigit() and _BEFORE_NUMBERS.fullmatch(word.lower()):
        return False
    if word.isdigit() and len(word) < 4:
        ordinal = _ORDINAL.search(text, max(0, stop.start() - 16), stop.start())
        return not (ordinal or _MONTH.match(text, stop.end()))
    if _INITIALS.fullmatch(word):
        if len(word) > 1 or word.isupper():
            return bool(_OPENER.match(text, stop.end()))
        second_half = text[max(0, stop.start() - 3) : stop.start() - 1] == ". "
        return not (second_half or _SPACED_ABBREVIATION.match(text, stop.end()))
    return not (following.islower() and word.lower() in _BEFORE_LOWER_CASE)
