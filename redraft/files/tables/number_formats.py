"""A workbook's numbers as its cells show them: 7 under the format 000 is "007".

openpyxl gives a cell's format, but does not apply it.
"""

import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from redraft.files.tables.table import Shown

GENERAL = "General"
BUILT_IN = {
    1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%",
    **dict.fromkeys([14, 15, 16, 17, *range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd"),
    **dict.fromkeys([18, 19, 20, 21, 32, 33, 45, 47], "hh:mm:ss"),
    22: "yyyy-mm-dd hh:mm", 46: "[h]:mm:ss",
    **dict.fromkeys([37, 38, 41], "#,##0"), **dict.fromkeys([39, 40, 43], "#,##0.00"),
}  # fmt: skip

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|(?i:general)|.', re.DOTALL)
_DIGITS = ("0", "#", "?")
_EXACT = Context(prec=1_000, rounding=ROUND_HALF_UP)


def show(number: float, format: str, from_1904: bool) -> Shown:
    """Dates are ISO 8601 and the decimal mark is a point: a file does not say its locale."""
    sections = _sections(format)
    if any(re.fullmatch(r"(?i)[ymdhs]|\[(h+|m+|s+)\]", token) for token in sections[0]):
        is_date = any(token in ("y", "Y", "d", "D") for token in sections[0]) or "mmm" in format
        number += 1462 if from_1904 and is_date else 0
        return Shown(_moment(number, is_date), number, format)
    own_sign = number < 0 and len(sections) > 1 and ("-" in format or "(" in sections[1])
    text = _digits(abs(number), sections[1] if own_sign else sections[0])
    if text is None:
        return Shown(_general(number), number, format)
    signed = number >= 0 or "-" in text or (own_sign and "(" in text)
    return Shown(text if signed else f"-{text}", number, format)


@lru_cache(maxsize=1_000)
def _sections(format: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(format[:255]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _general(number: float) -> str:
    return f"{Decimal(f'{number + 0.0:.15g}'):f}"  # a spreadsheet keeps 15 digits


def _moment(days: float, is_date: bool) -> str:
    if not 0 <= days < 2_958_465:
        return _general(days)
    seconds = round(days * 86_400)
    if not is_date:
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return clock.removesuffix(":00")
    # Spreadsheets count a 29 February 1900, which never was.
    moment = datetime(1899, 12, 31 if days < 60 else 30) + timedelta(seconds=seconds)
    return moment.isoformat(" ").removesuffix(":00").removesuffix(" 00:00")


def _digits(number: float, tokens: list[str]) -> str | None:
    """None for formats that hide the value: exponents, fractions, conditions and scaling."""
    slots = [index for index, token in enumerate(tokens) if token in _DIGITS]
    if any(token in ("E", "e", "/") or token[:2] in ("[<", "[>", "[=") for token in tokens):
        return None
    if not slots:
        parts = (_general(number) if t.lower() == "general" else _literal(t) for t in tokens)
        return "".join(parts).strip() if "general" in map(str.lower, tokens) else None
    start, end = slots[0] - (tokens[: slots[0]][-1:] == ["."]), slots[-1] + 1
    if tokens[end : end + 1] == [","]:
        return None
    body = tokens[start:end]
    point = body.index(".") if "." in body else len(body)
    before, after = body[:point], [token for token in body[point:] if token in _DIGITS]
    value = Decimal(_general(number)).scaleb(2 * tokens.count("%"))
    rounded = _EXACT.quantize(value, Decimal(1).scaleb(-len(after)))
    whole, _, fraction = f"{rounded:f}".partition(".")
    whole = whole.zfill(before.count("0"))
    fraction = fraction.rstrip("0").ljust(after.count("0"), "0")
    whole = f"{int(whole):,}" if "," in before else _weave(whole, before)
    prefix, suffix = ("".join(map(_literal, part)) for part in (tokens[:start], tokens[end:]))
    return f"{prefix}{whole}{'.' if fraction else ''}{fraction}{suffix}".strip()


def _weave(digits: str, tokens: list[str]) -> str:
    """5551234 into 000-0000."""
    left, woven = list(digits), []
    for token in reversed(tokens):
        if token not in _DIGITS:
            woven.append(_literal(token))
        elif left:
            woven.append(left.pop())
    return "".join([*left, *reversed(woven)])


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if len(token) > 1 and token[0] in "[_*":  # a colour, or padding
        return ""
    return token[1:] if token[0] == "\\" else token.strip('"')
