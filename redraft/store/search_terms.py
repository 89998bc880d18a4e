"""What a run is found by: one line of its words and metadata, and what to look for in that line."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping

from pydantic import JsonValue

# Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana, Han. And emoji.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\U00020000-\U0003ffff\u2600-\u27bf\U0001f300-\U0001faff"
)
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # of India's scripts; they are not letters to `\w`
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+")
_ASCII_WORD = re.compile("[a-z0-9]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652]")


def terms_of(task: str | None, inputs: JsonValue, metadata: Mapping[str, JsonValue]) -> str:
    """Each term once, with a space on both sides."""
    words = _words(" ".join(_texts([task, inputs])))
    return " ".join(["", *words, *map(_pair, metadata.items()), ""])


def needles_of(search: str, metadata: Mapping[str, JsonValue]) -> list[str] | None:
    """A run matches if its terms hold all of these. None if no run could."""
    words = _words(search)
    if search.strip() and not words:
        return None
    return [*(f" {_pair(item)} " for item in metadata.items()), *map(_needle, words)]


def _needle(word: str) -> str:
    """`kettle` finds `kettles`, but `12` must not find `120`."""
    if _IS_UNSPACED.match(word):
        return word
    return f" {word} " if word[-1].isdigit() else f" {word}"


def _words(text: str) -> list[str]:
    if text.isascii():
        return list(dict.fromkeys(_ASCII_WORD.findall(text.lower())))
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return list(dict.fromkeys(_WORD.findall(unicodedata.normalize("NFC", bare))))


def _texts(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif value is not None:
        yield str(value)


def _pair(item: tuple[str, JsonValue]) -> str:
    """By the value's text, since a URL or a command line cannot tell 5 from "5"."""
    key, value = item
    text = (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    )
    return "=" + hashlib.blake2b(json.dumps([key, text]).encode(), digest_size=12).hexdigest()
