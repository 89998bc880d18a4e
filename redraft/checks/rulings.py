"""A text as the claims that `grounded` weighs, and how much code believes of a model's rulings."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal

from redraft.checks.base import Backed, Claim, Inquiry, Met, Unmet
from redraft.checks.wording import quote, several
from redraft.schemas.base import Made
from redraft.template import as_text
from redraft.text.addresses import addresses
from redraft.text.markup import leaves, parsed, visible
from redraft.text.quotations import Quotable
from redraft.text.references import REFERENCE, cited_numbers, report_body
from redraft.text.sentences import sentence_spans
from redraft.text.values import CONTACTS, not_in_source

_LINE = re.compile(r"[^\w\n]*+(\w.*)")
_BLOCK_TAG = re.compile(r"</?(?:p|div|li|ul|ol|h[1-6]|br|tr|table)\b[^<>]{0,500}>", re.IGNORECASE)
_MARKUP = re.compile(r"[<&*_`\[]")
_CAPTION = re.compile(r"""!\[([^\[\]]++)\]\(|\b(?:alt|title)=(?:"([^"]++)"|'([^']++)')""")
_LEADING_REFERENCES = re.compile(r"(?:\[[\d,;–\- ]++\] ?)++")

MOST_FAULTS_TOLD = 30
_MOST_QUOTES = 5


def claims_of(text: str, fields: Mapping[str, Any] | None = None) -> list[Claim]:
    """No word is left out. Of JSON, each value's sentences; or only those of these `fields`."""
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


class Ruling(Made):
    number: int
    quotes: list[str] | None = None
    fault: str | None = None
    verdict: Literal["supported", "no_claim", "unsupported"]


class Rulings(Made):
    """The model's reply."""

    sentences: list[Ruling]
    omitted: list[str] | None = None

    def outcome(self, inquiry: Inquiry, *, last_chance: bool) -> Unmet | Met:
        """Raises ValueError if the reply is at fault, so that a good text is not rewritten for its
        judge's slip. At the `last_chance`, a sentence with no true quotation fails instead."""
        rulings = sorted(self.sentences, key=lambda ruling: ruling.number)
        if [ruling.number for ruling in rulings] != list(range(1, len(inquiry.claims) + 1)):
            raise ValueError(f"sentences: give each number from 1 to {len(inquiry.claims)} once")
        if inquiry.complete and self.omitted is None:
            raise ValueError("omitted: missing; add it")
        quotable = cache(Quotable)
        whole = quotable(inquiry.source)
        faults: dict[Claim | str, str] = {}
        slips: dict[Claim | str, str] = {}
        evidence: list[Backed] = []
        for claim, ruling in zip(inquiry.claims, rulings, strict=True):
            found = [whole.find(each) for each in ruling.quotes or [] if each.strip()]
            if fault := _fault(claim, ruling, found, quotable):
                faults[claim] = fault
            elif not all(found) or (ruling.verdict == "supported" and not found):
                slips[claim] = f"no words of the source were found for {quote(claim.text, 300)}"
            elif ruling.verdict == "supported":
                evidence.append((claim.span, list(filter(None, found))[:_MOST_QUOTES]))
        for passage in filter(str.strip, self.omitted or []) if inquiry.complete else ():
            told = faults if whole.find(passage) else slips
            told[passage] = f"it leaves out {quote(passage, 300)}"
        if slips and not faults and not last_chance:
            raise ValueError(
                "a quotation is missing, or is not in the source. Copy the source's own words "
                f"({several(list(slips.values()), 3)})"
            )
        if not (faults := faults or slips):
            return Met(evidence=evidence)
        spans = [each.span for each in faults if isinstance(each, Claim) and each.span]
        said = several(list(faults.values()), MOST_FAULTS_TOLD)
        return Unmet(f"{said}; keep to what the source says", len(faults), spans, None, evidence)


def _fault(
    claim: Claim, ruling: Ruling, found: list[str | None], quotable: Callable[[str], Quotable]
) -> str | None:
    said, words = quote(claim.text, 300), Quotable(claim.text).find(ruling.fault or "")
    if ruling.verdict == "unsupported" or words:  # words at fault outweigh a kinder verdict
        part = f"{quote(words, 200)} in " if words and words != claim.text.rstrip(".!?") else ""
        return f"the source does not support {part}{said}"
    if ruling.verdict == "no_claim":  # which would otherwise be the way to slip a claim through
        unbacked = f"nothing in the source backs the number, date or address in {said}"
        values = not_in_source(claim.text, "", ["numbers", *CONTACTS], wanted=["new", "doubtful"])
        return unbacked if values else None
    cited = quotable(claim.source) if claim.source else None
    if cited and any(found) and not any(cited.find(each) for each in found if each):
        return f"the source that it cites does not support {said}"
    return None
