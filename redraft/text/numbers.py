"""Numbers, dates and times, compared by value however they are written.

A reading is a value as a plain string ("1.7", "1000", "14:30"), so that no length is too great.
"""

import re
import unicodedata
from collections.abc import Iterator

from redraft.text.number_words import SCALES, spelled_months, spelled_numbers

_SHORT_SCALES = {"k": 3, "m": 6, "mn": 6, "mio": 6, "b": 9, "bn": 9}
_GAP = "[ \xa0\u202f\u2009]"
_HALF_DAY = rf"{_GAP}?[ap](?:m\b|\.m\b)"
_NUMBER = re.compile(
    r"(?P<date>(?:\d{4}(?P<a>[-/.])\d\d?(?P=a)\d\d?|\d\d?(?P<b>[-/.])\d\d?(?P=b)\d{4}"
    r"|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d)(?!\d|\.\d))"
    rf"|(?P<hour>[01]?\d|2[0-4])(?:(?::|\.(?=\d\d{_HALF_DAY}))(?P<minute>[0-5]\d)"
    rf"(?::(?P<second>\d\d))?(?!\d)|(?={_HALF_DAY}))(?P<half>{_HALF_DAY})?"
    r"|(?P<fraction>(?:\d{1,3} ?)?[¼-¾⅐-⅞]|(?:\d{1,3} )?[1-7]/[2348](?![\d/]))"
    rf"|(?P<digits>\d{{1,3}}(?:(?:{_GAP}|['’])\d{{3}}(?!\d))++(?:[.,]\d++)?"
    r"|\d++(?:[.,]\d++)*+|(?<![\w.)\0])\.\d++)"
    rf"(?=(?:{_GAP}?(?P<scale>{'|'.join(SCALES)}|(?:{'|'.join(_SHORT_SCALES)})\b|%|percent))?)",
    re.IGNORECASE,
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
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")


def list_numbering(text: str) -> Iterator[tuple[int, int]]:
    """Markers that count up. A lone "5." at the start of a line may be a date or an amount."""
    markers = [(m, int(m["step"] or m["item"] or m["keycap"])) for m in _MARKER.finditer(text)]
    counts = {count for _, count in markers}
    for marker, count in markers:
        if counts & {count - 1, count + 1} or (count == 1 and marker["line"] is not None):
            yield marker.span()


def new_numbers(text: str, source: str) -> Iterator[tuple[int, int]]:
    """The spans of the text's numbers that no reading of the source gives."""
    given = _Given(source.translate(_SUBSCRIPTS))
    for number in _NUMBER.finditer(text.translate(_SUBSCRIPTS)):
        if not given.holds(number):
            yield number.span()


class _Given:
    def __init__(self, source: str) -> None:
        self._values = set(spelled_numbers(source))
        # Apart from the values, so that a date in March does not allow "3 years".
        self._months = {str(month) for month in spelled_months(source)}
        for number in _NUMBER.finditer(source):
            if number["date"]:
                for year, month, day in _dates(number["date"]):
                    self._values |= {year, day}
                    self._months.add(month)
                self._values.add(number["date"])
            elif number["hour"]:
                self._values |= _times(number) | _clock_parts(number)
            else:
                self._values |= _readings(number)
                self._values.update(*_listed(number))
                if number["digits"]:
                    self._values |= _as_given(number)

    def holds(self, number: re.Match[str]) -> bool:
        if number["date"]:
            return number["date"] in self._values or any(
                # With no month in sight, the source may name it in another language.
                {year, day} <= self._values and (month in self._months or not self._months)
                for year, month, day in _dates(number["date"])
            )
        if number["hour"]:
            return self._holds_time(number)
        if _readings(number) & self._values:
            return True
        if number.string.startswith(("月", "월"), number.end()):
            return _value(number[0]) in self._months
        parts = _listed(number)
        return bool(parts) and all(part & self._values for part in parts)

    def _holds_time(self, time: re.Match[str]) -> bool:
        if time["second"] not in (None, "00") and _value(time["second"]) not in self._values:
            return False
        # The source may say "from 9 to 5" or "14.30".
        plain = _value(time["hour"], time["minute"] or "")
        if plain in self._values and not (time["half"] and _opposite(time) & self._values):
            return True
        return bool(_times(time) & self._values)


def _value(whole: str, decimals: str = "", shift: int = 0) -> str:
    """Without idle zeros, and multiplied by ten to the power `shift`."""
    digits = "0" * -shift + whole + decimals + "0" * shift
    point = len(whole) + max(shift, 0)
    return f"{digits[:point].lstrip('0') or '0'}.{digits[point:].rstrip('0')}".rstrip(".")


def _values(digits: str, shift: int = 0) -> set[str]:
    """Its readings: "1.234" has two. A version such as "1.2.3" has only itself."""
    found = set()
    if grouped := _GROUPED.fullmatch(digits):
        found.add(_value(re.sub(r"\D", "", grouped["whole"]), grouped["decimals"] or "", shift))
    # Nobody writes 1 as "1.000", or 1.5 as "1,500".
    is_round = grouped and (digits.endswith("000") or ("," in digits and digits.endswith("0")))
    if not is_round and (decimal := _DECIMAL.fullmatch(digits)):
        found.add(_value(decimal[1], decimal[2] or "", shift))
    return found or {digits}


def _readings(number: re.Match[str]) -> set[str]:
    if fraction := number["fraction"]:
        if "/" in fraction:
            whole, share = fraction[:-3], int(fraction[-3]) / int(fraction[-1])
        else:
            whole, share = fraction[:-1], unicodedata.numeric(fraction[-1])
        whole, decimals = f"{int(whole or 0) + share:.3f}".split(".")
        return {_value(whole, decimals)}
    digits, scale = number["digits"], (number["scale"] or "").casefold()
    if scale in SCALES:
        return _values(digits, SCALES[scale])
    # "5 m" may be metres or millions, and 20% may have been given as 0.2.
    shift = -2 if scale in ("%", "percent") else _SHORT_SCALES.get(scale, 0)
    return _values(digits) | _values(digits, shift)


def _listed(number: re.Match[str]) -> list[set[str]]:
    """The readings of each part, where it may be several numbers: "36,38,40", "2 500 ml cups"."""
    parts = re.split("[ /]", number[0])
    if len(parts) == 1 and not (_GROUPED.fullmatch(number[0]) or _DECIMAL.fullmatch(number[0])):
        parts = number[0].split(",")
    if len(parts) == 1 or any(part.startswith("00") for part in parts):
        return []
    return [_values(part) for part in parts]


def _as_given(number: re.Match[str]) -> set[str]:
    """Readings that only data has: "2.000" from a database, "[38,40]", a row of a CSV file."""
    digits = number["digits"]
    found = set()
    if "." in digits and (decimal := _DECIMAL.fullmatch(digits)):
        found.add(_value(decimal[1], decimal[2]))
    if number.string.endswith(("[", ","), 0, number.start()):
        found.update(*map(_values, digits.split(",")))
    return found


def _dates(date: str) -> list[tuple[str, str, str]]:
    """Year, month and day, in each order that the layout allows."""
    first, second, third = re.split(r"\D", date)
    if len(first) == 4:
        return [(first, _value(second), _value(third))]
    years = [third] if len(third) == 4 else [_value(third), "19" + third, "20" + third]
    orders = [(first, second), (second, first)]
    possible = [(month, day) for month, day in orders if int(month) <= 12] or orders
    return [(year, _value(month), _value(day)) for year in years for month, day in possible]


def _times(time: re.Match[str]) -> set[str]:
    """On the 24-hour clock. A bare "2:30" may be in the afternoon."""
    hour, minute = int(time["hour"]), time["minute"] or "00"
    if time["half"]:
        hours = {hour % 12 + 12 * ("p" in time["half"].lower())}
    else:
        hours = {hour % 24} if time["hour"][0] == "0" or hour > 12 else {hour, (hour + 12) % 24}
    return {f"{hour}:{minute}" for hour in hours}


def _opposite(time: re.Match[str]) -> set[str]:
    """The same hour in the other half of the day."""
    parts = (reading.split(":") for reading in _times(time))
    return {f"{(int(hour) + 12) % 24}:{minute}" for hour, minute in parts}


def _clock_parts(time: re.Match[str]) -> set[str]:
    """17:00 allows "until 5", and a length of 3:45 allows "3 minutes 45"."""
    hour, minute = int(time["hour"]), time["minute"] or "00"
    parts = {_value(part) for part in (minute, time["second"] or "00") if part != "00"}
    if minute == "00":
        parts.add(str(hour % 12 or 12))
    return parts | {str(hour), _value(time["hour"], minute)}
