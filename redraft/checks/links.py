"""URLs in prose, and the sites they belong to."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from tldextract import TLDExtract


@cache
def _extractor() -> TLDExtract:
    from tldextract import TLDExtract

    # The bundled list only: nothing is fetched and nothing is written.
    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


@cache
def _top_level_domains() -> frozenset[str]:
    return frozenset(suffix.rpartition(".")[2] for suffix in _extractor().tlds)


def is_top_level_domain(label: str) -> bool:
    label = label.lower()
    # The common answers come first, to spare most texts the loading of the list.
    if label in ("com", "org", "net", "io", "co") or label.startswith("xn--"):
        return True
    return len(label) > 1 and label.isalpha() and label in _top_level_domains()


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


def origin(source: str) -> str:
    """What makes a source independent of another: its registrable domain, or its file."""
    try:
        parts = urlsplit(source)
        host = parts.hostname if parts.scheme in ("http", "https") else None
    except ValueError:
        host = None
    if not host:
        return source.partition("#")[0]
    found = _extractor()(host)
    if found.ipv4 or ":" in host:
        return host
    return found.top_domain_under_public_suffix or ".".join(host.split(".")[-2:])
