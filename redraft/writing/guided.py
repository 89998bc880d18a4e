"""Research for a small model, which takes one subquery a pass and only chooses sentences.

Given every subquery at once it stays on one, and its own claims do not follow from its quotations.
"""

from collections.abc import Sequence
from typing import Any

from redraft.schemas.calls import ToolResult, object_of
from redraft.schemas.findings import Findings
from redraft.text.sentences import sentences as sentences_of
from redraft.writing.research import cited_findings, is_trivial

MOST_FINDINGS = 6
"""As many as fit in one reply of the local model. A longer reply is cut off, and all are lost."""

_MOST_SENTENCES = 60
_SENTENCE_BYTES = range(30, 400)  # A shorter one, like "The default is false.", says nothing alone.


def subquery_for(iteration: int, earlier: Findings) -> str:
    """Each in turn, and then whichever has the fewest findings."""
    if iteration <= len(earlier.subqueries):
        return earlier.subqueries[iteration - 1]
    answered = [finding.subquery for finding in earlier.findings]
    return min(earlier.subqueries, key=answered.count)


def sentences(earlier: Findings, results: Sequence[ToolResult]) -> dict[str, str]:
    """Those of the results that are not yet findings, each with its source."""
    quoted = {finding.quotation for finding in earlier.findings}
    found: dict[str, str] = {}
    for result in results:
        for passage in result.passages:
            lines = result.text[passage.start : passage.end].splitlines()
            for sentence in (each for line in lines for each in sentences_of(line)):
                if _is_sentence(sentence) and sentence not in quoted:
                    found.setdefault(sentence, passage.source)
    return dict(list(found.items())[:_MOST_SENTENCES])


def schema(choices: dict[str, str]) -> dict[str, Any]:
    sentence = {"type": "string", "description": "A sentence of the results, word for word."}
    items = {**sentence, "enum": list(choices)} if choices else sentence
    most = min(MOST_FINDINGS, len(choices))
    return object_of(findings={"type": "array", "items": items, "maxItems": most})


def as_findings(reply: dict[str, Any], subquery: str, choices: dict[str, str]) -> dict[str, Any]:
    """The reply in the form that `merge` takes. Each sentence stands as its own claim."""
    chosen = reply.get("findings")
    if not isinstance(chosen, list):
        return reply
    findings = [
        {"subquery": subquery, "claim": text, "source": choices[text], "quotation": text}
        for text in chosen
        if isinstance(text, str) and text in choices
    ]
    return {"findings": findings}


def report(answer: str, findings: Findings) -> str:
    """Its answer, then the findings with their sources: asked to cite them, it never does."""
    return "\n\n".join([answer, *cited_findings(findings, heading="## ")])


def _is_sentence(text: str) -> bool:
    ends = text.endswith(tuple(".!。！"))  # Headings do not.
    ends = ends and not text.endswith("...")  # Nor is a line of syntax one.
    return ends and len(text.encode()) in _SENTENCE_BYTES and not is_trivial(text)
