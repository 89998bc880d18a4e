"""A draft as it is printed. Apart from `render`, so that `redraft check` loads no research code."""

from collections.abc import Sequence

from redraft.cli.render import Out, text_block
from redraft.schemas.findings import Findings
from redraft.schemas.result import Review
from redraft.writing import research


def show(
    out: Out, number: int, text: str, reviews: Sequence[Review], before: str, by: str | None
) -> None:
    """Findings are stored as JSON that holds every earlier pass too, so only the new are listed.

    `by` is its model, if that is not the model of the draft before.
    """
    title = f"Draft {number}, by {by}" if by else f"Draft {number}"
    if not is_findings(text):
        text_block(out, title, text, reviews)
        return
    known, lines, subquery = Findings.read(before).findings, [], None
    for finding in Findings.read(text).findings:
        if finding not in known:
            lines += [] if finding.subquery == subquery else [finding.subquery]
            lines.append(f"- {finding.claim} ({finding.source})")
            subquery = finding.subquery
    text_block(out, f"{title}: new findings", "\n".join(lines) or "None.", reviews)


def is_findings(text: str) -> bool:
    return research.render(Findings.read(text)) == text
