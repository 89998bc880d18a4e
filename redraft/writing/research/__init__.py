"""Findings and cited reports. Pure: code, not a model, decides what counts as a finding."""

from redraft.writing.research.findings import DROPPED_SHOWN, merge, new_claims, render
from redraft.writing.research.report import material, with_gaps, with_sources
from redraft.writing.research.schema import findings_schema

__all__ = [
    "DROPPED_SHOWN",
    "findings_schema",
    "material",
    "merge",
    "new_claims",
    "render",
    "with_gaps",
    "with_sources",
]
