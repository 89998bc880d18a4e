"""Rules decided by code. No network, no files; heavy libraries load on first use."""

from redraft.checks.fences import tidy, unfence
from redraft.checks.filling import check_placeholders, fill_checks
from redraft.checks.json_schema import schema_errors
from redraft.checks.measures import nfc
from redraft.checks.plugins import CheckType, Unmet, check_types
from redraft.checks.rules import run_checks
from redraft.checks.validation import validate_checks
from redraft.checks.wording import describe

__all__ = [
    "CheckType",
    "Unmet",
    "check_placeholders",
    "check_types",
    "describe",
    "fill_checks",
    "nfc",
    "run_checks",
    "schema_errors",
    "tidy",
    "unfence",
    "validate_checks",
]
