"""Findings and cited reports. Pure: code, not a model, decides what counts as a finding."""

from redraft.research.findings import merge, render
from redraft.research.report import material, with_gaps, with_sources
from redraft.research.shapes import findings_schema

__all__ = [
    "findings_schema",
    "material",
    "merge",
    "render",
    "with_gaps",
    "with_sources",
]
