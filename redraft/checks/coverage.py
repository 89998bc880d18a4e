"""The `coverage` check: enough findings, from enough places, for every subquery."""

import re

from pydantic import ValidationError

from redraft.checks import wording
from redraft.checks.fences import unfence
from redraft.checks.links import origin
from redraft.checks.plugins import Unmet
from redraft.schemas.checks import CoverageCheck
from redraft.schemas.findings import Finding, Findings

_WORD = re.compile(r"\w+|[.!?:]")


def check_coverage(check: CoverageCheck, text: str) -> Unmet | None:
    try:
        found = Findings.model_validate_json(unfence(text))
    except ValidationError:
        return Unmet(wording.NOT_FINDINGS)
    groups: dict[str, list[Finding]] = {subquery: [] for subquery in found.subqueries}
    for finding in found.findings:
        if finding.source.strip() and (finding.subquery in groups or not found.subqueries):
            groups.setdefault(finding.subquery, []).append(finding)
    gaps, total = [], 0
    for subquery, findings in (groups or {"the question": []}).items():
        # The same claim twice is one fact, though it may bring a second source.
        claims = {" ".join(f.claim.casefold().split()).rstrip("."): f.claim for f in findings}
        facts, sources = len(claims), len({origin(finding.source) for finding in findings})
        specific = sum(map(is_specific, claims.values()))
        short = (
            check.min_facts - facts,
            check.min_sources - sources,
            check.min_specific - specific,
        )
        if missing := sum(n for n in short if n > 0):
            gaps.append(wording.coverage_gap(check, subquery, facts, sources, specific))
            total += missing
    return Unmet("\n".join(gaps), total) if gaps else None


def is_specific(claim: str) -> bool:
    """It has a number, date or version (a digit), or a name: a capital that starts no sentence."""
    starts_sentence = True
    for word in _WORD.findall(claim):
        if any(c.isdigit() for c in word) or any(c.isupper() for c in word[1:]):
            return True
        if "_" in word.strip("_") or (len(word) > 1 and word[0].isupper() and not starts_sentence):
            return True
        starts_sentence = word in ".!?:"
    return False
