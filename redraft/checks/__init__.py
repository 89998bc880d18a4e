"""Rules decided by code. No network, no files. These are the names for use from outside."""

from redraft.checks.base import CannotRun, CheckType, Evidence, Unmet
from redraft.checks.judging import judge

__all__ = ["CannotRun", "CheckType", "Evidence", "Unmet", "judge"]
