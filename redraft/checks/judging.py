"""`judge`: the one way in which checks are applied to a text, in a run or outside one."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from redraft.checks import registry
from redraft.checks.base import NO_EVIDENCE, CannotRun, CheckType, Evidence, Met, Unmet
from redraft.checks.cpu_budget import TooCostly, bounded, spend
from redraft.checks.fences import tidy
from redraft.checks.fields import run_on_field
from redraft.checks.patterns import BadPattern
from redraft.errors import RedraftError
from redraft.schemas.checks import Check, CleanCheck, CommonOptions
from redraft.schemas.result import Review, Span
from redraft.text.characters import normalise, offsets_in
from redraft.unicode import whole

MOST_SPANS = 50

Author = Literal["model", "caller", "person"]
Unrun = Literal["slow", "overruled", "needs_findings"]


@dataclass
class Judgement:
    """Each check that was not `done` is in one of `reviews`, `unrun` and `errors`, by its index."""

    checks: Sequence[Check]
    text: str
    """As it was judged, and as it is stored."""
    reviews: list[Review] = field(default_factory=list)
    unrun: dict[int, Unrun] = field(default_factory=dict)
    errors: dict[int, CannotRun] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        """Every check that was tried."""
        return not self.errors and all(review.passed for review in self.reviews)

    @property
    def pending(self) -> bool:
        """`redraft.verify` has something left to try."""
        return bool(self.errors) or "slow" in self.unrun.values()

    @property
    def missing_plugin(self) -> str | None:
        """The type of a check that could not run because it is not installed here."""
        types = (self.checks[index].type for index in self.errors)
        return next((name for name in types if name not in registry.check_types()), None)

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
    found = Judgement(checks, tidy(checks, text))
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
                    found.reviews.append(_review(checks[index], found.text, evidence, index))
                except CannotRun as error:
                    found.errors[index] = error
    if author == "model" and evidence.cleans and CleanCheck not in map(type, checks):
        review = _review(CleanCheck(type="clean"), found.text, evidence, None)
        found.reviews += [] if review.passed else [review]
    if evidence.verbatim:
        found.reviews = [_shifted(each, text.find(found.text)) for each in found.reviews]
        found.text = text
    return found


def _shifted(review: Review, by: int) -> Review:
    spans = [Span(start=span.start + by, end=span.end + by) for span in review.spans]
    return review.model_copy(update={"spans": spans})


def _review(check: Check, text: str, evidence: Evidence, index: int | None) -> Review:
    """Raises CannotRun, with the check's name."""
    plain = normalise(text)
    with failing_as(check.type):
        loaded = registry.load(check, evidence)
        if loaded is None:
            raise CannotRun("its plugin is not installed here")
        outcome = _outcome(check.type, loaded, plain, registry.common_options(check))
    review = partial(Review, source=check.type, check=index, estimate=type(loaded).estimate)
    if not isinstance(outcome, Unmet):
        return review(passed=True, support=outcome.support if outcome else None)
    at = offsets_in(text) if outcome.spans and plain != text else range(len(text) + 1)
    spans = [Span(start=at[start], end=at[end]) for start, end in outcome.spans]
    said = whole(outcome.feedback)
    return review(
        passed=False, feedback=said, gap=outcome.gap, spans=spans, support=outcome.support
    )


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
        if not type(check).slow:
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
    return whole(f"the {name} check could not be run: {cause}")
