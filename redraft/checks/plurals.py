"""Whether a translated ICU message has the branches that its source and its language need."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from redraft.checks.wording import listed
from redraft.text.locales import locale
from redraft.text.messages import Choice

if TYPE_CHECKING:
    from babel.plural import PluralRule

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
            allowed -= set(_FORMS) - _rule(choice, language).tags - {"other"}
            needed |= {
                form
                for form, counts in forms(choice, language).items()
                if not keys.issuperset(f"={count}" for count in counts)
            }
    if extra := sorted(keys - allowed):
        yield f"{name} can have no branch named {listed(extra, 'or')}"
    if missing := sorted(needed - keys):
        yield f"{name} needs a branch for {listed(missing, 'and')}"


def forms(choice: Choice, language: str) -> dict[str, list[int]]:
    """Each that everyday counts take, with those counts. French has one more, for millions."""
    found = defaultdict(list)
    for count in range(200):
        found[_rule(choice, language)(count)].append(count)
    return found


def _rule(choice: Choice, language: str) -> "PluralRule":
    where = locale(language)
    return where.ordinal_form if choice.kind == "selectordinal" else where.plural_form
