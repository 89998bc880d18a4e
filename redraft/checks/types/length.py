"""The `length` check."""

from collections.abc import Callable, Sized
from typing import cast

from redraft.checks.base import CannotRun, CheckType, Unmet, crossed_bounds, outside
from redraft.checks.shaping import Shape
from redraft.checks.wording import between, counted
from redraft.schemas.checks import LengthCheck, Unit
from redraft.template import placeholders
from redraft.text.characters import normalise, uncountable_script
from redraft.text.markup import parsed, visible
from redraft.text.sentences import bullets, lines, paragraphs, sentence_spans
from redraft.text.tweet import tweet_weight
from redraft.text.words import words

_NO_LIST_GAP = 1e6
_NOUNS: dict[Unit, str] = {"tweet": "character", "bullets": "bullet point"}
_PARTS: dict[Unit, Callable[[str], Sized]] = {
    "characters": str,
    "words": words,
    "sentences": sentence_spans,
    "lines": lines,
    "paragraphs": paragraphs,
    "bullets": bullets,
}
_HOW_COUNTED: dict[Unit, str] = {
    "tweet": " (an emoji counts as 2, a link as 23)",
    "paragraphs": ", with a blank line between paragraphs",
    "bullets": ', each on its own line starting with "* "',
}


class Length(LengthCheck, CheckType):
    templated = ("min", "max")
    favours_brevity = True

    def describe(self) -> str:
        how = ", not counting markup" if self.markup else _HOW_COUNTED.get(self.unit, "")
        return f"Your response must have {self._amount()}{how}."

    def describe_for_small_model(self) -> str:
        if self.unit == "lines" and (self._bounds[0] or 0) > 1 and not self.field:
            # Asked only for lines, it writes sentences and never breaks the line.
            layout = f"Lay your response out like a poem of {self._amount()}."
            return f"{layout} It need not rhyme or be poetic."
        return self.describe()

    def fault_in_options(self) -> str | None:
        for name in ("min", "max"):
            if isinstance(bound := getattr(self, name), str) and not placeholders(bound):
                return f'.{name}: {bound[:40]!r} is no number; give one, or "{{{{ name }}}}"'
        return crossed_bounds(*self._bounds)

    def shape_reply(self, shape: Shape) -> None:
        if self.unit in ("lines", "bullets", "sentences", "paragraphs") and not self.markup:
            shape.count(self.unit, *self._bounds)

    def run(self, text: str) -> Unmet | None:
        if self.markup:
            marked = self.unit in ("sentences", "paragraphs", "bullets")
            text = normalise(visible(text, self.markup, marked=marked))
        if self.unit == "words" and (script := uncountable_script(text)):
            raise CannotRun(
                f"cannot count {script} words, which have no spaces between them; "
                "use `unit: characters`",
                lasting=True,
            )
        count = measure(self.unit, text)
        if count is None:
            return Unmet(f"it is not a JSON list; make it one of {self._amount()}", _NO_LIST_GAP)
        gap = outside(count, *self._bounds)
        if not gap:
            return None
        found = counted(count, self._noun) + " by X's count" * (self.unit == "tweet")
        if self.min == self.max:
            return Unmet(f"{found}; there must be exactly {self.min}", gap)
        short = count < (self._bounds[0] or 0)
        bound = f"the minimum is {self.min}" if short else f"the limit is {self.max}"
        return Unmet(f"{found}; {bound}", gap)

    def _amount(self) -> str:
        low, high = cast(tuple[int | None, int | None], (self.min, self.max))  # or placeholders
        return between(low, high, self._noun)

    @property
    def _noun(self) -> str:
        return _NOUNS.get(self.unit, self.unit.removesuffix("s"))

    @property
    def _bounds(self) -> tuple[int | None, int | None]:
        """A placeholder is none."""
        low, high = (None if isinstance(each, str) else each for each in (self.min, self.max))
        return low, high


def measure(unit: Unit, text: str) -> int | None:
    """None for the items of what is no list."""
    if unit in _PARTS:
        return len(_PARTS[unit](text))
    if unit == "tweet":
        return tweet_weight(text)
    return len(items) if isinstance(items := parsed(text), list) else None
