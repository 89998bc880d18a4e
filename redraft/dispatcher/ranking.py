"""Which draft is best."""

from redraft.schemas.state import Run


def firm_failures(run: Run, number: int) -> int:
    """The checks that the draft fails and that no person may overrule."""
    draft = run.drafts[number - 1]
    return draft.failed_checks - draft.estimates


def rank(run: Run, number: int) -> tuple[bool, int, int, bool, int, int, float]:
    """A refusal or an echo comes last, however few checks it fails."""
    draft = run.drafts[number - 1]
    return (
        not draft.non_answer,
        -firm_failures(run, number),
        -draft.failed_checks,
        draft.judged,
        -draft.unmet,
        draft.margin,
        draft.mean_score,
    )


def eligible(run: Run) -> list[int]:
    """The iterations that may be the output: all but those a person refused."""
    refused = run.refused_texts
    return [n for n, draft in enumerate(run.drafts, 1) if draft.fingerprint not in refused]


def best(run: Run, among: list[int]) -> int | None:
    """A tie goes to the later draft, or to one that fails the same checks more narrowly."""
    top = max(reversed(among), key=lambda number: rank(run, number), default=None)
    if top is None or not (failed := run.drafts[top - 1].gaps.keys()):
        return top
    rivals = {n: gaps for n in reversed(among) if (gaps := run.drafts[n - 1].gaps).keys() == failed}
    # Gaps are in different units, so each counts as a share of that check's widest.
    widest = {name: max(gaps[name] for gaps in rivals.values()) or 1 for name in failed}
    return min(rivals, key=lambda n: sum(rivals[n][name] / widest[name] for name in widest))


def kept(run: Run) -> int | None:
    """The draft that the run would give now. A rewrite that a person is owed comes first."""
    among = eligible(run)
    among = [number for number in among if number > run.owed_after] or among
    return max(among, default=None) if run.rules.keep == "latest" else best(run, among)
