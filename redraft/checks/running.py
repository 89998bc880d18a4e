"""Applying checks to a text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from redraft.checks import registry
from redraft.checks.base import NO_EVIDENCE, CannotRun, CheckType, Evidence, Met, Unmet
from redraft.checks.cpu_budget import TooCostly, bounded, spend
from redraft.checks.fences import tidy
from redraft.checks.fields import run_on_field
from redraft.checks.measures import normalise, offsets_in
from redraft.checks.patterns import BadPattern
from redraft.errors import RedraftError
from redraft.schemas.checks import Check, CommonOptions
from redraft.schemas.result import Review, Span

MOST_SPANS = 50


class Checked(NamedTuple):
    reviews: list[Review]
    pending: bool
    """Some checks are slow or could not run, and have no review yet."""


def run_checks(
    checks: Sequence[Check], text: str, evidence: Evidence = NO_EVIDENCE
) -> list[Review]:
    """One review per check, in order. For a person at hand: one that cannot run fails."""
    text, reviews = tidy(checks, text), []
    with bounded():
        for index, check in enumerate(checks):
            try:
                reviews.append(review_of(check, text, evidence, index))
            except CannotRun as error:
                reviews.append(
                    Review(source=check.type, passed=False, feedback=str(error), gap=1, check=index)
                )
    return reviews


def run_quick_checks(checks: Sequence[Check], text: str, evidence: Evidence) -> Checked:
    reviews = []
    with bounded():
        for index, check in enumerate(checks):
            if not registry.traits(check).slow:
                try:
                    reviews.append(review_of(check, text, evidence, index))
                except CannotRun:
                    continue  # `run_pending_checks` tries again, and reports it
    return Checked(reviews, len(reviews) < len(checks))


def run_pending_checks(
    checks: Sequence[Check], text: str, evidence: Evidence, done: Iterable[Review]
) -> list[Review]:
    """Those with no review yet; the slow ones only if the rest pass. Raises CannotRun."""
    reviewed = {review.check for review in done}
    reviews: list[Review] = []
    for slow in (False, True):
        if all(review.passed for review in reviews):
            reviews += [
                review_of(check, text, evidence, index)
                for index, check in enumerate(checks)
                if index not in reviewed and registry.traits(check).slow == slow
            ]
    return reviews


def review_of(check: Check, text: str, evidence: Evidence, index: int) -> Review:
    """Raises CannotRun, with the check's name."""
    with failing_as(check.type):
        loaded = registry.load(check, evidence)
        if loaded is None:
            raise CannotRun("its plugin is not installed here")
        common = registry.common_options(check)
    return review_by(check.type, loaded, text, index, common)


def review_by(
    name: str,
    check: CheckType,
    text: str,
    index: int | None = None,
    common: CommonOptions | None = None,
) -> Review:
    plain, estimate = normalise(text), type(check).estimate is True
    with failing_as(name):
        outcome = _outcome(name, check, plain, common or CommonOptions())
    review = Review(source=name, passed=True, check=index, estimate=estimate)
    if not isinstance(outcome, Unmet):
        return review.model_copy(update={"support": outcome.support}) if outcome else review
    at = offsets_in(text) if outcome.spans and plain != text else range(len(text) + 1)
    failure = {
        "passed": False,
        "feedback": _storable(outcome.feedback),
        "gap": outcome.gap,
        "spans": [Span(start=at[start], end=at[end]) for start, end in outcome.spans],
        "support": outcome.support,
    }
    return review.model_copy(update=failure)


@contextmanager
def failing_as(name: str) -> Iterator[None]:
    """Whatever a check raises becomes a CannotRun that names it."""
    try:
        yield
    except (Exception, SystemExit) as error:
        own = isinstance(error, CannotRun | BadPattern | RedraftError)
        cause = str(error) if own else f"{type(error).__name__}: {error}"[:200]
        lasting = error.lasting if isinstance(error, CannotRun) else isinstance(error, BadPattern)
        raise CannotRun(_could_not_run(name, cause), lasting=lasting) from None


def _outcome(name: str, check: CheckType, text: str, common: CommonOptions) -> Unmet | Met | None:
    try:
        with bounded():
            if type(check).slow is not True:
                spend()
            if common.field:
                outcome = run_on_field(check, text, common.field, common.message)
            elif isinstance(outcome := check.run(text), Unmet) and common.message:
                outcome = replace(outcome, feedback=common.message)
    except TooCostly:  # the text's own doing, so a shorter one may pass
        return Unmet(_could_not_run(name, "it takes too long on this text"))
    if outcome is None or isinstance(outcome, Met):
        return outcome
    if not isinstance(outcome, Unmet):
        raise TypeError(f"run() must return Unmet or None, not {type(outcome).__name__}")
    spans = [(int(a), int(b)) for a, b in outcome.spans if 0 <= a < b <= len(text)]
    gap = min(1e15, max(0.0, float(outcome.gap)))
    return replace(outcome, feedback=str(outcome.feedback), gap=gap, spans=spans[:MOST_SPANS])


def _could_not_run(name: str, cause: str) -> str:
    return _storable(f"the {name} check could not be run: {cause}")


def _storable(said: str) -> str:
    """Feedback quotes the text, which may hold half a surrogate pair."""
    return said.encode(errors="replace").decode()
