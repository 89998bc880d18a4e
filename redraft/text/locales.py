"""What Unicode's CLDR knows of each language, through Babel."""

from contextlib import suppress
from functools import lru_cache

from babel import Locale, UnknownLocaleError
from babel.core import get_global

from redraft.text.characters import in_script

_LATIN = ("en", "de", "fr", "es", "it", "pt", "nl", "pl", "sv")
_BY_SCRIPT = {"Cyrillic": ("ru", "uk"), "Han": ("ja", "zh", "zh_Hant"), "Hangul": ("ko",)}


@lru_cache(256)
def locale(code: str) -> Locale:
    """A region that CLDR does not list with the language, as in `de-US`, is ignored."""
    parts = code.strip().replace("-", "_")
    try:
        return Locale.parse(parts)
    except UnknownLocaleError:
        return Locale.parse(parts.partition("_")[0])


def fault_in_code(option: str, code: str) -> str | None:
    """For a check's option. One with a placeholder is judged once it is filled."""
    with suppress(Exception):  # Babel raises several kinds
        if "{{" in code or locale(code):
            return None
    return f".{option}: {code[:40]!r} names no language; use an ISO 639-1 code, such as de or pt-BR"


def script_of(code: str) -> str | None:
    """By ISO 15924. None for plain `zh` and `sr`, which are each written in two."""
    where = locale(code)
    if where.script or where.language in ("zh", "sr"):
        return where.script
    return str(get_global("likely_subtags").get(where.language, "_Latn")).split("_")[1]


def language_name(code: str) -> str | None:
    """In English."""
    name: str | None = locale("en").languages.get(code)
    return name


def languages_to_read(text: str) -> tuple[str, ...]:
    """Those whose words for months, units and money are looked for in it.

    Telling the one that it is in would take a large model, and a record may mix several.
    """
    scripts = {} if text.isascii() else _BY_SCRIPT
    others = (code for name, codes in scripts.items() if in_script(text, name) for code in codes)
    return (*_LATIN, *others)
