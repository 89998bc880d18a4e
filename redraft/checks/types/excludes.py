"""The `excludes` check."""

from redraft.checks.base import CheckType, Unmet
from redraft.checks.shaping import Shape
from redraft.checks.types.contains import MARKS, miscounted, named, unknown_language
from redraft.checks.wording import listed, plural
from redraft.schemas.checks import ExcludesCheck

# A longer list costs tokens in every prompt, and puts the words in the writer's mind.
_MOST_BANNED_TERMS_LISTED = 20


class Excludes(ExcludesCheck, CheckType):
    templated = ("terms",)
    favours_brevity = True

    def describe(self) -> str:
        if len(self.terms) > _MOST_BANNED_TERMS_LISTED:
            return f"There are {len(self.terms):,} banned terms; you will be told of any you use."
        marks = [plural(MARKS[term]) for term in self.terms if term in MARKS]
        terms = named([term for term in self.terms if term not in MARKS], "or")
        terms += ", in any form," if terms and self.forms else ""
        banned = filter(None, [marks and f"any {listed(marks, 'or')}", terms])
        return f"Do not use {', or '.join(map(str, banned))} in your response."

    def fault_in_options(self) -> str | None:
        return unknown_language(self.forms)

    def shape_reply(self, shape: Shape) -> None:
        # Only marks: kept from a word or a letter, a model misspells it.
        shape.forbidden.update(t for t in self.terms if len(t) == 1 and not t.isalnum())

    def run(self, text: str) -> Unmet | None:
        return miscounted(self, text, 0, 0)
