"""Phone numbers, and whether two are the same one in different formats."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

_GAP = "[ \xa0\u202f]"
_RUN = re.compile(
    rf"(?<![0-9A-Za-z+])(?<!\d[.,:])(?:\(?\+{_GAP}?|\()?\d{{1,15}}+(?:{_GAP}[/–-](?={_GAP}\d))?"
    rf"(?:(?:\){_GAP}?-?|{_GAP}?\((?=\d{{1,5}}\))|{_GAP}|[./–-])\d{{1,15}}+){{0,7}}+(?!\d)"
)
# In "030 1234567 24 hours a day", the number may end before the 24.
_MAY_END = re.compile(rf"(?<=\d{{3}}){_GAP}(?=\d\d?(?:$|[./–-]))")
_NATIONAL = re.compile(
    r"\(?0\d{1,4}[^\d].{6,}|0[1-9]\d{8,9}|00[1-9]\d{8,}"
    r"|(?:1\D)?(?:\(\d{3}\)\s?|\d{3}[.-])\d{3}\D\d{4}(?:\s.*)?|\(\d{2,4}\)\s?\d{3,5}\D\d{4}"
)
_DATE_OR_HOURS = re.compile(
    r"\d\d?[./-]\d\d?[./-](?:19|20)\d\d\b|(?:19|20)\d\d-\d\d-\d\d\b|\d\d?\.\d\d ?[–-] ?\d\d?\.\d\d$"
    r"|\+?\d{1,3}(?:\.\d{3})+$|\+?\d+\.\d{1,2}$"
)
_INTRODUCTION = re.compile(
    r"\b(?:call|dial|ring|tel|(?:tele)?phone|telefon|mobile|fax|hotline|whatsapp)"
    r"(?:[\W_]+(?:us|me|on|at|number|no|is))*\W*$",
    re.IGNORECASE,
)


def phones(text: str, source: str = "") -> Iterator[tuple[tuple[int, int], bool]]:
    """The span of each, and whether the source has it. A bare run of digits is one only if the
    other text formats it as one."""
    runs, by_last_digits = list(_runs(text)), defaultdict[str, dict[str, bool]](dict)
    for _, readings, is_phone in _runs(source) if runs else ():
        for number in readings:
            by_last_digits[_digits(number)[-7:]][number] = is_phone

    def is_given(number: str, is_phone: bool) -> bool:
        alike = islice(by_last_digits[_digits(number)[-7:]].items(), 50)
        return any(_same(number, other) for other, certain in alike if certain or is_phone)

    for start, readings, is_phone in runs:
        given = next((number for number in readings if is_given(number, is_phone)), None)
        if given or is_phone:
            yield (start, start + len(given or readings[-1])), bool(given)


def _runs(text: str) -> Iterator[tuple[int, list[str], bool]]:
    """Runs of digits of a phone number's length: where each starts, its readings with the longest
    first, and whether it is plainly a phone number."""
    for run in _RUN.finditer(text):
        ends = [len(run[0]), *reversed([gap.start() for gap in _MAY_END.finditer(run[0])])]
        readings = [run[0][:end] for end in ends if 7 <= len(_digits(run[0][:end])) <= 17]
        if readings and not _DATE_OR_HOURS.match(run[0]):
            called = _INTRODUCTION.search(text[max(0, run.start() - 30) : run.start()])
            is_phone = called or "+" in run[0] or _NATIONAL.fullmatch(run[0])
            yield run.start(), readings, bool(is_phone)


def _digits(number: str) -> str:
    return re.sub(r"\(0\)|\D", "", number)


def _same(one: str, other: str) -> bool:
    """Whether dialled from abroad or at home."""
    from phonenumbers import MatchType, is_number_match

    dialled = (re.sub(r"^00(?=[1-9])", "+", each.replace("(0)", "")) for each in (one, other))
    match = is_number_match(*dialled)
    return _digits(one) == _digits(other) or match >= MatchType.SHORT_NSN_MATCH
