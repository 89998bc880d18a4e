"""The numbers and months that an English text spells out."""

import re
from collections.abc import Iterator

SCALES = {"thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_OTHERS = {
    "1": "single once", "2": "pair twice double dual", "3": "triple", "0.5": "half",
    "0.25": "quarter", "12": "dozen noon midnight",
}  # fmt: skip
_OTHER_WORDS = {word: value for value, words in _OTHERS.items() for word in words.split()}
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
MONTHS = {name[:end]: n for n, name in enumerate(MONTH_NAMES, 1) for end in (3, None)} | {"sept": 9}
_ARTICLE = re.compile(r"\ba (?=hundred|thousand|[mb]illion)")
_LAST_HYPHEN = re.compile(
    r"(?<!ty)-|-(?!one|two|three|four|fi[vfr]|six|seven|eight|nin|second|third)"
)
_WORD = re.compile(r"\w+")


def in_digits(text: str) -> str:
    """With "two hundred and five" as 205, and "two three" as 2 3."""
    from text_to_num import alpha2digit

    text = _ARTICLE.sub("", text)
    # The library reads "twenty-five", but takes "twenty-five-word" for one unknown word.
    return "-".join(alpha2digit(part, "en", 0) for part in _LAST_HYPHEN.split(text))


def spelled_months(text: str) -> set[int]:
    return {MONTHS[word] for word in _WORD.findall(text.lower()) if word in MONTHS}


def spelled_numbers(text: str) -> Iterator[str]:
    words = re.sub(r"\d+", ",", text.lower())
    yield from re.findall(r"\d+(?:\.\d+)?", in_digits(words))
    yield from (_OTHER_WORDS[word] for word in _WORD.findall(words) if word in _OTHER_WORDS)
