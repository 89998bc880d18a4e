"""How the next draft comes about when the latest one failed. Tuned by measurement."""

from typing import Literal, NamedTuple

from redraft.schemas.state import Run


class Rewrite(NamedTuple):
    base: int
    """The draft whose faults the writer is told."""
    fresh: bool
    """Whether it writes anew instead of being shown that draft."""


def next_rewrite(run: Run) -> Rewrite:
    """A writer revises for as long as that makes headway. One that mostly copies the draft it is
    shown does far better without it, so it then starts afresh until the checks pass."""
    latest, earlier = run.drafts[-1].gaps, run.drafts[-2].gaps if run.drafts[1:] else {}
    if not latest:
        return Rewrite(run.iteration, fresh=False)
    # Less than half as far: a near copy often comes a little closer by chance.
    stuck = bool(earlier) and all(
        name in latest and latest[name] >= gap / 2 for name, gap in earlier.items()
    )
    return Rewrite(run.iteration, fresh=run.fresh or stuck)


def writing_role(run: Run) -> Literal["writer", "refiner"]:
    """A fresh start is the refiner's too: it may well have the stronger model."""
    return "writer" if run.iteration == 1 else "refiner"


def draft_to_revise(run: Run) -> int | None:
    """A fresh start keeps only the caller's own."""
    if not run.fresh:
        return run.base
    return 1 if run.rules.given_draft else None


def worth_showing_a_small_model(run: Run) -> bool:
    """Whether the draft to be rewritten is worth the risk that it is merely copied.

    Shown a draft that broke a check, the local model almost never mended it. So it is shown one
    only when there is something to keep: the caller's text, or what critics or a person have read.
    """
    worked_on = run.rules.given_draft or run.guidance or any(draft.judged for draft in run.drafts)
    return bool(worked_on)
