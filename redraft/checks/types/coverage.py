"""The `coverage` check: enough findings, from enough places, for every subquery."""

import regex

from redraft.checks.base import CheckType, Unmet
from redraft.checks.wording import counted, quote
from redraft.schemas.checks import CoverageCheck
from redraft.schemas.findings import Finding, Findings
from redraft.text.addresses import origin
from redraft.text.markup import unfence

# A number, date or version (a digit), or a name: a capital that starts no sentence.
_SPECIFIC = regex.compile(r"\d|\w\p{Lu}|[^\W_]_+[^\W_]|\w[^\w.!?:]++\p{Lu}\w")


class Coverage(CoverageCheck, CheckType):
    reads_findings = True

    def describe(self) -> str:
        return (
            f"For each subquery, find at least {counted(self.min_facts, 'fact')} from at least "
            f"{counted(self.min_sources, 'different source')}, at least {self.min_specific} "
            "of them with a number, date, version or name."
        )

    def run(self, text: str) -> Unmet | None:
        try:
            found = Findings.model_validate_json(unfence(text))
        except ValueError:
            return Unmet(
                "the text is not findings; coverage needs a writer with `output: findings`"
            )
        groups: dict[str, list[Finding]] = {subquery: [] for subquery in found.subqueries}
        for finding in found.findings:
            if finding.source.strip() and (finding.subquery in groups or not found.subqueries):
                groups.setdefault(finding.subquery, []).append(finding)
        short = {q: self._shortfalls(each) for q, each in (groups or {"the question": []}).items()}
        gaps = [f"{quote(q)} has {', '.join(lacks)}" for q, lacks in short.items() if lacks]
        total = sum(sum(lacks.values()) for lacks in short.values())
        return Unmet("\n".join(gaps), total) if gaps else None

    def _shortfalls(self, findings: list[Finding]) -> dict[str, int]:
        # The same claim twice is one fact, though it may bring a second source.
        claims = {" ".join(f.claim.casefold().split()).rstrip("."): f.claim for f in findings}
        facts, sources = len(claims), len({origin(finding.source) for finding in findings})
        specific = sum(bool(_SPECIFIC.search(claim)) for claim in claims.values())
        places = f"{sources} different {'site or file' if sources == 1 else 'sites or files'}"
        named = f"{counted(specific, 'fact')} with a number, date, version or name"
        counts = (
            (counted(facts, "fact"), facts, self.min_facts),
            (places, sources, self.min_sources),
            (named, specific, self.min_specific),
        )
        return {f"{said} (needs {low})": low - has for said, has, low in counts if has < low}
