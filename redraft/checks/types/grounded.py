"""The `grounded` check: a verifier model finds every sentence supported by the source."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from redraft.checks.base import CannotRun, CheckType, Met, Unmet
from redraft.checks.types.citations import SOURCES_HEADING, cited_numbers, without_references
from redraft.checks.wording import quote, several
from redraft.schemas.checks import GroundedCheck
from redraft.schemas.findings import Finding, Findings
from redraft.text.markup import leaves, parsed, visible
from redraft.text.sentences import sentence_spans, sentences

_HEADING = re.compile(r"^ {0,3}#{1,6} +(\S.*)", re.MULTILINE)
_BLOCK_TAG = re.compile(r"</?(?:p|div|li|ul|ol|h[1-6]|br|tr|table)\b[^<>]{0,500}>", re.IGNORECASE)
_MARKUP = re.compile(r"[<&*_`\[]")


class _Claim(NamedTuple):
    text: str
    span: tuple[int, int] | None
    source: str


class Grounded(GroundedCheck, CheckType):
    slow = True
    estimate = True
    templated = ("source",)
    favours_brevity = True

    @property
    def _least(self) -> float:
        return 0.5 if self.threshold is None else self.threshold

    def describe(self) -> str:
        return "State only what the facts you were given say. Add nothing of your own."

    def run(self, text: str) -> Unmet | Met:
        claims = self._claims(text)
        scores = self._scores(claims)
        weak = [claim for claim, score in scores if score < self._least]
        weakest = round(min((score for _, score in scores), default=1), 4)
        if not weak:
            return Met(weakest)
        faults = [f"the source does not support {quote(claim.text, 300)}" for claim in weak]
        return Unmet(
            f"{several(faults)}; leave out whatever the source does not say",
            len(weak),
            [claim.span for claim in weak if claim.span],
            weakest,
        )

    def follows(self, finding: Finding) -> bool:
        """Whether a researcher's claim follows from its quotation."""
        claim = _Claim(finding.claim, None, finding.quotation)
        return finding.claim == finding.quotation or self._scores([claim])[0][1] >= self._least

    def _claims(self, text: str) -> list[_Claim]:
        findings = self._evidence.findings
        if findings is not None and self.source is None:
            # Findings hold only the claims that `follows` let through.
            return [] if Findings.read(text) == findings else list(_cited_claims(text, findings))
        source = self._evidence.source() if self.source is None else self.source
        return [_Claim(said, span, source) for said, span in _statements(text)]

    def _scores(self, claims: list[_Claim]) -> list[tuple[_Claim, float]]:
        support = self._evidence.support
        if support is None:
            raise CannotRun("no verifier is installed here (the `verify` extra)", lasting=True)
        by_source: dict[str, list[_Claim]] = {}
        for claim in claims:
            by_source.setdefault(claim.source, []).append(claim)
        return [
            pair
            for source, group in by_source.items()
            for pair in zip(group, support(source, [claim.text for claim in group]), strict=True)
        ]


def _statements(text: str) -> Iterator[tuple[str, tuple[int, int] | None]]:
    """Each sentence or heading as a reader sees it, with its place in the text."""
    if (value := parsed(text)) is not None:
        for name, item in leaves(value):
            for said in sentences(str(item)):
                at = text.find(said)
                # A bare value such as "steel" says nothing without its name.
                whole = said if len(said.split()) > 3 or not name else f"{name}: {said}"
                yield whole, (at, at + len(said)) if at >= 0 else None
        return
    # Blanked to the same length, so that places hold, and with line breaks, so that blocks part.
    blanked = _BLOCK_TAG.sub(lambda tag: "\n" * len(tag[0]), text)
    headings = [found.span(1) for found in _HEADING.finditer(blanked)]
    for start, end in sorted([*sentence_spans(blanked), *headings]):
        said = text[start:end]
        if said := " ".join((visible(said, "markdown") if _MARKUP.search(said) else said).split()):
            yield said, (start, end)


def _cited_claims(report: str, findings: Findings) -> Iterator[_Claim]:
    """A report's sentences that cite, each with the findings of the sources that it cites."""
    heading = SOURCES_HEADING.search(report)
    sources, earlier = findings.sources, None
    for start, end in sentence_spans(report[: heading.start()] if heading else report):
        cited = {sources[n - 1] for n in cited_numbers(report[start:end]) if 0 < n <= len(sources)}
        said = " ".join(without_references(report[start:end]).split())
        span: tuple[int, int] = (start, end)
        if cited and earlier and report[start] == "[":  # "It is tall. [1]" cites after its stop
            said, span = earlier
        earlier = " ".join(without_references(report[start:end]).split()), (start, end)
        facts = [f for f in findings.findings if f.source in cited]
        known = list(dict.fromkeys(text for f in facts for text in (f.quotation, f.claim)))
        if known and not any(said.rstrip(". ") in text for text in known):
            yield _Claim(said, span, "\n".join(known))
