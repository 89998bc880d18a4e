"""Whether a translated ICU message has the branches that its source and its language need."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from redraft.checks.wording import listed
from redraft.text.locales import locale
from redraft.text.messages import Choice

_FORMS = ("zero", "one", "two", "few", "many", "other")


def branch_faults(choice: Choice, given: Choice | None, language: str | None) -> Iterator[str]:
    """`given` is the source's choice by that argument, if it has one."""
    name, keys = choice.name, set(choice.branches)
    if given and (given.kind, given.offset) != (choice.kind, choice.offset):
        yield f"{name} must stay a {given.kind}" + f", offset:{given.offset}" * bool(given.offset)
        return
    theirs = set(given.branches if given else keys)
    if choice.kind == "select":
        allowed = needed = theirs
    else:
        allowed = {key for key in keys if key[0] == "=" and key[1:].isdecimal()} | set(_FORMS)
        needed = {key for key in theirs if key[0] == "=" and key != "=1"}
        if language:
            # French has a form for millions, and Czech one for fractions.
            allowed -= set(_FORMS[:-1]) - forms(choice, language, [*range(200), 10**6, 0.5]).keys()
            needed |= {
                form
                for form, counts in forms(choice, language).items()
                if not keys.issuperset(f"={count}" for count in counts)
            }
    if extra := sorted(keys - allowed):
        yield f"{name} can have no branch named {listed(extra, 'or')}"
    if missing := sorted(needed - keys):
        yield f"{name} needs a branch for {listed(missing, 'and')}"


def forms(
    choice: Choice, language: str, counts: Iterable[float] = range(200)
) -> dict[str, list[float]]:
    """Each that these counts take, with its counts. By default, the everyday ones."""
    where, found = locale(language), defaultdict(list)
    rule = where.ordinal_form if choice.kind == "selectordinal" else where.plural_form
    for count in counts:
        found[rule(count)].append(count)
    return found
