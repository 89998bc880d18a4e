"""A file of terms, as people write one."""

import re
from pathlib import Path

from redraft.errors import InvalidRequest
from redraft.files.text import read_text

_AROUND = re.compile(r"^(?:[-*+–]\s+|[•◦▪●]\s*|\d{1,4}[.)]\s+)|(?<=[^\s,;])[\s,;]+$")
_QUOTED = re.compile(r"\"([^\"]+)\"|'(.+)'|[“„]([^“”]+)[”“]|‘(.+)’|«([^»]+)»|`([^`]+)`")
_SEVERAL = re.compile(r"(?<!\d),|,(?!\d)|[;\t|→]|[-=]>|\s{2}| [#=] |: ")


def read_terms(file: Path) -> list[str]:
    """One a line, bulleted, quoted or bare. A line that may hold several is refused."""
    terms = []
    for number, line in enumerate(map(str.strip, read_text(file).splitlines()), 1):
        term = _AROUND.sub("", line)
        if not term or term.startswith("# "):
            continue
        quoted = _QUOTED.fullmatch(term)
        if quoted and not re.search("['’],", term):
            term = quoted[quoted.lastindex or 0].strip()
        elif (between := _SEVERAL.search(term)) and any(map(str.isalnum, term)):
            raise InvalidRequest(
                f"{file}, line {number}: {line[:60]!r} has {between[0]!r} in it, and so may be "
                "several terms or columns. Give one term a line, or put the whole term in quotes."
            )
        terms.append(term)
    if not terms:
        raise InvalidRequest(f"{file} is empty; give one term a line")
    return list(dict.fromkeys(terms))
