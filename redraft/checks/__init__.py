"""Rules decided by code. No network, no files; heavy libraries load on first use."""

from redraft.checks.base import CannotRun, CheckType, Evidence, Unmet
from redraft.checks.fields import tidy
from redraft.checks.filling import check_placeholders, fill_checks
from redraft.checks.json_schema import schema_errors
from redraft.checks.judging import judge
from redraft.checks.registry import check_types, traits
from redraft.checks.rules import describe, output_schema, shape_of
from redraft.checks.validation import validate_checks

__all__ = [
    "CannotRun",
    "CheckType",
    "Evidence",
    "Unmet",
    "check_placeholders",
    "check_types",
    "describe",
    "fill_checks",
    "judge",
    "output_schema",
    "schema_errors",
    "shape_of",
    "tidy",
    "traits",
    "validate_checks",
]
