"""The `excludes` check."""

from redraft.checks.base import Unmet
from redraft.checks.shaping import Shape
from redraft.checks.terms import MARKS, Terms, named
from redraft.checks.wording import listed, plural
from redraft.schemas.checks import ExcludesCheck

# A longer list costs tokens in every prompt, and puts the words in the writer's mind.
_MOST_BANNED_TERMS_LISTED = 20


class Excludes(ExcludesCheck, Terms):
    favours_brevity = True

    def describe(self) -> str:
        if len(self.terms) > _MOST_BANNED_TERMS_LISTED:
            return f"There are {len(self.terms):,} banned terms; you will be told of any you use."
        banned = []
        if marks := [plural(MARKS[term]) for term in self.terms if term in MARKS]:
            banned.append(f"any {listed(marks, 'or')}")
        if terms := [term for term in self.terms if term not in MARKS]:
            banned.append(named(terms, "or") + ", in any form," * bool(self.forms))
        return f"Do not use {', or '.join(banned)} in your response."

    def shape_reply(self, shape: Shape) -> None:
        # Only marks: kept from a word or a letter, a model misspells it.
        shape.forbidden.update(t for t in self.terms if len(t) == 1 and not t.isalnum())

    def run(self, text: str) -> Unmet | None:
        return self.miscounted(text, 0, 0)
