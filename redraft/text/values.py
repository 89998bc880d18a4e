"""The values in a text that its source lacks: numbers, addresses and names."""

import re
from collections.abc import Collection, Iterator

from redraft.schemas.checks import ValueKind
from redraft.text.addresses import Value, addresses, allowed_by, identity
from redraft.text.characters import blank, folded, plain, unescaped
from redraft.text.dates import months_named
from redraft.text.given_numbers import GivenNumbers, Standing
from redraft.text.phones import phones
from redraft.unicode import whole

CONTACTS: tuple[ValueKind, ...] = ("urls", "emails", "phones")
# Digits that are markup: an entity, an escape, a heading's tag, a footnote, "m2" for "m²".
_MARKUP = re.compile(
    r"&#x?[0-9a-f]{1,6};|\\u[0-9a-f]{4}|</?h[1-6]|(?<!:)(?<!: )\[\^?\d{1,3}\]"
    r"|(?:(?<=[\d\s/]m)|(?<=[\d\s/][ckm]m))[23]\b",
    re.IGNORECASE,
)

_WORD = re.compile(r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f])*+")
_LINE = re.compile(r"[^\n]+")
# What stands before a word that has a capital whether or not it is a name.
_OPENS = re.compile(r"[.!?:…|•>—\0]|\s[\"“‘'(\[–-]|[\u2600-\u27bf\U0001f300-\U0001faff]")
_TITLES = frozenset(["mr", "mrs", "ms", "dr", "prof", "st"])
_NO_NAMES = _TITLES | {"i", "ok", "am", "pm"}
_PEOPLE = re.compile(r"(.{3,}?)(?:ian|ean|an|ese|ish|ine|ism|i)s?")
_HEADING = re.compile(r"\s*+(?:#|<h\d|\*\*[^*]*+\*\*:?\s*+$)")
_LABEL = re.compile(r"[\s*_•-]*+(?:[^\W\d_]++[ &]*+){1,3}+[*_]*+:")


def altered(text: str, source: str) -> list[Value]:
    """The quantities whose number the source has, but only with another unit, currency or sign."""
    return not_in_source(text, source, ["numbers"], wanted=["altered"])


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


def new_names(text: str, source: str) -> list[tuple[int, int]]:
    """The spans of capitalised names, by the ways of English. Neighbouring words make one."""
    words = _WORD.findall(source)
    given, capitals = set(map(folded, words)), [folded(word) for word in words if word[0].isupper()]
    stems = {word[:length] for word in capitals for length in range(3, 12)}
    letters = "".join(word[:1] for word in capitals)
    initials = {letters[at : at + length] for at in range(len(letters)) for length in range(2, 6)}

    def is_given(word: str) -> bool:
        if (key := folded(word)) in _NO_NAMES or {key, key + "s", key.removesuffix("s")} & given:
            return True
        if word.isupper():  # "USA" for the United States of America
            return key in initials
        people = _PEOPLE.fullmatch(key[:40])  # "Italian" for Italy
        return people is not None and people[1] in stems

    spans: list[tuple[int, int]] = []
    for word in _capitalised(text):
        if months_named(word[0], ("en",)) or is_given(word[0]):
            continue
        joined = spans and text[spans[-1][1] : word.start()] in (" ", "-", "'", "’")
        spans.append((spans.pop()[0] if joined else word.start(), word.end()))
    return spans


def _capitalised(text: str) -> Iterator[re.Match[str]]:
    """Words whose capital is not explained by where they stand."""
    for line in _LINE.finditer(text):
        label = _LABEL.match(text, *line.span())
        words = list(_WORD.finditer(text, label.end() if label else line.start(), line.end()))
        in_title_case = _HEADING.match(line[0])
        for previous, word in zip([None, *words], words, strict=False):
            opens = previous is None or (
                bool(_OPENS.search(text, previous.end(), word.start()))
                and previous[0].lower() not in _TITLES
            )
            if word[0] == word[0].lower() or len(word[0]) == 1:
                continue
            if not (opens or in_title_case) or not (word[0].istitle() or word[0].isupper()):
                yield word
