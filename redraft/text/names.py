"""Capitalised names that a source lacks. The exceptions are those of English."""

import re
from collections.abc import Iterator

from redraft.text.characters import folded
from redraft.text.dates import months_named

_WORD = re.compile(r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f])*+")
_LINE = re.compile(r"[^\n]+")
# What stands before a word that has a capital whether or not it is a name.
_OPENS = re.compile(r"[.!?:…|•>—\0]|\s[\"“‘'(\[–-]|[\u2600-\u27bf\U0001f300-\U0001faff]")
_TITLES = frozenset(["mr", "mrs", "ms", "dr", "prof", "st"])
_NO_NAMES = _TITLES | {"i", "ok", "am", "pm"}
_PEOPLE = re.compile(r"(.{3,}?)(?:ian|ean|an|ese|ish|ine|ism|i)s?")
_HEADING = re.compile(r"\s*+(?:#|<h\d|\*\*[^*]*+\*\*:?\s*+$)")
_LABEL = re.compile(r"[\s*_•-]*+(?:[^\W\d_]++[ &]*+){1,3}+[*_]*+:")


def new_names(text: str, source: str) -> list[tuple[int, int]]:
    """Their spans. Neighbouring words make one name."""
    words = _WORD.findall(source)
    given, capitals = set(map(folded, words)), [folded(word) for word in words if word[0].isupper()]
    stems = {word[:length] for word in capitals for length in range(3, 12)}
    letters = "".join(word[:1] for word in capitals)
    initials = {letters[at : at + length] for at in range(len(letters)) for length in range(2, 6)}

    def is_given(word: str) -> bool:
        if (key := folded(word)) in _NO_NAMES or {key, key + "s", key.removesuffix("s")} & given:
            return True
        if word.isupper():  # "USA" for the United States of America
            return key in initials
        people = _PEOPLE.fullmatch(key[:40])  # "Italian" for Italy
        return people is not None and people[1] in stems

    spans: list[tuple[int, int]] = []
    for word in _capitalised(text):
        if months_named(word[0], ("en",)) or is_given(word[0]):
            continue
        joined = spans and text[spans[-1][1] : word.start()] in (" ", "-", "'", "’")
        spans.append((spans.pop()[0] if joined else word.start(), word.end()))
    return spans


def _capitalised(text: str) -> Iterator[re.Match[str]]:
    """Words whose capital is not explained by where they stand."""
    for line in _LINE.finditer(text):
        label = _LABEL.match(text, *line.span())
        words = _WORD.finditer(text, label.end() if label else line.start(), line.end())
        in_title_case = _HEADING.match(line[0])
        previous = None
        for word in words:
            opens = previous is None or (
                bool(_OPENS.search(text, previous.end(), word.start()))
                and previous[0].lower() not in _TITLES
            )
            previous = word
            if word[0] == word[0].lower() or len(word[0]) == 1:
                continue
            if not (opens or in_title_case) or not (word[0].istitle() or word[0].isupper()):
                yield word
