"""What a program fills in or reads in a message: placeholders, printf's arguments and tags."""

import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

_NAMED = (
    r"\{\{\{?[^{}]*+\}\}\}?|[$%#]\{[^{}]*+\}|\{%[^%]{1,200}%\}|<%[^%]{1,200}%>"
    r"|\{ ?[\w.$-]*+ ?(?:[:!,][^{}]*+)?\}|%#@\w++@|%[A-Za-z_]\w{2,}+%(?!\w)"
    r"|\$t\([^()]++\)|\\\(\w++\)"
)
# "100%iger" is prose.
_PRINTF = (
    r"(?!(?<=\d)%[^\W\d_]{2})%(?:(?P<position>\d++)\$|(?P<key>\(\w++\)))?"
    r"(?P<spec>[-+0#,]?\d*+(?:\.\d++)?(?:ll?|z)?[sdiufgxX@])"
)
# These may be prose too ("$5", "%20"), so they are looked for only where a source has them.
# Of those that are numbered, it must have the first.
_DOUBTFUL = (
    r"%L?[1-9](?![\d$])",
    r"\$[1-9](?![.,]?\d)",
    r"(?<![\w:/]):[a-z]\w++(?!:)",
    r"(?<!\w)\$[A-Za-z_]\w++\$?",
    r"\[\[\w++\]\]",
    r"%[A-Zcempn](?!\w)",
)
TAG = r"</?(?:[A-Za-z][\w:-]*+(?:\s[^<>]{0,2000}+)?|\d+)/?>"
_WORDS_OF_A_TAG = re.compile(r"""\b(title|alt|placeholder|aria-label)=(?:"[^"]*"|'[^']*')""")


class Kept(NamedTuple):
    identity: str
    """What two ways of writing the same thing share."""
    text: str
    span: tuple[int, int]


def placeholders(text: str, source: str = "") -> Iterator[Kept]:
    """In the syntaxes that `source` may be in. A lone % counts where that is a printf format."""
    doubtful = [each for each in _DOUBTFUL if re.search(each.replace("[1-9]", "1"), source)]
    syntax = "|".join([_NAMED, "%%", _PRINTF, *doubtful, "%"])
    signs = [m for m in re.finditer(syntax, source) if m["spec"] or m[0] in ("%", "%%")]
    is_format = bool(signs) and all(sign[0] != "%" for sign in signs)
    order = count(1)
    for found in re.finditer(syntax, text):
        if found["spec"]:  # with no position of its own, each takes the next argument
            argument = found["key"] or f"{found['position'] or next(order)}$"
            yield Kept(f"%{argument}{found['spec']}", found[0], found.span())
        elif found[0] != "%%" and (found[0] != "%" or is_format):
            yield Kept("".join(found[0].split()), found[0], found.span())


def tags(text: str) -> Iterator[Kept]:
    for tag in re.finditer(TAG, text):
        plain = _WORDS_OF_A_TAG.sub(r"\1", tag[0]).replace("'", '"')
        yield Kept(" ".join(re.sub(r"\s*/?>$", ">", plain).split()), tag[0], tag.span())


def tags_nest(text: str) -> bool:
    """Whether each closing tag closes the latest open one. Those that never close do not count."""
    names = [re.split(r"[\s>]", tag.identity[1:])[0] for tag in tags(text)]
    present, still_open = set(names), list[str]()
    for name in names:
        if f"/{name}" in present:
            still_open.append(name)
        elif name.startswith("/") and (not still_open or still_open.pop() != name[1:]):
            return False
    return True
