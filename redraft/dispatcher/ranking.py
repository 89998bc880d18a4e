"""Which draft is best."""

from redraft.schemas.state import Run, Standing


def rank(draft: Standing) -> tuple[int, bool, int, int, float]:
    return -draft.failed_checks, draft.judged, -draft.unmet, draft.margin, draft.mean_score


def eligible(run: Run) -> list[int]:
    """The iterations that may be the output: all but those a person refused."""
    refused = run.refused_texts
    return [n for n, draft in enumerate(run.drafts, 1) if draft.fingerprint not in refused]


def best(run: Run, among: list[int]) -> int | None:
    """A tie goes to the later draft."""
    return max(reversed(among), key=lambda n: rank(run.drafts[n - 1]), default=None)


def kept(run: Run) -> int | None:
    """The draft that the run would give now."""
    among = eligible(run)
    return max(among, default=None) if run.rules.keep == "latest" else best(run, among)
