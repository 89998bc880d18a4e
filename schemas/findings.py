"""Structured facts. A findings draft's text is `Findings` as JSON."""

from pydantic import Field

from redraft.schemas.base import Made


class Finding(Made):
    subquery: str
    claim: str
    source: str
    quotation: str


class Findings(Made):
    subqueries: list[str] = Field(default_factory=list)
    findings: list[Finding] = Field(default_factory=list)

    @property
    def sources(self) -> list[str]:
        """In order of first use: a report's [n] is sources[n - 1]."""
        return list(dict.fromkeys(finding.source for finding in self.findings))
