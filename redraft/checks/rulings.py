"""What a model answers `grounded`, and how much of it code believes."""

from collections.abc import Callable
from functools import cache
from typing import Literal

from redraft.checks.base import Backed, Claim, Inquiry, Met, Unmet
from redraft.checks.wording import quote, several
from redraft.schemas.base import Made
from redraft.text.quotations import Quotable
from redraft.text.values import holds_value

MOST_FAULTS_TOLD = 30
_MOST_QUOTES = 5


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
        return unbacked if holds_value(claim.text) else None
    cited = quotable(claim.source) if claim.source else None
    if cited and any(found) and not any(cited.find(each) for each in found if each):
        return f"the source that it cites does not support {said}"
    return None
