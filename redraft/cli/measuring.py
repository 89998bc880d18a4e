"""What the commands that measure a recipe share: their runner, and its progress."""

from collections import Counter
from collections.abc import Iterable, Sequence

from redraft.cli.options import option
from redraft.cli.session import Session
from redraft.cli.terminal import activity, count, money, say
from redraft.evaluation.figures import Paired
from redraft.evaluation.runner import Marks, Runner
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Usage

TRIAL = option("N", "The same number resumes; another measures afresh.", 1, min=1)

_LINES = 20


def runner_for(
    session: Session, recipes: Sequence[Recipe], model: str | None, trial: int
) -> Runner:
    session.work(*recipes, model=model)
    return Runner(session.client, session.store, model, trial, _tally, session.check)


def _tally(finished: Iterable[Marks], total: int, title: str) -> None:
    tally = Counter[str]()
    try:
        activity(f"0/{total:,}")
        for done, marks in enumerate(finished, 1):
            tally.update({name: int(mark) for name, mark in marks.items()})
            if done % max(1, total // _LINES) == 0:
                counts = ", ".join(f"{name} {number:,}" for name, number in tally.items())
                say(f"{done:,}/{total:,} | {title}: {counts}", "dim")
            activity(f"{done:,}/{total:,}")
    except KeyboardInterrupt:
        say("Stopped. Run the same command to resume.", "warn")
        raise
    finally:
        activity(None)


def spent(usage: Usage) -> str:
    return f"{count(usage.model_calls, 'model call')}, {money(usage.cost_usd)}."


def points(gap: Paired) -> str:
    low, high = gap.interval
    return f"{gap.value * 100:+.0f} points (95% interval {low * 100:+.0f} to {high * 100:+.0f})"
