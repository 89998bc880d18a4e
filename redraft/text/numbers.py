"""Numbers, in digits or in words: each is read as all that its spelling may mean."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from text_to_num import alpha2digit, find_numbers

from redraft.text.characters import GAP
from redraft.text.units import PERCENT, SCALE, Unit, unit_at

Amount = tuple[Decimal | str, Unit | None]
"""A version such as "1.2.3" stays a string."""

_NUMBER = re.compile(
    r"(?P<fraction>(?:\d{1,3} ?)?[¼-¾⅐-⅞]|(?:\d{1,3} )?[1-7]/[2348](?![\d/]))"
    rf"|\d{{1,3}}(?:(?:{GAP}|['’])\d{{3}}(?!\d))++(?:[.,]\d++)?"
    r"|\d++(?:[.,]\d++)*+|(?<![\w.)\0])\.\d++"
)
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>\D)(?:\d\d,)*\d{3}(?:(?P=mark)\d{3})*+)"
    r"(?:(?!(?P=mark))[.,](?P<decimals>\d+))?"
)
_DECIMAL = re.compile(r"(\d*+)(?:[.,](\d++))?")
_MARKER = re.compile(
    r"(?:(?P<line>^[ \t>#*_]*+(?:<\w++>)?)|(?<=[.:;,!?] )|(?<=\s)(?=\(|\d\d?\)|step))"
    r"(?:step (?P<step>\d\d?)\b|\(?(?P<item>\d{1,3})(?:\.\d\d?)*?[.):/](?=[\s*_])|"
    r"(?P<keycap>\d)\ufe0f?\u20e3)",
    re.IGNORECASE | re.MULTILINE,
)
_JOINT = re.compile(rf"(?:{GAP}|-)?(?:d[e'’] ?(?=[^\W\d]))?")
_MONEY_BEFORE = re.compile(rf"(?:\b[A-Z]{{1,2}}\$|[$€£¥₹₩₺₽]|\b[A-Z]{{3}}|\bRs\.?){GAP}?(?=-?$)")
_MINUS = re.compile(r"(?:(?<![^\s(:=\[\"'|~])(?<!\d )|(?<=[$€£\u3040-\u9fff]))[-–]$")
# Words that say a number is below zero, or lower than another, without its sign.
_LESS = re.compile(
    r"\b(?:minus|negativ|below|under|down|off\b|less|lower|loss|lost|fell|fall|drop|decl|decr|defi"
    r"|debt|owe|overdr|discount|reduc|sav[ei]|cut|west|south|unter|rabatt|verlust|moins|sous|remise"
    r"|baisse|menos|bajo|descuento|meno|sotto|sconto|korting|минус)|零下|マイナス|영하",
    re.IGNORECASE,
)
_SHORT_SCALE = re.compile(rf"(?:[kKmMbB]|{GAP}[MB]|{GAP}?(?:[mb]n|[MB]N|MM))\b")
_MYRIADS = re.compile(r"(?:\d{1,4}[兆億亿万萬千만억]){1,4}\d{1,4}[万萬千만]?")
_SCALES = {"k千": 3, "万萬만": 4, "m": 6, "億亿억": 8, "b": 9, "兆": 12}
_POWERS = {sign: power for signs, power in _SCALES.items() for sign in signs}
_UNIT_IN_LABEL = re.compile(r"[_(\[]([^\s_()\[\]\":=]{1,12})[)\]]?\"?[:=] ?\"?-?$")
_SPELLED_IN = ("en", "de", "fr", "es", "it", "pt", "nl")
_WORD = re.compile(r"[^\W\d_]+")
_TOKEN = re.compile(r"[^\W\d_]+|\d+|[^\w -]")


class Quantity(NamedTuple):
    start: int
    end: int
    whole: tuple[int, int]
    """With its sign, scale and unit."""
    amounts: frozenset[Amount]
    parts: tuple[frozenset[Decimal | str], ...] = ()
    """Where it may also be several numbers: "36,38,40", "2 500 ml cups"."""


class Spelled(NamedTuple):
    start: int
    end: int
    value: Decimal
    is_ordinal: bool
    language: str


class _Token(str):
    """As text2num wants it."""

    text = str.lower

    def nt_separated(self, previous: object = None) -> bool:
        return False

    not_a_number_part = nt_separated


def spelled(text: str, languages: tuple[str, ...] = _SPELLED_IN) -> Iterator[Spelled]:
    """So "two hundred and five" is 205, and "two three" is 2 and 3. One language after another."""
    vocabulary = list(set(_WORD.findall(text.lower())))
    if not vocabulary:
        return
    words = [(word[0].lower(), word.span()) for word in _TOKEN.finditer(text)]
    for language in languages:
        in_digits = alpha2digit(", ".join(vocabulary), language, 0).split(", ")
        numbers = {word for word, read in zip(vocabulary, in_digits, strict=True) if word != read}
        # Only these and the two after each, which join or part them: reading every word is slow.
        places = [at for at, (word, _) in enumerate(words) if word in numbers] if numbers else []
        near = sorted({each for at in places for each in range(at, min(at + 3, len(words)))})
        for found in find_numbers([_Token(words[at][0]) for at in near], language, 0):
            span = words[near[found.start]][1][0], words[near[found.end - 1]][1][1]
            yield Spelled(*span, Decimal(f"{found.value:.15g}"), found.is_ordinal, language)


def list_numbering(text: str) -> Iterator[tuple[int, int]]:
    """Markers that count up. A lone "5." at the start of a line may be a date or an amount."""
    markers = [(m, int(m["step"] or m["item"] or m["keycap"])) for m in _MARKER.finditer(text)]
    counts = {count for _, count in markers}
    for marker, count in markers:
        if counts & {count - 1, count + 1} or (count == 1 and marker["line"] is not None):
            yield marker.span()


def quantities(text: str, languages: tuple[str, ...], as_data: bool = False) -> Iterator[Quantity]:
    """Those in digits. `as_data` adds what only data means: "2.000" for 2, "[38,40]" for two."""
    at = 0
    while number := _NUMBER.search(text, at):
        if myriads := _MYRIADS.match(text, number.start()):  # 1億2000万
            terms = re.findall(r"(\d+)(\D?)", myriads[0])
            values = {Decimal(sum(int(n) * 10 ** _POWERS.get(word, 0) for n, word in terms))}
        else:
            values = _fraction(number[0]) if number["fraction"] else readings(number[0], as_data)
        start, at = (myriads or number).span()
        parts = _listed(number[0], as_data and text.endswith(("[", ","), 0, start))
        if values:
            yield quantity(text, start, at, values, languages)._replace(parts=parts)
        else:
            yield Quantity(start, at, (start, at), frozenset({(number[0], None)}), parts)


def quantity(
    text: str, start: int, end: int, values: set[Decimal], languages: tuple[str, ...]
) -> Quantity:
    """The number that stands there, with what stands around it."""
    first, last, amounts = start, end, set[tuple[Decimal, Unit | None]]()
    money: frozenset[Unit] = frozenset()
    if before := _MONEY_BEFORE.search(text, max(0, start - 6), start):
        money = frozenset(u for u in unit_at(before[0], 0, languages)[0] if u.is_money)
        first = before.start() if money else start
    units, last = _unit_after(text, end, languages)
    scales = {unit.size for unit in units if unit.kind == SCALE}
    units = frozenset(unit for unit in units if unit.kind != SCALE)
    if short := _SHORT_SCALE.match(text, end):  # "5m" may be metres, and "4K" a name
        scales, last = {Decimal(10 ** _POWERS[short[0].strip()[0].lower()])}, short.end()
        amounts = set() if money else {(v, Unit(SCALE, *scales)) for v in values}
    if units and not money:
        amounts |= {(value, unit) for value in values for unit in units}
        amounts |= {(value / 100, None) for value in values if PERCENT in units}
    if scales:
        values = {value * scale for value in values for scale in scales}
        units, after = _unit_after(text, last + text.startswith(". ", last), languages)  # "Mio. €"
        last = after if units else last
    elif not units and (label := _UNIT_IN_LABEL.search(text, max(0, first - 20), first)):
        units = frozenset() if label[1] == "min" else unit_at(label[1], 0, languages)[0]
    if scales or not amounts:
        amounts |= {(value, unit) for value in values for unit in money or units or {None}}
    minus = _MINUS.search(text, max(0, first - 1), first) or _MINUS.search(text, start - 1, start)
    negative = {(value.copy_negate(), unit) for value, unit in amounts}
    if minus:
        first = min(first, at := minus.start())
        may_be_a_bullet = not text[max(0, at - 3) : at].rpartition("\n")[2].strip()
        amounts = amounts | negative if may_be_a_bullet else negative
    elif _LESS.search(text, max(0, first - 30), last + 20):
        amounts |= negative
    return Quantity(start, end, (first, last), frozenset(amounts))


def _unit_after(text: str, at: int, languages: tuple[str, ...]) -> tuple[frozenset[Unit], int]:
    joint = _JOINT.match(text, at)
    assert joint  # every part is optional
    if text[joint.end() : joint.end() + 1].isspace():
        return frozenset(), at
    units, end = unit_at(text, joint.end(), languages)
    return units, end if units else at


def readings(digits: str, as_data: bool = False) -> set[Decimal]:
    """So "1.234" has two, and "1.2.3" none."""
    found = set()
    if grouped := _GROUPED.fullmatch(digits):
        found.add(Decimal(re.sub(r"\D", "", grouped["whole"]) + "." + (grouped["decimals"] or "")))
    # Nobody but a database writes 1 as "1.000", or 1.5 as "1,500".
    is_round = grouped and (digits.endswith("000") or ("," in digits and digits.endswith("0")))
    if _DECIMAL.fullmatch(digits) and (not is_round or (as_data and "." in digits)):
        found.add(Decimal(digits.replace(",", ".")))
    return found


def _fraction(text: str) -> set[Decimal]:
    if "/" in text:
        whole, share = text[:-3], int(text[-3]) / int(text[-1])
    else:
        whole, share = text[:-1], unicodedata.numeric(text[-1])
    return {Decimal(f"{int(whole or 0) + share:.3f}")}


def _listed(digits: str, in_a_row: bool) -> tuple[frozenset[Decimal | str], ...]:
    parts = re.split("[ /]", digits)
    if len(parts) == 1 and (in_a_row or not readings(digits)):
        parts = digits.split(",")
    if len(parts) == 1 or any(part.startswith("00") for part in parts):
        return ()
    return tuple(frozenset(readings(part)) or frozenset({part}) for part in parts)
