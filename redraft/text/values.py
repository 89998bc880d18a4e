"""The values in a text that its source lacks."""

import re
from collections.abc import Collection, Iterable, Iterator

from redraft.schemas.checks import ValueKind
from redraft.text.addresses import Value, addresses, allowed_by, identity
from redraft.text.characters import blank, plain
from redraft.text.given_numbers import GivenNumbers, Standing
from redraft.text.names import new_names
from redraft.text.phones import GivenPhones
from redraft.unicode import whole

_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\([nrt/])")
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
    source = plain(whole(_ESCAPE.sub(_unescape, source)))
    # Each stage blanks what it has read, so the digits of a link are not also a number.
    sent, written = list(addresses(source)), list(addresses(rest := plain(whole(text))))
    given = {form for address in sent for form in allowed_by(address)}
    found = [address for address in written if identity(address) not in given]
    facts, rest = blank(source, _spans(sent)), blank(rest, _spans(written))
    rest = blank(rest, (markup.span() for markup in _MARKUP.finditer(rest)))
    given_phones = GivenPhones(facts)
    phones = [p for p in given_phones.find_in(rest) if p.given or "phones" in kinds]
    found += [Value("phones", "", p.start, p.end) for p in phones if not p.given]
    facts, rest = blank(facts, given_phones.spans), blank(rest, ((p.start, p.end) for p in phones))
    for span, in_full, standing in GivenNumbers(facts).find_in(rest) if "numbers" in kinds else ():
        if standing in wanted:
            found.append(Value("numbers", "", *(in_full if standing == "altered" else span)))
    if "names" in kinds:
        found += [Value("names", "", *span) for span in new_names(rest, source)]
    values = (each._replace(text=text[each.start : each.end]) for each in found)
    return sorted((v for v in values if v.kind in kinds), key=lambda value: value.start)


def _unescape(escape: re.Match[str]) -> str:
    """A tool's result is often JSON."""
    if escape[1]:
        return chr(int(escape[1], 16))
    return "/" if escape[2] == "/" else "\n"


def _spans(values: Iterable[Value]) -> Iterator[tuple[int, int]]:
    return ((value.start, value.end) for value in values)
