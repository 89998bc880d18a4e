"""The values in a text that its source lacks."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from redraft.schemas.checks import ValueKind
from redraft.text.addresses import Address, addresses, allowed_by, identity
from redraft.text.characters import blank
from redraft.text.names import new_names
from redraft.text.numbers import list_numbering, new_numbers
from redraft.text.phones import GivenPhones
from redraft.unicode import whole


class Value(NamedTuple):
    """`start` and `end` are in code points of the text that was checked."""

    kind: ValueKind
    text: str
    start: int
    end: int


_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\([nrt/])")
# Digits that are markup: an entity, an escape, a heading's tag, a footnote, "m2" for "m²".
_MARKUP = re.compile(
    r"&#x?[0-9a-f]{1,6};|\\u[0-9a-f]{4}|</?h[1-6]|(?<!:)(?<!: )\[\^?\d{1,3}\]"
    r"|(?:(?<=[\d\s/]m)|(?<=[\d\s/][ckm]m))[23]\b",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"[^\D0-9]")
_LOOK_ALIKES = str.maketrans("‐‑‒−٫٬＋％：", "----.,+%:")


def not_in_source(text: str, source: str, kinds: Collection[ValueKind]) -> list[Value]:
    """Each value of these kinds that the source does not hold in any form, in the text's order."""
    source = _plain(whole(_ESCAPE.sub(_unescape, source)))
    sent = list(addresses(source))
    given = {form for address in sent for form in allowed_by(address)}
    given_phones = GivenPhones(blank(source, _spans(sent)))

    # Each stage blanks what it has read, so the digits of a link are not also a number.
    rest = _plain(text)
    written = list(addresses(rest))
    found: list[tuple[ValueKind, int, int]] = [
        (a.kind, a.start, a.end) for a in written if identity(a) not in given
    ]
    rest = blank(rest, _spans(written))
    rest = blank(rest, (markup.span() for markup in _MARKUP.finditer(rest)))
    if "phones" in kinds or "numbers" in kinds:
        phones = [p for p in given_phones.find_in(rest) if p.given or "phones" in kinds]
        found += [("phones", p.start, p.end) for p in phones if not p.given]
        rest = blank(rest, ((p.start, p.end) for p in phones))
    if "numbers" in kinds:
        facts = blank(blank(source, _spans(sent)), given_phones.spans)
        spans = new_numbers(*(blank(t, list_numbering(t)) for t in (rest, facts)))
        found += [("numbers", start, end) for start, end in spans]
    if "names" in kinds:
        found += [("names", start, end) for start, end in new_names(rest, source)]
    values = (Value(kind, text[start:end], start, end) for kind, start, end in found)
    return sorted((v for v in values if v.kind in kinds), key=lambda value: value.start)


def _plain(text: str) -> str:
    """With ASCII digits and hyphens, and of the same length, so that positions hold."""
    return _DIGIT.sub(lambda d: str(unicodedata.decimal(d[0])), text).translate(_LOOK_ALIKES)


def _unescape(escape: re.Match[str]) -> str:
    """A tool's result is often JSON."""
    if escape[1]:
        return chr(int(escape[1], 16))
    return "/" if escape[2] == "/" else "\n"


def _spans(values: Iterable[Address]) -> Iterator[tuple[int, int]]:
    return ((value.start, value.end) for value in values)
