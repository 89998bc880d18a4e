"""A text, Markdown or HTML file as short passages, each under its heading."""

import re
import textwrap
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser

from redraft.text.sentences import split_sentences

HTML_SUFFIXES = (".html", ".htm", ".xhtml")
SUFFIXES = (".txt", ".text", ".md", ".markdown", ".mdx", ".rst", *HTML_SUFFIXES)
PASSAGE_CHARS = 600

_HEADINGS = "title, h1, h2, h3, h4, h5, h6"
_BLOCKS = (
    "p, div, li, dd, dt, tr, pre, blockquote, section, article, table, ul, ol, dl, body, main, "
    "header, footer, figure, hr, nav"
)
_UNREAD = (
    "script, style, nav, template, svg, :is(div, ul):is([role~=navigation], .nav, .navbar, "
    ".navheader, .navfooter, .navigation, .toc, .breadcrumbs)"
)
# Parsing turns a NUL into another character, so these cannot come from the page itself.
_BREAK, _HEADING = "\0 ", "\0#"
_MARKDOWN_HEADING = re.compile(r"^#{1,6} +(.*)$", re.M)

_Block = tuple[bool, str]
"""Whether it is a heading, and its text."""


def passages(text: str, is_html: bool) -> Iterator[tuple[str, str]]:
    """Each passage's heading and text."""
    heading, passage = "", ""
    for is_heading, block in _html_blocks(text) if is_html else _text_blocks(text):
        block = " ".join(block.split())
        if is_heading:
            if passage:
                yield heading, passage
            heading, passage = block[:120], ""
            continue
        for piece in _pieces(block):
            if passage and len(passage) + len(piece) >= PASSAGE_CHARS:
                yield heading, passage
                passage = ""
            passage = f"{passage} {piece}".lstrip()
    if passage or heading:
        yield heading, passage


def _pieces(block: str) -> list[str]:
    """Whole sentences where they fit, so that they can be quoted."""
    if len(block) <= PASSAGE_CHARS:
        return [block] if block else []
    wrapper = textwrap.TextWrapper(PASSAGE_CHARS, break_on_hyphens=False)
    return [
        piece for sentence in split_sentences(block) for piece in wrapper.wrap(sentence.strip())
    ]


def _text_blocks(text: str) -> Iterator[_Block]:
    fenced = False
    lines: list[str] = []
    for line in [*text.splitlines(), ""]:
        fenced ^= line.startswith("```")
        heading = None if fenced else _MARKDOWN_HEADING.match(line)
        if heading or not line.strip():
            yield False, " ".join(lines)
            lines = []
        if heading:
            yield True, heading[1]
        else:
            lines.append(line)


def _html_blocks(text: str) -> Iterator[_Block]:
    # In XHTML <script/> is empty, but to an HTML parser all that follows it is the script.
    page = LexborHTMLParser(re.sub(r"<(\w++)[^<>]*/>", r"\g<0></\1>", text))
    marks = (_BLOCKS, _BREAK, _BREAK), (_HEADINGS, _HEADING, _BREAK), ("br, td, th", " ", "")
    for selector, before, after in marks:
        for node in page.css(selector):
            node.insert_before(before)
            node.insert_after(after)
    for node in reversed(page.css(_UNREAD)):  # the inner ones first
        node.decompose()
    assert page.root
    blocks = page.root.text().split("\0")
    for link in reversed(page.css("a[href]")):
        link.replace_with(_BREAK * link.text().count("\0"))
    for block, unlinked in zip(blocks[1:], page.root.text().split("\0")[1:], strict=True):
        is_heading, words = block[0] == "#", " ".join(block[1:].split())
        # A block that is mostly links is a menu or a table of contents: all keywords, no facts.
        if words and (is_heading or 2 * len(" ".join(unlinked.split())) > len(words)):
            yield is_heading, words
