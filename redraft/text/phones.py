"""Phone numbers, and whether two are the same one in different formats."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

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


class Phone(NamedTuple):
    start: int
    end: int
    given: bool


class GivenPhones:
    """The phone numbers of a source."""

    def __init__(self, source: str) -> None:
        self.spans: list[tuple[int, int]] = []
        # By their last digits. A bare run may be a phone number too, which a text formats as one.
        self._given: dict[str, dict[str, bool]] = {}
        for run, readings in _runs(source):
            if is_phone := _is_phone(run):
                self.spans.append((run.start(), run.start() + len(readings[-1])))
            for number in readings:
                self._given.setdefault(_digits(number)[-7:], {})[number] = is_phone

    def find_in(self, text: str) -> Iterator[Phone]:
        for run, readings in _runs(text):
            is_phone = _is_phone(run)
            given = next((r for r in readings if self._holds(r, is_phone=is_phone)), None)
            if given or is_phone:
                yield Phone(run.start(), run.start() + len(given or readings[-1]), bool(given))

    def _holds(self, number: str, *, is_phone: bool) -> bool:
        alike = islice(self._given.get(_digits(number)[-7:], {}).items(), 50)
        return any(_same(number, other) for other, certain in alike if certain or is_phone)


def _runs(text: str) -> Iterator[tuple[re.Match[str], list[str]]]:
    """Runs of digits of a phone number's length, each with its readings, the longest first."""
    for run in _RUN.finditer(text):
        ends = [len(run[0]), *reversed([gap.start() for gap in _MAY_END.finditer(run[0])])]
        readings = [run[0][:end] for end in ends if 7 <= len(_digits(run[0][:end])) <= 17]
        if readings and not _DATE_OR_HOURS.match(run[0]):
            yield run, readings


def _is_phone(run: re.Match[str]) -> bool:
    before = run.string[max(0, run.start() - 30) : run.start()]
    return bool("+" in run[0] or _NATIONAL.fullmatch(run[0]) or _INTRODUCTION.search(before))


def _digits(number: str) -> str:
    return re.sub(r"\(0\)|\D", "", number)


def _same(one: str, other: str) -> bool:
    """Whether dialled from abroad or at home."""
    from phonenumbers import MatchType, is_number_match

    dialled = (re.sub(r"^00(?=[1-9])", "+", each.replace("(0)", "")) for each in (one, other))
    match = is_number_match(*dialled)
    return _digits(one) == _digits(other) or match >= MatchType.SHORT_NSN_MATCH
