"""Links and e-mail addresses in prose, and the sites that they belong to."""

import re
from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from redraft.schemas.checks import ValueKind
from redraft.text.characters import HAN_AND_KANA, nfc

_LETTER = rf"[^\W_{HAN_AND_KANA}]"
_HOST = rf"(?:{_LETTER}|-)++(?:\.{_LETTER}(?:{_LETTER}|-)*+)++"
_MAILBOX = rf"(?:{_LETTER}|[_.+%'-])"
# Brackets belong to a link only in pairs, so a Markdown link ends where it should, and
# so does one before a footnote's mark.
_REST = (
    rf"(?:(?!(?<=[a-z0-9])[{HAN_AND_KANA}])[^\s\0()\[\]<>{{}}\"`|\\“”—。，、；！？（）「」]"
    r"|\([^\s()]*+\)|\[(?!\d+\])[^\s\[\]]*+\])"
)
_ADDRESS = re.compile(
    rf"(?P<link>(?:https?|ftp|file)://{_REST}++)"
    rf"|(?<!{_MAILBOX})[_.'-]*+(?P<email>{_MAILBOX}++@{_HOST})"
    rf"|(?<!{_LETTER}|-)(?P<host>{_HOST})",
    re.IGNORECASE,
)
_AFTER_HOST = re.compile(rf"(?::\d++)?(?:[/?#]{_REST}*+)?")
_LINK_PARTS = re.compile(r"(?:[a-z]+://)?(?:www\.)?([^/?#]*)([^?#]*)(.*)", re.IGNORECASE)
# Top-level domains too, but "setup.py" is nearly always a file.
_FILE_ENDINGS = frozenset(["md", "py", "sh", "rs", "so", "ps", "zip", "mov", "java"])


class Value(NamedTuple):
    """An address or another value, with its place in the text, in code points."""

    kind: ValueKind
    text: str
    span: tuple[int, int]

    @property
    def is_explicit(self) -> bool:
        """It is a link by its very form, unlike a bare "example.org"."""
        return "://" in self.text or self.text.lower().startswith("www.")


def addresses(text: str) -> Iterator[Value]:
    position = 0
    while match := _ADDRESS.search(text, position):
        position = match.end()
        if match["email"]:
            if not match["email"].rpartition(".")[2].isdigit():  # "react@18.2" is a version
                yield Value("emails", match["email"], match.span("email"))
        elif match["link"] or _is_site(match["host"], has_path=text.startswith("/", position)):
            if match["host"] and (path := _AFTER_HOST.match(text, position)):
                position = path.end()
            link = trim_url(text[match.start() : position])
            if text[match.start() - 1 : match.start()] == "_":  # Markdown's emphasis
                link = trim_url(link.rstrip("_"))
            yield Value("urls", link, (match.start(), match.start() + len(link)))


def links(text: str) -> list[str]:
    return [each.text for each in addresses(text) if each.is_explicit]


def _is_site(host: str, *, has_path: bool) -> bool:
    ending = host.rpartition(".")[2]
    if host.lower().startswith("www.") or ending.lower() == "com":
        return True
    # "It boils fast.It is steel" only lacks a space.
    if ending.istitle() or not ending[1:].isalpha() or (ending in _FILE_ENDINGS and not has_path):
        return False
    return is_top_level_domain(ending)


def identity(address: Value) -> str:
    """What two ways of writing the same address share. A path's case matters; a host's doesn't."""
    if address.kind == "emails":
        return nfc(address.text).lower()
    host, path, rest = _LINK_PARTS.findall(address.text.replace("&amp;", "&"))[0]
    return nfc(host.lower() + unquote(path.rstrip("/") + rest))


def allowed_by(address: Value) -> set[str]:
    """The address itself, its page and its site."""
    whole = identity(address)
    if address.kind == "emails":
        return {whole, whole.rpartition("@")[2]}
    return {whole, whole.partition("#")[0], re.split(r"[/?#]", whole, maxsplit=1)[0]}


@cache
def _extractor() -> Any:
    from tldextract import TLDExtract

    # The bundled list only: nothing is fetched and nothing is written.
    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


@cache
def _top_level_domains() -> frozenset[str]:
    return frozenset(suffix.rpartition(".")[2] for suffix in _extractor().tlds)


def is_top_level_domain(label: str) -> bool:
    return label.lower().startswith("xn--") or label.lower() in _top_level_domains()


def trim_url(url: str) -> str:
    """Without the punctuation of the sentence around it. Its own brackets stay."""
    unopened = {")": url.count(")") - url.count("("), "]": url.count("]") - url.count("[")}
    end = len(url)
    while end:
        last = url[end - 1]
        if unopened.get(last, 0) > 0:
            unopened[last] -= 1
        elif last not in ".,;:!?'\"*”’»…":
            break
        end -= 1
    return url[:end]


def origin(source: str) -> Hashable:
    """What makes a source independent of another: its registrable domain, or its file."""
    if not source.strip().lower().startswith(("http://", "https://")):
        return source.partition("#")[0]
    found = _extractor()(source.lower())
    # Under an ending that is not listed, such as .test, the last two labels stand for it.
    return found.domain, found.suffix or found.subdomain.rpartition(".")[2]
