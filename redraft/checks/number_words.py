"""The numbers and months that an English text spells out."""

import re
from collections.abc import Iterator

SCALES = {"thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}


def _counted(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + step * index for index, word in enumerate(words.split())}


_SMALL = {
    **_counted("zero one two three four five six seven eight nine ten eleven twelve", 0),
    **_counted("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 13),
    **_counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10),
    **_counted("first second third fourth fifth sixth seventh eighth ninth tenth", 1),
    **_counted("eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth", 11),
    **_counted("eighteenth nineteenth twentieth", 18),
    "thirtieth": 30,
}
_TIMES = {"dozen": 12, "hundred": 100}
_OTHERS = {
    "single": "1",
    "once": "1",
    "pair": "2",
    "twice": "2",
    "double": "2",
    "dual": "2",
    "triple": "3",
    "half": "0.5",
    "quarter": "0.25",
    "noon": "12",
    "midnight": "12",
}
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
MONTHS = {name[:end]: n for n, name in enumerate(MONTH_NAMES, 1) for end in (3, None)} | {"sept": 9}
_TOKEN = re.compile(r"\w+|[^\w\s-]|\n")


def spelled_months(text: str) -> set[int]:
    return {MONTHS[word] for word in _TOKEN.findall(text.lower()) if word in MONTHS}


def spelled_numbers(text: str) -> Iterator[str]:
    """In digits: "two hundred and five" is 205, and "two three" is 2 and 3."""
    total, group, reading = 0, 0, False
    for word in [*_TOKEN.findall(text.lower()), "."]:
        if word in _SMALL:
            value = _SMALL[word]
            continues = group % 100 == 0 or (group % 10 == 0 and group % 100 > 10 > value)
            if reading and not (continues and total + group):
                yield str(total + group)
                total = group = 0
            group, reading = group + value, True
        elif word in _TIMES and group < 100:
            group, reading = (group or 1) * _TIMES[word], True
        elif word in SCALES:
            total, group, reading = total + (group or 1) * 10 ** SCALES[word], 0, True
        elif not (word == "and" and total + group >= 100):
            if reading:
                yield str(total + group)
            total, group, reading = 0, 0, False
            if word in _OTHERS:
                yield _OTHERS[word]
