"""For `service/admission/rows.py`, until it calls `judge`."""

from collections.abc import Sequence

from redraft.checks import Evidence, judge
from redraft.schemas.checks import Check
from redraft.schemas.result import Review


def run_quick_checks(
    checks: Sequence[Check], text: str, evidence: Evidence
) -> tuple[list[Review], bool]:
    judged = judge(checks, text, evidence)
    return judged.reviews, judged.pending
