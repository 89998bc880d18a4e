"""What a type of check is. Built-in types and plugins alike subclass `CheckType`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from pydantic import ConfigDict, PrivateAttr

from redraft.checks.shaping import Shape
from redraft.schemas.base import Given
from redraft.schemas.findings import Findings
from redraft.schemas.recipe import Role

Support = Callable[[str, Sequence[str]], list[float]]
"""How well a source supports each of a text's sentences, from 0 to 1."""
Validate = Callable[[str, str], tuple[bool, str]]
"""A named validator's verdict on a text, with its feedback."""
Backed = tuple[tuple[int, int] | None, list[str]]
"""Where a sentence stands, and the source's words that support it."""


@dataclass(frozen=True)
class Unmet:
    """Why a text fails a check."""

    feedback: str
    """What is wrong and what would pass. The writer reads it."""
    gap: float = 1
    """How far the text is from passing, in any unit: smaller is closer."""
    spans: Sequence[tuple[int, int]] = ()
    """The start and end of each part of the text that is at fault."""
    support: float | None = None
    evidence: Sequence[Backed] = ()


@dataclass(frozen=True)
class Met:
    """A pass that has something to report. Any other pass is None."""

    support: float | None = None
    evidence: Sequence[Backed] = ()


class Claim(NamedTuple):
    text: str
    """As a reader sees it."""
    span: tuple[int, int] | None
    label: str = ""
    """The path of its field, or the sources that it cites."""
    source: str | None = None
    """The part of the source that it must follow from, if not the whole."""


@dataclass(frozen=True)
class Inquiry:
    """In place of a verdict: a model must be asked about these claims, in a step of its own."""

    judge: Role
    source: str
    claims: tuple[Claim, ...]
    complete: bool

    @property
    def sentences(self) -> list[str]:
        return [": ".join(filter(None, [" ".join(c.label.split()), c.text])) for c in self.claims]


class CannotRun(Exception):
    """A check gave no verdict, which says nothing about the text."""

    def __init__(self, cause: str, *, lasting: bool = False) -> None:
        super().__init__(cause)
        self.lasting = lasting
        """Trying again would not help."""


@dataclass(frozen=True)
class Evidence:
    """What a check may know of the run, besides the text."""

    task: str = ""
    instructions: str = ""
    """The recipe's own words to the writer, and the rules."""
    source: Callable[[], str] = str
    """What the writer was given for this run. A function, since few checks need it."""
    findings: Findings | None = None
    passages: Callable[[], Mapping[str, str]] = dict
    """What the tools returned, by each URL or file."""
    answers: Mapping[Inquiry, Unmet | Met] = field(default_factory=dict)
    support: Support | None = None
    validate: Validate | None = None
    lacks_findings: bool = False
    """The recipe's writer makes findings, but none are at hand."""
    cleans: bool = False
    """The recipe holds a model's text to `clean` without naming it."""
    verbatim: bool = False
    """Only edits may change the text, so it is stored with its outer white space."""


NO_EVIDENCE = Evidence()


class CheckType(Given):
    """Subclass it, with a field for each option. The entry point's name is the check's `type`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    slow: ClassVar[bool] = False
    """It runs in the task `redraft.verify`, once the quick checks have passed."""
    estimate: ClassVar[bool] = False
    """It can be wrong, so a person may overrule it."""
    templated: ClassVar[tuple[str, ...]] = ()
    """The options of a built-in type that take placeholders. All of a plugin's do."""
    reads_findings: ClassVar[bool] = False
    """The text that it judges is a researcher's findings, never the report."""
    needs_findings: ClassVar[bool] = False
    """It holds a report to the findings of its run."""
    demands_its_words: ClassVar[bool] = False
    """The writer is shown its `demanded` words, so it is given any input that fills them."""
    favours_brevity: ClassVar[bool] = False
    """Every further sentence is another chance to fail it."""
    feeds_a_program: ClassVar[bool] = False
    """What it reads must have no code fence around it."""
    reads_its_field: ClassVar[bool] = False
    """It is given the whole text even with a `field`, to judge all of its values at once."""
    compares_versions: ClassVar[bool] = False
    """The text is another version of its source, such as a translation."""

    _evidence: Evidence = PrivateAttr(default_factory=lambda: NO_EVIDENCE)  # never copied

    @abstractmethod
    def describe(self) -> str:
        """The rule, as an instruction to the writer."""

    @abstractmethod
    def run(self, text: str) -> Unmet | Met | Inquiry | None:
        """None if the text passes. It may be called more than once, so keep it pure."""

    def describe_for_small_model(self) -> str:
        return self.describe()

    def demanded(self) -> Sequence[str]:
        """The words that a text must hold."""
        return ()

    def fault_in_options(self) -> str | None:
        """Why it could never be applied or passed, as ": cause" or ".option: cause"."""
        return None

    def shape_reply(self, shape: Shape) -> None:
        """Add to `shape` whatever of the rule a grammar can hold a reply to."""


def outside(count: int, low: int | None, high: int | None) -> int:
    """How far a count is from its bounds."""
    # The cap keeps an absurd `min` within what a float can hold.
    return min(max((low or 0) - count, 0 if high is None else count - high, 0), 10**15)


def crossed_bounds(low: int | None, high: int | None) -> str | None:
    if high is not None and (low or 0) > high:
        return f": min is {low} but max is {high}, so no text can pass; lower min or raise max"
    return None
