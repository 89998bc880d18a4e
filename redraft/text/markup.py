"""What a reader sees of HTML, Markdown or JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, Literal

from redraft.unicode import whole_json

_MAYBE_MARKUP = re.compile(r"[<&*_`~\\]|\]\(")
_BLOCKS = (
    "p, div, section, article, header, footer, aside, nav, main, blockquote, pre, ul, ol, dl, "
    "table, figure, hr, h1, h2, h3, h4, h5, h6"
)
# Parsing turns a NUL into another character, so these cannot come from the text itself.
_BLOCK, _LINE = "\0\0", "\0"
_BREAKS = re.compile(r"[\0 ]*\0[\0 ]*")
_SPACES = re.compile(r"[ \t\r\n\f]+")
_OPENING = re.compile(r"(`{3,}+|~{3,}+)(?:[ \t]*+[\w+-]*+[ \t]*+\r?\n|(?i:json)?)")


def unfence(text: str) -> str:
    """What is inside a Markdown fence that wraps the whole text; otherwise the text, stripped."""
    text = text.strip()
    opening = _OPENING.match(text)
    if not opening or not text.endswith(fence := opening[1], opening.end()):
        return text
    inside = text[opening.end() :].rstrip(fence[0])
    several_blocks = f"\n{fence}" in inside
    return text if several_blocks else inside.strip()


def visible(text: str, markup: Literal["html", "markdown"], *, marked: bool = False) -> str:
    """A blank line parts blocks. `marked` puts "* " before items and "# " before headings."""
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(_markdown().render(text) if markup == "markdown" else text)
    page.strip_tags(["script", "style", "head", "template"])
    for selector, before, after in (
        (_BLOCKS, _BLOCK, _BLOCK),
        ("li, tr, dt, dd", _LINE, ""),
        ("br", _LINE, ""),
        ("td, th", " ", " "),
        ("ul > li" if marked else None, "* ", ""),
        ("ol > li" if marked else None, "1. ", ""),
        ("h1, h2, h3, h4, h5, h6" if marked else None, "# ", ""),
    ):
        for node in page.css(selector) if selector else ():
            node.insert_before(before)
            node.insert_after(after)
    seen = _SPACES.sub(" ", page.body.text() if page.body else "")
    seen = re.sub(r"(\0(?:\*|1\.) )[\0 ]+", r"\1", seen)  # an item that opens with a block
    return _BREAKS.sub(lambda run: "\n\n" if _BLOCK in run[0] else "\n", seen).strip()


@lru_cache(4)  # several checks read the same text
def readings(text: str) -> list[str]:
    """The text as it stands, then each other way in which it may reach a reader."""
    found = [text]
    if "\\" in text and text.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):  # not JSON, so its backslashes are its own
            parts = []
            for path, value in leaves(json.loads(whole_json(text), strict=False)):
                parts += [*[key for key in path if isinstance(key, str)][-1:], value]
            found.append("\n\n".join(str(part) for part in parts if part))
    if _MAYBE_MARKUP.search(found[-1]):
        found.append(visible(found[-1], "markdown"))
    return list(dict.fromkeys(found))


def parsed(text: str) -> Any:
    """The JSON object or list that the text is, or None."""
    try:
        return json.loads(whole_json(text)) if text.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def leaves(value: Any, *path: str | int) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    """Each plain value in a JSON value, with the keys and indexes above it. Null is no value."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, *path, key)
    elif value is not None:
        yield path, value


@cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt

    # Without "code", indented HTML is still HTML. A line's end is kept, as a poem needs.
    parser = MarkdownIt("commonmark", {"breaks": True}).disable("code")
    return parser.enable(["table", "strikethrough"])
