"""The `starts_with` and `ends_with` checks."""

from redraft.checks.base import CheckType, Unmet
from redraft.checks.shaping import Shape
from redraft.checks.wording import quote
from redraft.schemas.checks import EdgeCheck
from redraft.text.characters import comparable


class Edge(EdgeCheck, CheckType):
    templated = ("text",)
    demands_its_words = True

    def demanded(self) -> list[str]:
        return [self.text]

    def describe(self) -> str:
        verb = "Start" if self.type == "starts_with" else "Finish"
        return f"{verb} your response with this exact phrase: {self.text.strip()}"

    def shape_reply(self, shape: Shape) -> None:
        if self.type == "starts_with":
            shape.start = self.text.strip()
        else:
            shape.ending = self.text.strip()

    def run(self, text: str) -> Unmet | None:
        phrase, shown = self.text.strip(), min(len(self.text) + 10, 80)
        wanted, whole = (comparable(each, self.case_sensitive) for each in (phrase, text))
        if self.type == "starts_with":
            verb, found, passed = "start", text[:shown], whole.startswith(wanted)
        else:
            verb, found, passed = "end", text[-shown:], whole.endswith(wanted)
        fault = f'it {verb}s with {quote(found)}; it must {verb} with exactly "{phrase}"'
        return None if passed else Unmet(fault)
