"""Which draft is best, and so stands behind the output."""

from functools import partial

from redraft.schemas.result import Reason
from redraft.schemas.state import Output, Run

PASSED: tuple[Reason, ...] = ("approved", "answered")


def eligible(run: Run) -> list[int]:
    """The iterations that may be the output: all but those a person refused."""
    return [n for n, each in enumerate(run.drafts, 1) if each.fingerprint not in run.refused_texts]


def best(run: Run, among: list[int]) -> int | None:
    """A tie goes to the later draft, or to one that fails the same checks more narrowly."""
    top = max(reversed(among), key=lambda number: run.draft(number).rank, default=None)
    if top is None or not (failed := run.draft(top).gaps.keys()):
        return top
    rivals = {n: gaps for n in reversed(among) if (gaps := run.draft(n).gaps).keys() == failed}
    # Gaps are in different units, so each counts as a share of that check's widest.
    widest = {name: max(gaps[name] for gaps in rivals.values()) or 1 for name in failed}
    return min(rivals, key=lambda n: sum(rivals[n][name] / widest[name] for name in widest))


def original_of(run: Run, mark: str) -> int | None:
    """The iteration that best stands for the text with this fingerprint."""
    matches = [n for n, draft in enumerate(run.drafts, 1) if draft.fingerprint == mark]
    return max(matches, key=lambda number: run.draft(number).rank, default=None)


def basis(run: Run) -> tuple[int | None, int | None]:
    """The draft that the output is or is composed from, and the iteration that has its reviews.
    A rewrite that a person is owed comes first."""
    among = eligible(run)
    among = [number for number in among if number > run.owed_after] or among
    latest = run.closing in PASSED or run.rules.keep == "latest"
    number = max(among, default=None) if latest else best(run, among)
    return number, number and original_of(run, run.draft(number).fingerprint)


def choose_output(run: Run, composed: str | None = None) -> None:
    """The kept draft or, given its fingerprint, the latest composed text. With compose, a draft is
    never the output."""
    number, reviewed = basis(run)
    output = partial(Output, iteration=number, reviewed=reviewed)
    run.output = None
    if composed:
        run.output = output(record="composed", number=run.composed, fingerprint=composed)
    elif number and not run.rules.compose:
        mark = run.draft(number).fingerprint
        run.output = output(record="draft", number=number, fingerprint=mark)
