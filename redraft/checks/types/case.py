"""The `case` check."""

from redraft.checks.base import CheckType, Unmet
from redraft.checks.shaping import Shape
from redraft.checks.wording import counted, quoted
from redraft.schemas.checks import CaseCheck


class Case(CaseCheck, CheckType):
    favours_brevity = True

    def describe(self) -> str:
        if self.value == "lower":
            return "write your entire response in lowercase letters, with no capitals at all."
        return "WRITE YOUR ENTIRE RESPONSE IN CAPITAL LETTERS, WITH NO LOWERCASE AT ALL."

    def shape_reply(self, shape: Shape) -> None:
        shape.case = self.value

    def run(self, text: str) -> Unmet | None:
        convert = str.lower if self.value == "lower" else str.upper
        wrong = [word for word in text.split() if convert(word) != word]
        if not wrong:
            return None
        examples = quoted([word[:40] for word in list(dict.fromkeys(wrong))[:5]], "and")
        found, wanted = ("capital", "lowercase")[:: 1 if self.value == "lower" else -1]
        return Unmet(
            f"{found} letters in {counted(len(wrong), 'word')}, such as {examples}; "
            f"use only {wanted} letters",
            len(wrong),
        )
