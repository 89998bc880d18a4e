"""The `grounded` check: the source supports every sentence."""

from bisect import bisect_right
from itertools import accumulate

from redraft.checks.base import CannotRun, CheckType, Claim, Inquiry, Met, Unmet
from redraft.checks.fields import values_at
from redraft.checks.rulings import MOST_FAULTS_TOLD, cited_claims, claims_of
from redraft.checks.wording import quote, several
from redraft.schemas.checks import GroundedCheck
from redraft.schemas.findings import Findings
from redraft.schemas.recipe import Role
from redraft.text.values import altered


class Grounded(GroundedCheck, CheckType):
    """By the verifier."""

    slow = True
    estimate = True
    templated = ("source",)
    favours_brevity = True
    reads_its_field = True

    @property
    def judge(self) -> Role | None:
        return Role(model=self.model, params=self.params) if self.by == "model" else None

    def describe(self) -> str:
        return (
            "State only what the facts you were given say, in short sentences of one or two facts. "
            "Add no praise, no opinion and nothing of your own."
        )

    def fault_in_options(self) -> str | None:
        if self.by == "model" and self.threshold is not None:
            return ".threshold: only the verifier gives scores; remove it, or say by: verifier"
        if self.by == "verifier" and (self.model or self.params or self.complete):
            return (
                ": model, params and complete need a model to judge, but here the verifier does, "
                "as it does with a threshold or a small writer; say by: model, or remove them"
            )
        return None

    def run(self, text: str) -> Unmet | Met | Inquiry:
        fields = values_at(text, self.field) if self.field else None
        if isinstance(fields, Unmet):
            return fields
        findings = self._evidence.findings
        if findings is None or self.source is not None:
            source = self._evidence.source() if self.source is None else self.source
            return self.weigh(claims_of(text, fields), source)
        if Findings.read(text) == findings:  # each was weighed when it was found
            return Met()
        passages = self._evidence.passages()
        sources = {n: passages.get(name, "") for n, name in enumerate(findings.sources, 1)}
        listed = (f"Source {number}:\n{passage}" for number, passage in sources.items())
        return self.weigh(cited_claims(text, sources), "\n\n".join([self._evidence.task, *listed]))

    def weigh(self, claims: list[Claim], source: str) -> Unmet | Met | Inquiry:
        """Models read "20 g" for "20 mg" without a blink, so code looks first."""
        ends = list(accumulate(len(claim.text) + 2 for claim in claims))
        wrong = altered("\n\n".join(claim.text for claim in claims), source)
        changed = {claims[bisect_right(ends, value.span[0])]: value.text for value in wrong}
        if not changed:
            return self._weigh(claims, source)
        faults = [f"the source does not give {quote(value)}" for value in changed.values()]
        fix = "keep each number's unit, currency and sign"
        spans = [claim.span for claim in changed if claim.span]
        return Unmet(f"{several(faults)}; {fix}", len(faults), spans)

    def _weigh(self, claims: list[Claim], source: str) -> Unmet | Met | Inquiry:
        if (support := self._evidence.support) is None:
            raise CannotRun("no verifier is installed here (the `verify` extra)", lasting=True)
        by_source: dict[str, list[Claim]] = {}
        # It would fail a report's headings and transitions, so there it reads only what cites.
        is_report = self._evidence.findings is not None and self.source is None
        for claim in claims:
            copied = claim.source and claim.text.rstrip(". ") in claim.source
            if (claim.source or not is_report) and not copied:
                by_source.setdefault(claim.source or source, []).append(claim)
        scores = {
            claim: score
            for given, group in by_source.items()
            for claim, score in zip(group, support(given, list(map(_said, group))), strict=True)
        }
        least = 0.5 if self.threshold is None else self.threshold
        weak = [claim for claim, score in scores.items() if score < least]
        weakest = round(min(scores.values(), default=1), 4)
        if not weak:
            return Met(weakest)
        faults = [f"the source does not support {quote(_said(claim), 300)}" for claim in weak]
        fix = "leave out whatever the source does not say"
        spans = [claim.span for claim in weak if claim.span]
        return Unmet(f"{several(faults, MOST_FAULTS_TOLD)}; {fix}", len(weak), spans, weakest)


class GroundedByModel(Grounded):
    slow = False

    def describe(self) -> str:
        rest = "Leave nothing out." if self.complete else "Courtesy and light praise are no facts."
        return f"State no fact that is not in what you were given. {rest}"

    def _weigh(self, claims: list[Claim], source: str) -> Unmet | Met | Inquiry:
        assert self.judge is not None
        inquiry = Inquiry(self.judge, source, tuple(claims), self.complete)
        return self._evidence.answers.get(inquiry, inquiry) if claims or self.complete else Met()


def _said(claim: Claim) -> str:
    """A bare value such as "steel" says nothing without its name."""
    names = [name for name in claim.label.split(".") if name and not name.isdecimal()]
    bare = names and claim.source is None and len(claim.text.split()) <= 3
    return f"{names[-1]}: {claim.text}" if bare else claim.text
