"""Merging a researcher's findings with the earlier ones, keeping only those it can prove."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from redraft.schemas.calls import ToolResult
from redraft.schemas.findings import Finding, Findings
from redraft.text.quotations import Quotable, key_of
from redraft.text.words import words
from redraft.writing.evidence import passages_of

DROPPED_SHOWN = 10

_FIELDS = ("subquery", "claim", "source", "quotation")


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
        except ValueError as error:
            dropped.append(f'"{_short(given["claim"])}" was dropped: {error}.')
            continue
        finding = Finding(**{**given, "subquery": subquery, "source": source})
        if seen.isdisjoint(_marks(finding)):
            findings.append(finding)
            seen.update(_marks(finding))
        else:
            dropped.append(f'"{_short(finding.claim)}" was dropped: it repeats another finding.')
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


def _short(text: str) -> str:
    return text if len(text) <= 80 else text[:79] + "…"
