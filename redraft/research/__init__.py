"""Findings and cited reports. Pure: code, not a model, decides what counts as a finding."""

from redraft.research.findings import findings_schema, merge, render
from redraft.research.report import material, with_gaps, with_sources

__all__ = ["findings_schema", "material", "merge", "render", "with_gaps", "with_sources"]
