"""The `contains` check."""

from redraft.checks.base import Unmet, crossed_bounds
from redraft.checks.terms import Terms, named
from redraft.checks.wording import between
from redraft.schemas.checks import ContainsCheck


class Contains(ContainsCheck, Terms):
    demands_its_words = True

    def demanded(self) -> list[str]:
        return self.terms if self.min else []

    def describe(self) -> str:
        terms = named(self.terms, "and") + " (with exactly those capitals)" * self.case_sensitive
        if (self.min, self.max) == (1, None):
            return f"Include {terms} in your response."
        each = " each" if len(self.terms) > 1 else ""
        return f"Use {terms} {between(self.min, self.max, 'time')}{each}."

    def fault_in_options(self) -> str | None:
        return crossed_bounds(self.min, self.max) or super().fault_in_options()

    def run(self, text: str) -> Unmet | None:
        return self.miscounted(text, self.min, self.max)
