"""How a report refers to its sources: marks such as [1], and the list that ends it."""

import re

_NUMBERS = r"\^?(?:(?i:sources?) )?(\d{1,9}(?: ?[,;–-] ?\d{1,9}){0,50})"
REFERENCE = re.compile(rf"\[{_NUMBERS}\]")
CODE_SPAN = re.compile(r"`[^`\n]*+`")
SOURCES_HEADING = re.compile(
    r"^[#*_ ]*+(?:sources?|references?|bibliography|citations|works cited)[*_: ]*+$", re.I | re.M
)
GAPS_OPENING = "## Gaps\n\nThe research stopped before these were resolved:"


def cited_numbers(text: str) -> set[int]:
    """Of the sources that it refers to. [2-4] is three of them."""
    numbers: set[int] = set()
    for run in REFERENCE.findall(CODE_SPAN.sub("", text)):
        for item in re.split("[,;]", run):
            ends = [int(end) for end in re.findall(r"\d+", item)]
            numbers.update(range(ends[0], min(ends[-1], ends[0] + 1_000) + 1))
    return numbers


def report_body(report: str) -> str:
    """Without the list of sources and of gaps that end it."""
    last = max((heading.start() for heading in SOURCES_HEADING.finditer(report)), default=None)
    return report[:last].partition(GAPS_OPENING)[0]
