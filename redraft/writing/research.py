"""Findings, and the report that cites them. Code, not a model, decides what counts as one."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from redraft.errors import shortened
from redraft.schemas.calls import ToolResult
from redraft.schemas.findings import Finding, Findings
from redraft.text.quotations import Quotable, key_of
from redraft.text.references import GAPS_OPENING, SOURCES_HEADING, cited_numbers
from redraft.text.words import words
from redraft.writing.evidence import passages_of

DROPPED_SHOWN = 10

_FIELDS = ("subquery", "claim", "source", "quotation")
_short = partial(shortened, mark="…")


def merge(
    earlier: Findings, reply_json: object, results: Sequence[ToolResult]
) -> tuple[Findings, list[str]]:
    """The earlier findings with the reply's sound ones added, and why each other was dropped."""
    items = reply_json.get("findings") if isinstance(reply_json, dict) else reply_json
    if not isinstance(items, list):
        raise ValueError('the reply was not a JSON object with a list of "findings"')
    if items and not any(map(_is_complete, items)):
        raise ValueError(f"each finding needs these as text: {', '.join(_FIELDS)}")
    passages, quotable = passages_of(results), cache(Quotable)
    subqueries = {key_of(subquery): subquery for subquery in earlier.subqueries}
    findings, dropped = list(earlier.findings), []
    seen = {mark for finding in findings for mark in _marks(finding)}
    for item in items:
        if not _is_complete(item):
            dropped.append(f"A finding lacked one of: {', '.join(_FIELDS)}.")
            continue
        given = {name: " ".join(item[name].split()) for name in _FIELDS}
        subquery = subqueries.get(key_of(given["subquery"])) if subqueries else given["subquery"]
        try:
            if subquery is None:
                raise ValueError(f'"{_short(given["subquery"])}" is not one of the subqueries')
            source = _source_of(given["source"], given["quotation"], passages, quotable)
            finding = Finding(**{**given, "subquery": subquery, "source": source})
            if seen & _marks(finding):
                raise ValueError("it repeats another finding")
        except ValueError as error:
            dropped.append(f'"{_short(given["claim"])}" was dropped: {error}.')
        else:
            findings.append(finding)
            seen.update(_marks(finding))
    return Findings(subqueries=earlier.subqueries, findings=findings), list(dict.fromkeys(dropped))


def new_claims(findings: Findings, known: Findings) -> list[Finding]:
    """Those that have yet to be held to their quotations."""
    return [f for f in findings.findings if f not in known.findings and f.claim != f.quotation]


def render(findings: Findings) -> str:
    """The draft's text. A pass that adds nothing renders the same, and so counts as a repeat."""
    return findings.model_dump_json(indent=1)


def is_trivial(quotation: str) -> bool:
    """So short that it would occur in almost anything."""
    return len(words(quotation)) < 3 or len(quotation.encode()) < 12


def _source_of(
    named: str, quotation: str, passages: Mapping[str, str], quotable: Callable[[str], Quotable]
) -> str:
    """The source as its tool spelt it. Raises ValueError in words."""
    sources = [source for source in passages if _address(source) == _address(named)]
    if not sources:
        raise ValueError(f"no tool returned the source {_short(named)}")
    if is_trivial(quotation):
        raise ValueError("its quotation is too short to show anything; quote a sentence")
    for source in sorted(sources, key=lambda source: source != named):
        if quotable(passages[source]).holds(quotation):
            return source
    raise ValueError(f"its quotation is not in {sources[0]}; copy it word for word")


def _is_complete(item: object) -> bool:
    return isinstance(item, dict) and all(
        isinstance(item.get(name), str) and item[name].strip() for name in _FIELDS
    )


def _marks(finding: Finding) -> set[tuple[str, ...]]:
    """Saying one thing again, or quoting one sentence again, from one source adds no fact."""
    place = finding.subquery, _address(finding.source)
    return {(*place, "claim", key_of(finding.claim)), (*place, "quote", key_of(finding.quotation))}


def _address(source: str) -> str:
    source = " ".join(source.split()).removeprefix("./")
    return source.partition("#")[0].rstrip("/") if "://" in source else source


def material(findings: Findings) -> str:
    """What the composer is given."""
    listed = [f"[{number}] {source}" for number, source in enumerate(findings.sources, 1)]
    return "\n\n".join([*cited_findings(findings), "\n".join(["Sources:", *(listed or ["None."])])])


def cited_findings(findings: Findings, heading: str = "") -> list[str]:
    """A section for each subquery, which lists its findings with their sources' numbers."""
    numbers = {source: number for number, source in enumerate(findings.sources, 1)}
    sections = []
    for subquery in dict.fromkeys([*findings.subqueries, *(f.subquery for f in findings.findings)]):
        lines = [
            f"- {finding.claim} [{numbers[finding.source]}]"
            + ("" if finding.quotation == finding.claim else f'\n  Quoted: "{finding.quotation}"')
            for finding in findings.findings
            if finding.subquery == subquery
        ]
        sections.append("\n".join([heading + subquery, *(lines or ["- Nothing was found."])]))
    return sections


def with_sources(report: str, findings: Findings) -> str:
    """With a list that names every source it cites, unless it has such a list already."""
    sources = findings.sources
    cited = sorted(n for n in cited_numbers(report) if 1 <= n <= len(sources))
    heading = _last_heading(report)
    own_list = report[heading.end() :] if heading else ""
    missing = [number for number in cited if sources[number - 1] not in own_list]
    if not missing:
        return report
    lines = "\n".join(f"- [{number}] {sources[number - 1]}" for number in missing)
    if heading and not re.search("^#", own_list, re.M):
        return f"{report.rstrip()}\n{lines}"
    return f"{report.rstrip()}\n\n## Sources\n\n{lines}"


def with_gaps(report: str, gaps: Sequence[str]) -> str:
    """With a section that says what the research fell short of, before any list of sources."""
    lines = [line.strip().removeprefix("- ") for gap in gaps for line in gap.splitlines()]
    items = "\n".join(f"- {line}" for line in dict.fromkeys(lines) if line)
    if not items:
        return report
    heading = _last_heading(report)
    at = heading.start() if heading else len(report)
    section = f"{GAPS_OPENING}\n\n{items}"
    return f"{report[:at].rstrip()}\n\n{section}\n\n{report[at:]}".strip()


def _last_heading(report: str) -> re.Match[str] | None:
    return next(reversed(list(SOURCES_HEADING.finditer(report))), None)
