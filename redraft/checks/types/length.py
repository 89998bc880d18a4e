"""The `length` check."""

from redraft.checks.base import CannotRun, CheckType, Unmet, crossed_bounds, outside
from redraft.checks.measures import measure, normalise, uncountable_script
from redraft.checks.shaping import Shape
from redraft.checks.visible import visible
from redraft.checks.wording import between, counted
from redraft.schemas.checks import LengthCheck, Unit

_NOUNS: dict[Unit, str] = {
    "characters": "character",
    "tweet": "character",
    "words": "word",
    "sentences": "sentence",
    "lines": "line",
    "paragraphs": "paragraph",
    "bullets": "bullet point",
}
_HOW_COUNTED: dict[Unit, str] = {
    "tweet": " (an emoji counts as 2, a link as 23)",
    "paragraphs": ", with a blank line between paragraphs",
    "bullets": ', each on its own line starting with "* "',
}


class Length(LengthCheck, CheckType):
    def describe(self) -> str:
        how = ", not counting markup" if self.markup else _HOW_COUNTED.get(self.unit, "")
        return f"Your response must have {self._amount()}{how}."

    def describe_for_small_model(self) -> str:
        if self.unit == "lines" and (self.min or 0) > 1:
            # Asked only for lines, it writes sentences and never breaks the line.
            layout = f"Lay your response out like a poem of {self._amount()}."
            return f"{layout} It need not rhyme or be poetic."
        return self.describe()

    def fault_in_options(self) -> str | None:
        return crossed_bounds(self.min, self.max)

    def shape_reply(self, shape: Shape) -> None:
        if self.unit in ("lines", "bullets", "sentences", "paragraphs") and not self.markup:
            shape.count(self.unit, self.min, self.max)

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
        gap = outside(count, self.min, self.max)
        if not gap:
            return None
        found = counted(count, _NOUNS[self.unit]) + " by X's count" * (self.unit == "tweet")
        if self.min == self.max:
            return Unmet(f"{found}; there must be exactly {self.min}", gap)
        if self.max is not None and count > self.max:
            return Unmet(f"{found}; the limit is {self.max}", gap)
        return Unmet(f"{found}; the minimum is {self.min}", gap)

    def _amount(self) -> str:
        return between(self.min, self.max, _NOUNS[self.unit])
