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

    @classmethod
    def read(cls, text: str | None) -> "Findings":
        """No findings, if the text is missing or is a caller's own draft in another form."""
        try:
            return cls.model_validate_json(text or "")
        except ValueError:
            return cls()

    @property
    def sources(self) -> list[str]:
        """In order of first use: a report's [n] is sources[n - 1]."""
        return list(dict.fromkeys(finding.source for finding in self.findings))
