"""A tool's output as bounded plain text, with the source of each part marked."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from redraft.schemas.calls import Passage, ToolResult
from redraft.template import as_text
from redraft.text.addresses import links
from redraft.text.markup import leaves, parsed
from redraft.unicode import whole

CUT = " […]"
_LEAST_ROOM = 150
_ADDRESS_KEYS = ("url", "uri", "link", "href", "source")
_TEXT_KEYS = ("content", "raw_content", "text", "snippet", "markdown", "description", "body")
_NOISE_KEYS = ("query", "score", "response_time", "request_id", "favicon", "images")
_ENTRY = re.compile(r"^(?:Title: .*\n(?:ID: .*\n)?)?(?:URL|Source): *(\S+) *$", re.M)


class Part(NamedTuple):
    text: str
    source: str | None = None
    labelled: bool = False
    """Put a line that names the source before the text."""


def assemble(parts: Sequence[Part], limit: int, is_error: bool = False) -> ToolResult:
    """Long parts give up room evenly, so that one page cannot push the other sources out."""
    kept: list[tuple[str, Part]] = []
    room = least = limit - len(CUT)
    for part in (Part(whole(p.text), p.source and whole(p.source), p.labelled) for p in parts):
        head = f"Source: {part.source or ''}\n"[: limit // 2] if part.labelled else ""
        least -= len(head) + 2 + min(len(part.text), _LEAST_ROOM)
        if least < 0 and kept:
            break
        kept.append((head, part))
        room -= len(head) + 2
    share = room
    for index, size in enumerate(sorted(len(part.text) for _, part in kept)):
        share = room // (len(kept) - index)
        if size > share:
            break
        room -= size

    text, passages = "", []
    for head, part in kept:
        text += ("\n\n" if text else "") + head
        cut = len(part.text) > share
        start = len(text)
        text += part.text[: share - len(CUT)] if cut else part.text
        if part.source and not is_error:
            passages.append(Passage(source=part.source, start=start, end=len(text)))
        text += CUT if cut else ""
    text += CUT if len(kept) < len(parts) else ""
    return ToolResult(text=text or "(no output)", is_error=is_error, passages=passages)


def split(text: str, tool: str, arguments: Mapping[str, Any]) -> list[Part]:
    """One block of an MCP result, divided among the sources that it names, if it names any."""
    data = parsed(text.strip())
    parts = list(_entries(text) if data is None else _records(data))
    if any(part.source for part in parts):
        return parts
    for key in ("url", "uri", "path"):  # A tool that fetches the page or file it was given.
        if isinstance(address := arguments.get(key), str) and address.strip():
            return [Part(text, address.strip())]
    parts = [] if data is not None else [Part(p, _only_url(p)) for p in text.split("\n\n")]
    return parts if any(part.source for part in parts) else [Part(text, tool)]


def adds_to(data: Any, texts: Sequence[str]) -> bool:
    """Whether structured content holds a value that its texts lack. Often they only repeat it."""
    known = {as_text(value) for _, value in leaves([parsed(text.strip()) for text in texts])}
    values = {as_text(value) for _, value in leaves(data)}
    return any(not any(value in text for text in texts) for value in values - known)


def _records(data: Any, depth: int = 0) -> Iterator[Part]:
    """Search results in JSON, as plain text: a quotation could not be found among escapes."""
    if source := _source_of(data):
        fields = {key: value for key, value in data.items() if value != source}
        yield Part(_lines(fields), source, labelled=True)
    elif isinstance(data, list):
        for item in data:
            yield from _records(item, depth + 1) if depth < 4 else [Part(as_text(item))]
    elif isinstance(data, dict):
        for key, value in data.items():
            found = list(_records(value, depth + 1)) if depth < 4 else []
            if any(part.source for part in found):
                yield from found
            elif line := _lines({key: value}):
                yield Part(line)
    else:
        yield Part(as_text(data))


def _source_of(data: Any) -> str | None:
    if isinstance(data, dict) and any(isinstance(data.get(key), str) for key in _TEXT_KEYS):
        for key in _ADDRESS_KEYS:
            if isinstance(address := data.get(key), str) and address.strip():
                return " ".join(address.split())
    return None


def _lines(fields: Mapping[str, Any]) -> str:
    return "\n".join(
        as_text(value) if key in _TEXT_KEYS else f"{key}: {as_text(value)}"
        for key, value in fields.items()
        if key not in _NOISE_KEYS and value not in (None, "", [])
    )


def _entries(text: str) -> Iterator[Part]:
    """The `Title:`, `URL:`, `Content:` lines of Tavily's stdio server, and others like it."""
    entries = list(_ENTRY.finditer(text))
    if entries and (preface := text[: entries[0].start()].strip()):
        yield Part(preface)
    ends = [entry.start() for entry in entries[1:]] + [len(text)]
    for entry, end in zip(entries, ends, strict=False):
        yield Part(text[entry.start() : end].strip(), entry[1])


def _only_url(paragraph: str) -> str | None:
    urls = {url for url in links(paragraph) if url.startswith("http")}
    return urls.pop() if len(urls) == 1 else None
