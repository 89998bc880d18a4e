"""A text as the claims that `grounded` holds to a source. No word of it is left out."""

import json
import re
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

from redraft.checks.base import Claim
from redraft.template import as_text
from redraft.text.addresses import addresses
from redraft.text.markup import leaves, parsed, visible
from redraft.text.references import REFERENCE, cited_numbers, report_body
from redraft.text.sentences import sentence_spans

_LINE = re.compile(r"[^\w\n]*+(\w.*)")
_BLOCK_TAG = re.compile(r"</?(?:p|div|li|ul|ol|h[1-6]|br|tr|table)\b[^<>]{0,500}>", re.IGNORECASE)
_MARKUP = re.compile(r"[<&*_`\[]")
_CAPTION = re.compile(r"""!\[([^\[\]]++)\]\(|\b(?:alt|title)=(?:"([^"]++)"|'([^']++)')""")
_LEADING_REFERENCES = re.compile(r"(?:\[[\d,;–\- ]++\] ?)++")


def claims_of(text: str, fields: Mapping[str, Any] | None = None) -> list[Claim]:
    """Of JSON, the sentences of each value; or only those of these `fields`, by their paths."""
    if (value := parsed(text) if fields is None else fields) is None:
        return [Claim(_seen(text[start:end]), (start, end)) for start, end in _spans(text)]
    claims, after = [], 0
    for path, item in leaves(value):
        # A number or a boolean has no quotation marks to find it by, and goes unmarked.
        at = text.find(json.dumps(item, ensure_ascii=False), after) if isinstance(item, str) else -1
        after = max(after, at + 1)
        written, label = as_text(item), ".".join(map(str, path))
        for start, end in _spans(written):
            span = (at + _escaped(written[:start]), at + _escaped(written[:end]))
            claims.append(Claim(_seen(written[start:end]), span if at >= 0 else None, label))
    return claims


def cited_claims(report: str, sources: Mapping[int, str]) -> list[Claim]:
    """A sentence that cites must follow from the sources that it cites, given by their numbers."""
    body = report_body(report)
    spans = _spans(body)
    for index, (start, end) in enumerate(spans):
        # "It is tall. [1]" cites after its stop.
        if index and (late := _LEADING_REFERENCES.match(body, start, end)):
            spans[index - 1 : index + 1] = (spans[index - 1][0], late.end()), (late.end(), end)
    claims = []
    for start, end in spans:
        cited = sorted(cited_numbers(body[start:end]) & sources.keys())
        if said := _seen(REFERENCE.sub("", body[start:end])):
            label = f"citing source {', '.join(map(str, cited))}" if cited else ""
            passages = "\n".join(sources[number] for number in cited)
            claims.append(Claim(said, (start, end), label, passages or None))
    return claims


def _spans(text: str) -> list[tuple[int, int]]:
    # Blanked to the same length, so that places hold, and with line breaks, so that blocks part.
    blanked = _BLOCK_TAG.sub(lambda tag: "\n" * len(tag[0]), text)
    spans = sentence_spans(blanked)
    ends = [end for _, end in spans]
    for line in _LINE.finditer(blanked):  # a heading or a title is no sentence, but may claim too
        following = bisect_right(ends, line.start(1))
        if following == len(ends) or spans[following][0] >= line.end():
            spans.append((line.end() - len(line[0].lstrip("\n #")), line.end()))
    return [(start, end) for start, end in sorted(spans) if _seen(text[start:end])]


def _escaped(opening: str) -> int:
    """How far into a JSON string its text has got, counting the opening quotation mark."""
    return len(json.dumps(opening, ensure_ascii=False)) - 1


def _seen(written: str) -> str:
    """With where its links lead and what its images and titles say, which are claims too."""
    seen = visible(written, "markdown") if _MARKUP.search(written) else written
    places = [each.text for each in addresses(written)] if seen != written else []
    places += (each[each.lastindex or 0] for each in _CAPTION.finditer(written))
    return " ".join([*seen.split(), *(f"({place})" for place in places if place not in seen)])
