"""Which passing texts people must read, which of their verdicts count, and what may go unread.

The texts of one recipe wait in a line, in the order in which they passed. That order, and which of
them are spot checks, are fixed before anyone has seen them, so no editor can choose the sample.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from redraft.dispatcher import repeats
from redraft.dispatcher.error_rate import Trial
from redraft.schemas.state import Fate, Run, Sample


class Entry(NamedTuple):
    """One text in the line."""

    run_id: str
    at: float
    spot_check: bool
    max_unanswered: int
    fate: Fate = "open"


class Backing(NamedTuple):
    """What people have said so far."""

    trial: Trial
    lapsed: int = 0
    """Reviews that have gone unread since the last verdict."""

    def lets_go(self, text: Entry, unanswered: int) -> bool:
        """Whether it may go unread, with that many spot checks ahead of it."""
        has_room = unanswered + self.lapsed < text.max_unanswered
        return self.trial.trusted and not text.spot_check and has_room


class Counted(NamedTuple):
    evidence: Backing
    marks: list[bool]
    """What the trial was told: for each, whether it was wrong."""
    left: list[Entry]


def draw(run: Run, now: float) -> Sample:
    """For a text that has just passed."""
    assert run.output is not None
    lot = int(repeats.digest("spot check", run.id, repr(run.created_at)), 16) / 2**64
    return Sample(
        at=now,
        spot_check=lot < run.rules.spot_check,
        writer=run.authors.get(run.output.iteration or 0),
        models=tuple(sorted(run.models)),
    )


def line_up_again(run: Run, now: float) -> None:
    """A text whose review expired goes to the back of the line, or a large batch could neither
    earn trust nor be released after its first day."""
    unread = run.sample if run.sample and run.sample.fate == "unread" else None
    run.sample = unread and unread.model_copy(update={"at": now, "fate": "open"})


def decide(run: Run, fate: Fate, place: int | None = None) -> None:
    """Only the first thing that happens to a text is its fate."""
    if run.sample and run.sample.fate == "open":
        run.sample = run.sample.model_copy(update={"fate": fate, "place": place})


def entry_of(run: Run, sample: Sample) -> Entry:
    return Entry(run.id, sample.at, sample.spot_check, run.rules.max_unanswered, sample.fate)


def count(evidence: Backing, line: Sequence[Entry]) -> Counted:
    """A verdict counts once every text ahead of it is done with, so skipping one earns nothing.

    Under trust a spot check counts at once, or a skipped one would hide a rise. No more than
    `max_unanswered` can then be skipped.
    """
    trial, lapsed = evidence
    marks, left = list[bool](), list[Entry]()
    for text in line:
        if text.fate == "open" or (left and not (trial.trusted and text.spot_check)):
            left.append(text)
            continue
        # An unread text may have been skipped for being hard, so it counts against the recipe.
        # But only once in a row, or a weekend would undo any amount of evidence.
        if text.fate != "unread" or (trial.verdicts and not lapsed):
            marks.append(text.fate != "right")
            trial = trial.after(marks[-1])
        lapsed = lapsed + 1 if text.fate == "unread" else 0
    return Counted(Backing(trial, lapsed), marks, left)


def going(evidence: Backing, line: Sequence[Entry]) -> Iterator[tuple[Entry, int]]:
    """The texts that need no verdict, each with its place among the verdicts. One that has a
    verdict all the same was its reader's choice, and so is no part of the sample."""
    unanswered = 0
    for text in line:
        if evidence.lets_go(text, unanswered):
            yield text, evidence.trial.counted + unanswered
        unanswered += text.spot_check
