"""The response schema for a researcher's findings."""

from collections.abc import Sequence
from typing import Any

from redraft.schemas.calls import object_of


def findings_schema(subqueries: Sequence[str]) -> dict[str, Any]:
    # In the order of writing: a claim made after its quotation tends to follow from it.
    finding = object_of(
        subquery=_text("The subquery that it answers.", subqueries),
        source=_text("The URL or file, as the result names it."),
        quotation=_text("One sentence of it, word for word."),
        claim=_text("The fact that the quotation shows."),
    )
    return object_of(findings={"type": "array", "items": finding})


def _text(description: str, choices: Sequence[str] = ()) -> dict[str, Any]:
    limited = {"enum": list(choices)} if choices else {}
    return {"type": "string", "description": description, **limited}
