"""`judge`: the one way in which checks are applied to a text, in a run or outside one."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal

from redraft.checks import registry
from redraft.checks.base import NO_EVIDENCE, CannotRun, CheckType, Evidence, Inquiry, Met, Unmet
from redraft.checks.cpu_budget import TooCostly, bounded, spend
from redraft.checks.fields import run_on_field, tidy
from redraft.errors import RedraftError
from redraft.schemas.checks import Check, CleanCheck, CommonOptions
from redraft.schemas.recipe import Role
from redraft.schemas.result import Backing, Review, Span
from redraft.text.characters import normalise, offsets_in
from redraft.unicode import whole

MOST_SPANS = 50

Author = Literal["model", "caller", "person"]
Unrun = Literal["slow", "overruled", "needs_findings", "needs_a_model"]


@dataclass
class Judgement:
    """Each check that was not `done` is in one of `reviews`, `unrun` and `errors`, by its index."""

    checks: Sequence[Check]
    text: str
    """As it was judged, and as it is stored."""
    reviews: list[Review] = field(default_factory=list)
    unrun: dict[int, Unrun] = field(default_factory=dict)
    errors: dict[int, CannotRun] = field(default_factory=dict)
    inquiry: Inquiry | None = None
    """What the first check that needs a model would ask it."""

    @property
    def passed(self) -> bool:
        """Every check that was tried."""
        return not self.errors and all(review.passed for review in self.reviews)

    @property
    def pending(self) -> bool | Role:
        """True if `redraft.verify` has something to try, or else whom `redraft.ground` must ask."""
        if self.errors or "slow" in self.unrun.values():
            return True
        return self.inquiry.judge if self.inquiry else False

    def reviews_and_errors(self) -> list[Review]:
        """For a person at hand, to whom a check that cannot run is one that fails."""
        failed = [
            Review(source=self.checks[at].type, passed=False, feedback=str(error), gap=1, check=at)
            for at, error in self.errors.items()
        ]
        return sorted([*self.reviews, *failed], key=lambda review: review.check or 0)


def judge(
    checks: Sequence[Check],
    text: str,
    evidence: Evidence = NO_EVIDENCE,
    *,
    author: Author = "caller",
    slow: Literal["never", "if the rest pass", "always"] = "never",
    slow_types: Collection[str] = (),
    done: Sequence[Review] = (),
) -> Judgement:
    """A `model`'s text is also held to the `clean` that its recipe implies; a `person` overrules
    estimates. `slow_types` are those that the workers call slow, since a plugin may be installed
    only there. The checks that have a review in `done` are not run again.
    """
    read = tidy(checks, text)
    found = Judgement(checks, text if evidence.verbatim else read)
    reviewed = {review.check for review in done}
    kinds = {at: registry.traits(check) for at, check in enumerate(checks) if at not in reviewed}
    slow_ones = {at for at, kind in kinds.items() if kind.slow or checks[at].type in slow_types}
    with bounded():
        for index in sorted(kinds, key=slow_ones.__contains__):
            if index == min(slow_ones, default=None) and slow == "if the rest pass":
                slow = "always" if found.passed else "never"
            if kinds[index].estimate and author == "person":
                found.unrun[index] = "overruled"
            elif kinds[index].needs_findings and evidence.lacks_findings:
                found.unrun[index] = "needs_findings"
            elif index in slow_ones and slow == "never":
                found.unrun[index] = "slow"
            else:
                try:
                    _apply(checks[index], index, read, evidence, found)
                except CannotRun as error:
                    found.errors[index] = error
    if author == "model" and evidence.cleans and CleanCheck not in map(type, checks):
        _apply(CleanCheck(type="clean"), None, read, evidence, found)
    return found


def _apply(
    check: Check, index: int | None, read: str, evidence: Evidence, found: Judgement
) -> None:
    """Raises CannotRun, with the check's name. An implied check is reported only if it fails."""
    with failing_as(check.type):
        loaded = registry.load(check, evidence)
        outcome = _outcome(loaded, normalise(read), registry.common_options(check))
        if isinstance(outcome, Inquiry) and index is not None:
            found.unrun[index], found.inquiry = "needs_a_model", found.inquiry or outcome
        elif outcome is not None or index is not None:
            told = {} if outcome is None else _told(outcome, read, found.text)
            told |= {"passed": not isinstance(outcome, Unmet), "estimate": type(loaded).estimate}
            found.reviews.append(Review(source=check.type, check=index, **told))


def _outcome(check: CheckType, text: str, common: CommonOptions) -> Unmet | Met | Inquiry | None:
    try:
        if not type(check).slow:
            spend()
        if common.field and not type(check).reads_its_field:
            return run_on_field(check, text, common.field, common.message)
        if isinstance(outcome := check.run(text), Unmet) and common.message:
            return replace(outcome, feedback=common.message)
        return outcome
    except TooCostly:  # the text's own doing, so a shorter one may pass
        return Unmet(f"the {common.type} check could not be run: it takes too long on this text")


def _told(outcome: object, read: str, stored: str) -> dict[str, Any]:
    """A review's fields. The check saw `read` in its normal form, but spans hold in `stored`."""
    if not isinstance(outcome, Unmet | Met):
        raise TypeError(f"run() must return Unmet or None, not {type(outcome).__name__}")
    at, before = offsets_in(read), stored.find(read)

    def span(start: int, end: int) -> Span:
        return Span(start=before + at[int(start)], end=before + at[int(end)])

    evidence = [Backing(span=w and span(*w), quotes=quotes) for w, quotes in outcome.evidence]
    told: dict[str, Any] = {"support": outcome.support, "evidence": evidence}
    if isinstance(outcome, Unmet):
        told["feedback"] = whole(str(outcome.feedback))
        told["gap"] = min(1e15, max(0.0, float(outcome.gap)))
        inside = (span(start, end) for start, end in outcome.spans if 0 <= start < end < len(at))
        told["spans"] = list(islice(inside, MOST_SPANS))
    return told


@contextmanager
def failing_as(name: str) -> Iterator[None]:
    """Whatever a check raises becomes a CannotRun that names it."""
    try:
        yield
    except (Exception, SystemExit) as error:
        own = isinstance(error, CannotRun | RedraftError)
        cause = str(error) if own else f"{type(error).__name__}: {error}"[:200]
        said = whole(f"the {name} check could not be run: {cause}")
        raise CannotRun(said, lasting=isinstance(error, CannotRun) and error.lasting) from None
