"""What Unicode's CLDR knows of each language, through Babel."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from babel import Locale


@cache
def locale(code: str) -> Locale:
    from babel import Locale

    return Locale.parse(code)


def language_name(code: str) -> str | None:
    """In English."""
    name: str | None = locale("en").languages.get(code)
    return name
