"""The values in a text that its source lacks. Every pattern here takes linear time."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

from redraft.checks.links import is_top_level_domain, trim_url
from redraft.checks.measures import HAN_AND_KANA, nfc
from redraft.checks.source_names import new_names
from redraft.checks.source_numbers import list_numbering, new_numbers
from redraft.checks.source_phones import GivenPhones

Kind = Literal["numbers", "urls", "emails", "phones", "names"]


class Value(NamedTuple):
    """`start` and `end` are in code points of the text that was checked."""

    kind: Kind
    text: str
    start: int
    end: int


_LETTER = rf"[^\W_{HAN_AND_KANA}]"
_HOST = rf"(?:{_LETTER}|-)++(?:\.{_LETTER}(?:{_LETTER}|-)*+)++"
_MAILBOX = rf"(?:{_LETTER}|[_.+%'-])"
# Brackets belong to a link only in pairs, so a Markdown link ends where it should.
_REST = (
    rf"(?:(?!(?<=[a-z0-9])[{HAN_AND_KANA}])[^\s\0()\[\]<>\"`|\\“”—。，、；！？（）「」]"
    r"|\([^\s()]*+\)|\[[^\s\[\]]*+\])"
)
_ADDRESS = re.compile(
    rf"(?P<link>(?:https?|ftp)://{_REST}++)"
    rf"|(?<!{_MAILBOX})[_.'-]*+(?P<email>{_MAILBOX}++@{_HOST})"
    rf"|(?<!{_LETTER}|-)(?P<host>{_HOST})",
    re.IGNORECASE,
)
_AFTER_HOST = re.compile(rf"(?::\d++)?(?:[/?#]{_REST}*+)?")
_LINK_PARTS = re.compile(r"(?:[a-z]+://)?(?:www\.)?([^/?#]*)([^?#]*)([^#]*)(.*)", re.IGNORECASE)
# Top-level domains too, but "setup.py" is nearly always a file.
_FILE_ENDINGS = frozenset(["md", "py", "sh", "rs", "so", "ps", "zip", "mov", "java"])
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\([nrt/])")
# Digits that are markup: an entity, an escape, a heading's tag, a footnote, "m2" for "m²".
_MARKUP = re.compile(
    r"&#x?[0-9a-f]{1,6};|\\u[0-9a-f]{4}|</?h[1-6]|(?<!:)(?<!: )\[\^?\d{1,3}\]"
    r"|(?:(?<=[\d\s/]m)|(?<=[\d\s/][ckm]m))[23]\b",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"[^\D0-9]")
_LOOK_ALIKES = str.maketrans("‐‑‒−٫٬＋％：", "----.,+%:")


def not_in_source(text: str, source: str, kinds: Collection[Kind]) -> list[Value]:
    """Each value of these kinds that the source does not hold in any form, in the text's order."""
    source = _plain(_ESCAPE.sub(_unescape, source))
    sent = list(_addresses(source))
    given = {form for address in sent for form in _allowed_by(address)}
    given_phones = GivenPhones(_blank(source, _spans(sent)))

    # Each stage blanks what it has read, so the digits of a link are not also a number.
    rest = _plain(text)
    addresses = list(_addresses(rest))
    found = [(a.kind, a.start, a.end) for a in addresses if _identity(a) not in given]
    rest = _blank(rest, _spans(addresses))
    rest = _blank(rest, (markup.span() for markup in _MARKUP.finditer(rest)))
    if "phones" in kinds or "numbers" in kinds:
        phones = [p for p in given_phones.find_in(rest) if p.given or "phones" in kinds]
        found += [("phones", p.start, p.end) for p in phones if not p.given]
        rest = _blank(rest, ((p.start, p.end) for p in phones))
    if "numbers" in kinds:
        facts = _blank(_blank(source, _spans(sent)), given_phones.spans)
        spans = new_numbers(*(_blank(t, list_numbering(t)) for t in (rest, facts)))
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


def _spans(values: Iterable[Value]) -> Iterator[tuple[int, int]]:
    return ((value.start, value.end) for value in values)


def _blank(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Not with spaces, which would join the digits on either side into one number."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], "\0" * (end - start)]
        done = end
    return "".join(pieces) + text[done:]


def _addresses(text: str) -> Iterator[Value]:
    position = 0
    while match := _ADDRESS.search(text, position):
        position = match.end()
        if match["email"]:
            if not match["email"].rpartition(".")[2].isdigit():  # "react@18.2" is a version
                yield Value("emails", match["email"], *match.span("email"))
        elif match["link"] or _is_site(match["host"], has_path=text.startswith("/", position)):
            if match["host"] and (path := _AFTER_HOST.match(text, position)):
                position = path.end()
            link = trim_url(text[match.start() : position])
            if text[match.start() - 1 : match.start()] == "_":  # Markdown's emphasis
                link = trim_url(link.rstrip("_"))
            yield Value("urls", link, match.start(), match.start() + len(link))


def _is_site(host: str, *, has_path: bool) -> bool:
    ending = host.rpartition(".")[2]
    if host.lower().startswith("www.") or ending.lower() == "com":
        return True
    # "It boils fast.It is steel" only lacks a space.
    if ending.istitle() or (ending in _FILE_ENDINGS and not has_path):
        return False
    return is_top_level_domain(ending)


def _identity(address: Value) -> str:
    """What two ways of writing the same address share. A path's case matters; a host's doesn't."""
    if address.kind == "emails":
        return nfc(address.text).lower()
    parts = _LINK_PARTS.match(address.text.replace("&amp;", "&"))
    assert parts  # every part is optional
    host, path, query, fragment = parts.groups()
    return nfc(host.lower() + unquote(path.rstrip("/") + query + fragment))


def _allowed_by(address: Value) -> set[str]:
    """The address itself, its page and its site."""
    whole = _identity(address)
    if address.kind == "emails":
        return {whole, whole.rpartition("@")[2]}
    return {whole, whole.partition("#")[0], re.split(r"[/?#]", whole, maxsplit=1)[0]}
