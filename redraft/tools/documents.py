"""A text, Markdown or HTML file as short passages, each under its heading."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser

from redraft.checks.sentence_ends import split_sentences

HTML_SUFFIXES = (".html", ".htm", ".xhtml")
SUFFIXES = (".txt", ".text", ".md", ".markdown", ".mdx", ".rst", *HTML_SUFFIXES)
PASSAGE_CHARS = 600

_HEADINGS = {"title", "h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = _HEADINGS | {
    "p", "div", "li", "dd", "dt", "tr", "pre", "blockquote", "section", "article", "table", "ul",
    "ol", "dl", "body", "main", "header", "footer", "figure", "hr",
}  # fmt: skip
_UNREAD = {"script", "style", "nav", "template", "svg"}
_MENUS = {"nav", "navbar", "navheader", "navfooter", "navigation", "toc", "breadcrumbs"}
_MARKDOWN_HEADING = re.compile(r"^#{1,6} +(.*)$", re.M)

_Block = tuple[bool, str]
"""Whether it is a heading, and its text."""


def passages(text: str, is_html: bool) -> Iterator[tuple[str, str]]:
    """Each passage's heading and text."""
    heading, passage, unused = "", "", False
    for is_heading, block in _html_blocks(text) if is_html else _text_blocks(text):
        block = " ".join(block.split())
        if is_heading:
            if passage:
                yield heading, passage
            heading, passage, unused = block[:120], "", True
            continue
        for piece in _pieces(block):
            if passage and len(passage) + len(piece) >= PASSAGE_CHARS:
                yield heading, passage
                passage = ""
            passage, unused = f"{passage} {piece}".lstrip(), False
    if passage or unused:
        yield heading, passage


def _pieces(block: str) -> Iterator[str]:
    """Whole sentences where they fit, so that they can be quoted."""
    for sentence in [block] if len(block) <= PASSAGE_CHARS else split_sentences(block):
        start = 0
        while len(sentence) - start > PASSAGE_CHARS:
            space = sentence.rfind(" ", start + 1, start + PASSAGE_CHARS)
            end = space if space > 0 else start + PASSAGE_CHARS
            yield sentence[start:end].strip()
            start = end
        if rest := sentence[start:].strip():
            yield rest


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


def _html_blocks(text: str) -> list[_Block]:
    page = _Page()
    page.feed(text)
    page.close()
    page.end_block()
    return page.blocks


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[_Block] = []
        self._text: list[str] = []
        self._linked = 0
        self._unread: list[str] = []
        self._in_link = self._in_heading = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        marks = " ".join(value or "" for name, value in attrs if name in ("class", "role"))
        if self._unread:
            self._unread += [tag] if tag == self._unread[0] else []
        elif tag in _UNREAD or (tag in ("div", "ul") and not _MENUS.isdisjoint(marks.split())):
            self.end_block()
            self._unread = [tag]
        elif tag in _BLOCKS:
            self.end_block()
            self._in_heading = tag in _HEADINGS
        elif tag == "a":
            self._in_link = any(name == "href" for name, _ in attrs)
        elif tag in ("br", "td", "th"):
            self._text.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if self._unread:
            if tag == self._unread[0]:
                self._unread.pop()
        elif tag in _BLOCKS:
            self.end_block()
            self._in_heading = False
        elif tag == "a":
            self._in_link = False

    def handle_data(self, data: str) -> None:
        if not self._unread:
            self._text.append(data)
            self._linked += len(data.strip()) if self._in_link else 0

    def end_block(self) -> None:
        text = " ".join("".join(self._text).split())
        # A block that is mostly links is a menu or a table of contents: all keywords, no facts.
        if text and (self._in_heading or self._linked < 0.5 * len(text)):
            self.blocks.append((self._in_heading, text))
        self._text, self._linked = [], 0
