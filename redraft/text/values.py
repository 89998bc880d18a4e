"""The values in a text that its source lacks."""

import re
from collections.abc import Collection

from redraft.schemas.checks import ValueKind
from redraft.text.addresses import Value, addresses, allowed_by, identity
from redraft.text.characters import blank, plain, unescaped
from redraft.text.given_numbers import GivenNumbers, Standing
from redraft.text.names import new_names
from redraft.text.phones import phones
from redraft.unicode import whole

# Digits that are markup: an entity, an escape, a heading's tag, a footnote, "m2" for "m²".
_MARKUP = re.compile(
    r"&#x?[0-9a-f]{1,6};|\\u[0-9a-f]{4}|</?h[1-6]|(?<!:)(?<!: )\[\^?\d{1,3}\]"
    r"|(?:(?<=[\d\s/]m)|(?<=[\d\s/][ckm]m))[23]\b",
    re.IGNORECASE,
)


def altered(text: str, source: str) -> list[Value]:
    """The quantities whose number the source has, but only with another unit, currency or sign."""
    return not_in_source(text, source, ["numbers"], wanted=["altered"])


def holds_value(text: str) -> bool:
    """Whether it states a quantity, a date, a time or an address."""
    kinds: list[ValueKind] = ["numbers", "urls", "emails", "phones"]
    return bool(not_in_source(text, "", kinds, wanted=["new", "doubtful"]))


def not_in_source(
    text: str,
    source: str,
    kinds: Collection[ValueKind],
    wanted: Collection[Standing] = ("new", "altered"),
) -> list[Value]:
    """Each value of these kinds that the source does not hold in any form, in the text's order."""
    source, rest = plain(unescaped(source)), plain(whole(text))
    # Each stage blanks what it has read, so the digits of a link are not also a number.
    sent, written = list(addresses(source)), list(addresses(rest))
    given = {form for address in sent for form in allowed_by(address)}
    found = [(each.span, each.kind) for each in written if identity(each) not in given]
    facts, rest = blank(source, (e.span for e in sent)), blank(rest, (e.span for e in written))
    rest = blank(rest, (markup.span() for markup in _MARKUP.finditer(rest)))
    dialled = {span: known for span, known in phones(rest, facts) if known or "phones" in kinds}
    found += [(span, "phones") for span, known in dialled.items() if not known]
    facts, rest = blank(facts, (span for span, _ in phones(facts))), blank(rest, dialled)
    for span, in_full, standing in GivenNumbers(facts).find_in(rest) if "numbers" in kinds else ():
        if standing in wanted:
            found.append((in_full if standing == "altered" else span, "numbers"))
    if "names" in kinds:
        found += [(span, "names") for span in new_names(rest, source)]
    return [Value(kind, text[slice(*at)], at) for at, kind in sorted(found) if kind in kinds]
