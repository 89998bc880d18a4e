"""The response schemas for a researcher's findings."""

import re
from collections.abc import Sequence
from typing import Any

from redraft.research import quotations
from redraft.schemas.calls import ToolResult, object_of
from redraft.schemas.findings import Findings

GUIDED_FINDINGS = 5
"""As many as fit in one reply of the local model. A longer reply is cut off, and all are lost."""

_SENTENCE_END = re.compile(r"(?<=[.!?]) +|(?<=[。！？])|\n")
_SENTENCES_PER_SOURCE = 20
_LONGEST_SENTENCE = 300


def findings_schema(subqueries: Sequence[str]) -> dict[str, Any]:
    # In the order of writing: a claim made after its quotation tends to follow from it.
    finding = object_of(**_quoting(subqueries), claim=_text("The fact that the quotation shows."))
    return object_of(findings={"type": "array", "items": finding})


def guided_schema(earlier: Findings, results: Sequence[ToolResult]) -> dict[str, Any]:
    """For a small model, which chooses among its sources' unquoted sentences and makes no claim.

    Its own claims did not follow from its quotations; `merge(guided=True)` takes these as claims.
    """
    quoted = {(finding.source, finding.quotation) for finding in earlier.findings}
    sentences: dict[str, dict[str, None]] = {}
    for result in results:
        for passage in result.passages:
            for piece in _SENTENCE_END.split(result.text[passage.start : passage.end]):
                sentence = " ".join(piece.split())
                if _is_sentence(sentence) and (passage.source, sentence) not in quoted:
                    sentences.setdefault(passage.source, {})[sentence] = None
    choices = [
        object_of(**_quoting(earlier.subqueries, [source], list(found)[:_SENTENCES_PER_SOURCE]))
        for source, found in sentences.items()
    ]
    items = {"anyOf": choices or [object_of(**_quoting(earlier.subqueries))]}
    return object_of(findings={"type": "array", "items": items, "maxItems": GUIDED_FINDINGS})


def _is_sentence(text: str) -> bool:
    ends = text.endswith(tuple(".!。！"))  # Headings do not.
    return ends and len(text) <= _LONGEST_SENTENCE and not quotations.is_trivial(text)


def _quoting(
    subqueries: Sequence[str], sources: Sequence[str] = (), sentences: Sequence[str] = ()
) -> dict[str, Any]:
    return {
        "subquery": _text("The subquery that it answers.", subqueries),
        "source": _text("The URL or file, as the result names it.", sources),
        "quotation": _text("One sentence of it, word for word.", sentences),
    }


def _text(description: str, choices: Sequence[str] = ()) -> dict[str, Any]:
    limited = {"enum": list(choices)} if choices else {}
    return {"type": "string", "description": description, **limited}
