"""The units, currencies and scales ("million") that may stand beside a number, in any spelling."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Literal, NamedTuple

from babel.numbers import format_compact_decimal
from babel.units import format_unit

from redraft.text.locales import locale


class Unit(NamedTuple):
    kind: str
    """Units of one kind convert into each other. Each currency is a kind, named by its code."""
    size: Decimal = Decimal(1)

    @property
    def is_money(self) -> bool:
        return self.kind in _CURRENCIES


PERCENT, YEAR = Unit("percent"), Unit("month", Decimal(12))
SECOND, MINUTE, HOUR, DAY = (Unit("second", Decimal(n)) for n in (1, 60, 3_600, 86_400))
SCALE = "scale"

_PREFIXES = {
    "nano": ("n", -9), "micro": ("µ μ u mc", -6), "milli": ("m", -3), "centi": ("c", -2),
    "": ("", 0), "kilo": ("k K", 3), "mega": ("M", 6), "giga": ("G", 9), "tera": ("T", 12),
}  # fmt: skip
_METRIC = {
    "gram": "g", "meter": "m", "liter": "l L", "watt": "W", "volt": "V", "ampere": "A",
    "hertz": "Hz", "watt hour": "Wh", "ampere hour": "Ah", "byte": "B", "bit": "b bit bps",
    "pascal": "Pa", "joule": "J", "ohm": "Ω", "lumen": "lm",
}  # fmt: skip
# By CLDR's name, with the spellings that it lacks. Areas and speeds are read as their lengths.
_OTHERS = {
    "second": "s sec secs", "minute": "m min mins", "hour": "h hr hrs", "day": "d", "week": "",
    "month": "mo", "year": "yr yrs", "percent": "% pct", "celsius": "°C ℃ C ° degree degrees",
    "fahrenheit": "°F ℉ F ° degree degrees", "pound": "lb lbs", "ounce": "oz", "inch": "″",
    "foot": "ft", "yard": "yd", "mile": "mi mph", "gallon": "gal", "horsepower": "hp",
    "kilocalorie": "cal kcal calories", "tonne": "t ton tons", "kilogram": "kilo kilos",
    "ampere": "amp amps", "milligram": "", "gram": "", "millimeter": "", "centimeter": "",
    "meter": "", "kilometer": "", "milliliter": "", "liter": "", "watt": "", "kilowatt": "",
    "kilowatt-hour": "", "volt": "", "megabyte": "", "gigabyte": "", "terabyte": "",
}  # fmt: skip
_SIZES = {
    "minute": MINUTE, "hour": HOUR, "day": DAY, "week": Unit("second", 7 * DAY.size),
    "year": YEAR, "tonne": Unit("gram", Decimal(10**6)),
}  # fmt: skip
_CURRENCIES = {
    **dict.fromkeys(("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "BRL"), "$"),
    **dict.fromkeys(("SEK", "NOK", "DKK"), "kr"),
    **dict.fromkeys(("EUR", "GBP", "CHF", "PLN", "CZK", "TRY", "RUB", "UAH", "KRW", "ZAR"), ""),
    "JPY": "¥ 円", "CNY": "¥ 元 RMB", "INR": "Rs",
}  # fmt: skip
_OTHER_SCALES = {"dozen": 12, "lakh": 10**5, "crore": 10**7}
_LONGEST = 32
_PIECE = re.compile(r"[A-Za-zÀ-ɏЀ-ӿ]+|\S")


def unit_at(text: str, at: int, languages: tuple[str, ...]) -> tuple[frozenset[Unit], int]:
    """What the longest name that starts there may mean, and where it ends."""
    known = _spellings(languages)
    for piece in reversed(list(_PIECE.finditer(text, at, at + _LONGEST))[:4]):
        name = _plain(text[at : piece.end()])
        # A symbol's case matters if it can: 5 mW is not 5 MW.
        if piece[0] != "." and (units := known.get(name) or known.get(f"~{name.casefold()}")):
            return units, piece.end()
    return frozenset(), at


def _plain(name: str) -> str:
    return " ".join(name.replace("-", " ").replace("° ", "°").split()).rstrip(".")


@cache
def _spellings(languages: tuple[str, ...]) -> dict[str, frozenset[Unit]]:
    """Under "~", without their case. A lone letter has none such: 5G is no weight."""
    found = defaultdict(set)
    for name, unit in (*_symbols(), *(pair for code in languages for pair in _names(code))):
        found[name := _plain(name)].add(unit)
        if len(name) > 1 or name in "WV":
            found[f"~{name.casefold()}"].add(unit)
    return {name: frozenset(units) for name, units in found.items()}


def _unit(name: str) -> Unit:
    for prefix, (_, power) in _PREFIXES.items():
        if name.startswith(prefix) and (kind := _plain(name.removeprefix(prefix))) in _METRIC:
            return Unit(kind, Decimal(10) ** power)
    return _SIZES.get(name, Unit(name))


def _symbols() -> Iterator[tuple[str, Unit]]:
    """With the English names of metric units, of which CLDR has only some."""
    for prefix, (letters, _) in _PREFIXES.items():
        for kind, symbols in _METRIC.items():
            unit, name = _unit(prefix + kind), prefix + kind
            short = (a + b for a in letters.split(" ") for b in symbols.split())
            yield from ((each, unit) for each in short if each not in ("b", "B", "A", "um"))
            for each in {name, name.replace("ter", "tre"), name.replace("ampere", "amp")}:
                yield from ((each, unit), (each + "s", unit))
    yield from ((each, _unit(name)) for name, more in _OTHERS.items() for each in more.split())
    for code, signs in _CURRENCIES.items():
        noun = locale("en").currencies[code].split()[-1].lower()
        yield from ((each, Unit(code)) for each in (code, noun, noun + "s", *signs.split()))
    yield from (("A", Unit("ampere")), ("per cent", PERCENT), ("fl oz", Unit("ounce")))
    yield from ((name, Unit(SCALE, Decimal(size))) for name, size in _OTHER_SCALES.items())


@cache
def _names(language: str) -> list[tuple[str, Unit]]:
    where, found = locale(language), []
    ids = {name.partition("-")[2]: name for name in map(str, where.unit_display_names)}
    for name in _OTHERS:
        for count, long in ((1, True), (2, True), (5, True), (2, False)):
            said = format_unit(count, ids[name], "long" if long else "short", locale=where)
            found.append((said.replace(str(count), ""), _unit(name)))
    if language == "de":  # Babel has no cases, and the dative is the usual one: "in 30 Tagen"
        found += [(name + "n", unit) for name, unit in found if name.endswith("e")]
    for code in _CURRENCIES:
        names = where.currencies.get(code), where.currency_symbols.get(code)
        found += [(name, Unit(code)) for name in names if name]
    for power in (3, 4, 6, 8, 9, 12):
        for count, long in ((1, True), (2, True), (5, True), (2, False)):
            style: Literal["long", "short"] = "long" if long else "short"
            said = format_compact_decimal(count * 10**power, format_type=style, locale=where)
            if said.startswith(str(count)) and not re.search(r"\d", said[1:]):
                found.append((said[1:], Unit(SCALE, Decimal(10**power))))
    # Elsewhere one or two Latin letters are too often a word, such as "in" or "a".
    return [pair for pair in found if not re.fullmatch(r"[A-Za-z]{0,2}", _plain(pair[0]))]
