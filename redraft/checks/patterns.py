"""Users' regular expressions. They run on RE2, which never backtracks."""

import re
from functools import lru_cache
from typing import Any

import re2

from redraft.checks.base import CannotRun
from redraft.unicode import whole

_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$-]")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)", re.DOTALL)


def escape(value: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", value)


@lru_cache(maxsize=128)
def compile_pattern(pattern: str, case_sensitive: bool = True) -> Any:
    options = re2.Options()
    options.log_errors = False  # it would print the user's pattern
    options.never_capture = True
    options.case_sensitive = case_sensitive
    # JSON Schema and Python spell a code point \u00e9; RE2 spells it \x{00e9}.
    spelt = _ESCAPE.sub(lambda m: f"\\x{{{m[1]}}}" if m[1] else m[0], pattern)
    try:
        return re2.compile(whole(spelt), options)
    except re2.error as error:
        raise CannotRun(error.args[0].decode(errors="replace")[:120], lasting=True) from None


def fault_in_pattern(pattern: str, case_sensitive: bool = True) -> str | None:
    try:
        compile_pattern(pattern, case_sensitive)
    except CannotRun as error:
        return (
            f"{pattern[:80]!r} is not a valid RE2 pattern ({error}); "
            "correct it (RE2 has no look-around and no back-references)"
        )
    return None
