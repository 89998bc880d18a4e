"""The quantities, dates and times of a source, and whether a text's are among them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal, NamedTuple

from redraft.text.characters import blank
from redraft.text.dates import Day, Time, dates, months_named, times
from redraft.text.locales import languages_to_read
from redraft.text.numbers import Quantity, Spelled, list_numbering, quantities, quantity, spelled
from redraft.text.units import DAY, HOUR, MINUTE, SCALE, SECOND, YEAR, Unit, unit_at

_IMPLIED = {
    "single": 1, "once": 1, "pair": 2, "twice": 2, "double": 2, "dual": 2, "triple": 3,
    "half": 0.5, "quarter": 0.25, "dozen": 12, "noon": 12, "midnight": 12,
}  # fmt: skip
# Numbers in one language, but common words in another.
_ALSO_WORDS = {"once", "due", "seize", "cent", "cents", "mil", "sei", "dos", "elf", "otto"}
_MOST_COUNTED = 10
"""A writer may count this many things of a source, and say so in a word."""
_WORD = re.compile(r"[^\W\d_]+")
_A_DOZEN = re.compile(r"\b(?:(?P<half>half[ -](?:a[ -])?)|a |one )dozen\b", re.IGNORECASE)
_MONEY = re.compile(r"\b[A-Z]{3}\b|[$€£¥₹]")
_WEEKDAY = re.compile(r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day|\bdaily\b", re.IGNORECASE)
_EARLIER_DAY = re.compile(r"\b(\d\d?)[a-z.]{0,2} ?(?:[-–&/]|[a-z]{1,7}) ?$")
_LATER_DAY = re.compile(r" ?(?:[-–&/]|[a-z]{1,7}) ?(\d\d?)(?!\d)")
_RANGE = re.compile(r" ?(?:[-–x×]|to) ?")

Standing = Literal["given", "new", "altered", "doubtful"]
"""`altered`: the source has its number, but only with another unit, currency or sign. `doubtful`:
"one day" which may be a quantity or a turn of phrase."""


class Figure(NamedTuple):
    """A quantity, a date or a time in a text."""

    span: tuple[int, int]
    whole: tuple[int, int]
    """With its sign and unit."""
    standing: Standing


class GivenNumbers:
    def __init__(self, source: str) -> None:
        self._languages = languages_to_read(source)
        self._units: dict[Decimal | str, set[Unit | None]] = defaultdict(set)
        self._converted: set[tuple[Decimal, str]] = set()
        self._nouns: set[str] = set()
        source = blank(source, list_numbering(source))
        self._read_quantities(self._read_times(self._read_dates(source)))
        signs = (unit_at(sign, 0, self._languages)[0] for sign in set(_MONEY.findall(source)))
        self._currencies = {unit for units in signs for unit in units if unit.is_money}
        if _WEEKDAY.search(source):  # opening hours give "six days a week"
            self._converted |= {(days * DAY.size, DAY.kind) for days in range(1, 8)}

    def _read_dates(self, source: str) -> str:
        found = dates(source, self._languages)
        self._days = {day for date in found for day in date.readings}
        for start, end, readings in found:  # the other end of "5-7 March" and "March 5-7"
            other = _EARLIER_DAY.search(source, max(0, start - 14), start)
            for year, month, _ in readings:
                if day := other or (not year and _LATER_DAY.match(source, end)):
                    self._days.add((year, month, int(day[1])))
        self._days |= {(year, month, 0) for year, month, _ in self._days}  # some day of it
        # Kept apart from the quantities, so that a date on the 20th does not allow "20 g".
        self._parts: set[tuple[Decimal | int | None, Unit]] = {
            pair for year, _, day in self._days for pair in ((year, YEAR), (day or None, DAY))
        }
        rest = blank(source, ((date.start, date.end) for date in found))
        named = (months_named(word, self._languages) for word in set(_WORD.findall(rest)))
        self._loose_months = {month for _, month, day in self._days if day is None}.union(*named)
        return rest

    def _read_times(self, source: str) -> str:
        found = list(times(source))
        self._times = {(hour, time.minute) for time in found for hour in time.hours}
        for time in found:  # 17:00 allows "until 5", and a length of 3:45 "3 minutes 45"
            parts: list[Decimal | int | None] = [time.hour, _as_decimal(time), time.second or None]
            parts.append(time.minute or time.hour % 12 or 12)
            self._parts |= {(part, unit) for part in parts for unit in (HOUR, MINUTE, SECOND)}
        return blank(source, ((time.start, time.end) for time in found))

    def _read_quantities(self, source: str) -> None:
        found = list(quantities(source, self._languages, as_data=True))
        for at in reversed(range(len(found) - 1)):  # in "10-20 cm" both are lengths
            one, following = found[at : at + 2]
            if _RANGE.fullmatch(source, one.end, following.start):
                shared = {(v, u) for v, _ in one.amounts for _, u in following.amounts}
                found[at] = one._replace(amounts=frozenset(shared))
        found += [each for _, each in _in_words(source, found)]
        for each in found:
            self._nouns.update(_neighbours(source, each))
            for value, unit in (*each.amounts, *((v, None) for part in each.parts for v in part)):
                self._units[value].add(unit)
                if unit and isinstance(value, Decimal):
                    self._converted.add((value * unit.size, unit.kind))
        for word in _IMPLIED.keys() & set(_WORD.findall(source.lower())):
            self._units[Decimal(_IMPLIED[word])].add(None)

    def find_in(self, text: str) -> Iterator[Figure]:
        languages = tuple(dict.fromkeys((*self._languages, *languages_to_read(text))))
        text = blank(text, list_numbering(text))
        for date in (days := dates(text, languages)):
            is_given = any(map(self._has_day, date.readings))
            yield Figure(date[:2], date[:2], "given" if is_given else "new")
        text = blank(text, ((date.start, date.end) for date in days))
        for time in (hours := list(times(text))):
            yield Figure(time[:2], time[:2], "given" if self._has_time(time) else "new")
        text = blank(text, (time[:2] for time in hours))
        found = list(quantities(text, languages))
        for word, each in list(_in_words(text, found)):
            if self._is_claim(text, word, each):
                found.append(each)
            elif not word.is_ordinal and any(unit for _, unit in each.amounts):
                yield Figure(each[:2], each.whole, "doubtful")
        numbers = set(map(_unsigned, self._units))
        for each in found:
            is_known = any(_unsigned(value) in numbers for value, _ in each.amounts)
            otherwise: Standing = "altered" if is_known else "new"
            yield Figure(each[:2], each.whole, "given" if self._has(each) else otherwise)

    def _is_claim(self, text: str, word: Spelled, found: Quantity) -> bool:
        """Not "one of our best", "three reviews", "a thousand thanks" or "the first"."""
        units = {unit for _, unit in found.amounts if unit}
        if word.is_ordinal or word.value <= 1:
            stated = {unit for units in self._units.values() for unit in units}
            return not word.is_ordinal and not units.isdisjoint(stated)
        if units or found.whole[1] > word.end:  # or with a scale, as in "two dozen"
            return True
        if self._has(found) or not self._nouns.isdisjoint(_neighbours(text, found)):
            return True
        return word.value > _MOST_COUNTED and word.value.log10() % 1 != 0

    def _has(self, found: Quantity) -> bool:
        if any(self._has_amount(*amount) for amount in found.amounts):
            return True
        return bool(found.parts) and all(any(map(self._has_amount, part)) for part in found.parts)

    def _has_amount(self, value: Decimal | str, unit: Unit | None = None) -> bool:
        given = self._units.get(value, set())
        if unit is None:
            in_part = any((value, each) in self._parts for each in (YEAR, DAY, HOUR))
            return in_part or any(not each or each.kind != SCALE for each in given)
        assert isinstance(value, Decimal)
        if (value * unit.size, unit.kind) in self._converted or (value, unit) in self._parts:
            return True
        # A bare number may be in any unit, but a source's prices are in the currency that it names.
        return None in given and (not unit.is_money or unit in (self._currencies or {unit}))

    def _has_day(self, date: Day) -> bool:
        year, month, day = date
        has_year = year is None or self._has_amount(Decimal(year))
        years = {other[0] for other in self._days if other[1:] == (month, day or 0)}
        if years and has_year and (year is None or years & {year, None}):
            return True
        # It may be given in pieces, or with a month in a language that is not read.
        months = self._loose_months
        has_month = month in months or not (months or self._days)
        return has_year and has_month and (day is None or Decimal(day) in self._units)

    def _has_time(self, time: Time) -> bool:
        if time.second and not self._has_amount(Decimal(time.second)):
            return False
        if any((hour, time.minute) in self._times for hour in time.hours):
            return True
        # The source may say "from 9 to 5" or "14.30", but "9 am" does not allow "9 pm".
        opposite = any(((hour + 12) % 24, time.minute) in self._times for hour in time.hours)
        return not opposite and self._has_amount(_as_decimal(time))


def _in_words(text: str, in_digits: list[Quantity]) -> Iterator[tuple[Spelled, Quantity]]:
    """The longest reading of each, with a unit only in the number's own language."""
    end = 0
    rest = blank(text, ((each.start, each.whole[1]) for each in in_digits))
    dozens = (
        Spelled(*each.span(), Decimal(6 if each["half"] else 12), False, "en")
        for each in _A_DOZEN.finditer(rest)
    )
    for word in sorted([*spelled(rest), *dozens], key=lambda word: (word.start, -word.end)):
        if word.start < end or (word.is_ordinal and word.language != "en"):
            continue
        found = quantity(text, word.start, word.end, {word.value}, (word.language,))
        has_unit = any(unit for _, unit in found.amounts)
        if has_unit or text[word.start : word.end].lower() not in _ALSO_WORDS:
            end = found.whole[1]
            yield word, found


def _neighbours(text: str, found: Quantity) -> Iterator[str]:
    """What a number counts: the word after it, or its label, as in "seats: 4" and "seats six"."""
    before = re.search(r"([^\W\d_]{3,}s)\"?:? $", text[max(0, found.start - 24) : found.start])
    after = re.match(r"[ -]([^\W\d_]{4,})", text[found.end : found.end + 24])
    return (word[1].lower().removesuffix("s") for word in (before, after) if word)


def _as_decimal(time: Time) -> Decimal:
    return Decimal(f"{time.hour}.{time.minute:02}")


def _unsigned(value: Decimal | str) -> Decimal | str:
    return value.copy_abs() if isinstance(value, Decimal) else value
