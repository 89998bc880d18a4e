"""What the composer is given, and what code adds to its report."""

import re
from collections.abc import Sequence

from redraft.schemas.findings import Findings
from redraft.text.references import GAPS_OPENING, SOURCES_HEADING, cited_numbers


def material(findings: Findings) -> str:
    listed = [f"[{number}] {source}" for number, source in enumerate(findings.sources, 1)]
    return "\n\n".join([*cited_findings(findings), "\n".join(["Sources:", *(listed or ["None."])])])


def cited_findings(findings: Findings, heading: str = "") -> list[str]:
    """A section for each subquery, which lists its findings with their sources' numbers."""
    numbers = {source: number for number, source in enumerate(findings.sources, 1)}
    sections = []
    for subquery in dict.fromkeys([*findings.subqueries, *(f.subquery for f in findings.findings)]):
        lines = [
            f"- {finding.claim} [{numbers[finding.source]}]"
            + ("" if finding.quotation == finding.claim else f'\n  Quoted: "{finding.quotation}"')
            for finding in findings.findings
            if finding.subquery == subquery
        ]
        sections.append("\n".join([heading + subquery, *(lines or ["- Nothing was found."])]))
    return sections


def with_sources(report: str, findings: Findings) -> str:
    """With a list that names every source it cites, unless it has such a list already."""
    sources = findings.sources
    cited = sorted(n for n in cited_numbers(report) if 1 <= n <= len(sources))
    heading = _last_heading(report)
    own_list = report[heading.end() :] if heading else ""
    missing = [number for number in cited if sources[number - 1] not in own_list]
    if not missing:
        return report
    lines = "\n".join(f"- [{number}] {sources[number - 1]}" for number in missing)
    if heading and not re.search("^#", own_list, re.M):
        return f"{report.rstrip()}\n{lines}"
    return f"{report.rstrip()}\n\n## Sources\n\n{lines}"


def with_gaps(report: str, gaps: Sequence[str]) -> str:
    """With a section that says what the research fell short of, before any list of sources."""
    lines = [line.strip().removeprefix("- ") for gap in gaps for line in gap.splitlines()]
    items = "\n".join(f"- {line}" for line in dict.fromkeys(lines) if line)
    if not items:
        return report
    heading = _last_heading(report)
    at = heading.start() if heading else len(report)
    section = f"{GAPS_OPENING}\n\n{items}"
    return f"{report[:at].rstrip()}\n\n{section}\n\n{report[at:]}".strip()


def _last_heading(report: str) -> re.Match[str] | None:
    return next(reversed(list(SOURCES_HEADING.finditer(report))), None)
