"""The `contains` check, and the counting that `excludes` shares."""

from collections.abc import Sequence

from redraft.checks.base import CheckType, Unmet, crossed_bounds, outside
from redraft.checks.terms import count_terms, places, stemmer_name
from redraft.checks.wording import between, counted, quote, quoted, several
from redraft.schemas.checks import ContainsCheck, ExcludesCheck

# A small model takes a quoted mark for punctuation, and overlooks it.
MARKS = {
    ",": "comma",
    ";": "semicolon",
    ":": "colon",
    "!": "exclamation mark",
    "?": "question mark",
    "—": "em dash",
}


class Contains(ContainsCheck, CheckType):
    templated = ("terms",)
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
        return crossed_bounds(self.min, self.max) or unknown_language(self.forms)

    def run(self, text: str) -> Unmet | None:
        return miscounted(self, text, self.min, self.max)


def miscounted(
    check: ContainsCheck | ExcludesCheck, text: str, low: int, high: int | None
) -> Unmet | None:
    counts = count_terms(check.terms, text, check.case_sensitive, check.whole_words, check.forms)
    gaps = {term: gap for term, count in counts.items() if (gap := outside(count, low, high))}
    faults = [_wrong_count(term, counts[term], low, high, bool(check.forms)) for term in gaps]
    excess = [term for term in gaps if high is not None and counts[term] > high]
    spans = places(excess[:30], text, check.case_sensitive, check.whole_words, check.forms)
    return Unmet(several(faults, 30), sum(gaps.values()), spans) if gaps else None


def _wrong_count(term: str, count: int, low: int, high: int | None, forms: bool) -> str:
    if high == 0 and term in MARKS:
        return f"{counted(count, MARKS[term])}; there must be none"
    if count == 0 and low == 1:
        return f"{quote(term)} is missing; include it"
    found = f"{quote(term)}{' or a form of it' * forms} appears {counted(count, 'time')}"
    return (
        f"{found}; it must {'not appear' if high == 0 else 'appear ' + between(low, high, 'time')}"
    )


def named(terms: Sequence[str], conjunction: str) -> str:
    if not terms:
        return ""
    noun = "the word " if len(terms) == 1 else "the words "
    return (noun if all(map(str.isalpha, terms)) else "") + quoted(terms, conjunction)


def unknown_language(forms: str | None) -> str | None:
    if forms is None or stemmer_name(forms):
        return None
    return f".forms: there is no stemmer for {forms[:40]!r}; give a language's code, such as de"
