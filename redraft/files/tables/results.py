"""The columns that a batch's output adds to its input's."""

from collections.abc import Iterable
from typing import Any

from redraft.schemas.result import Result

_ADDED = ("output", "status", "reason", "score", "iterations", "cost_usd", "run_id")


def result_columns(given: Iterable[str]) -> list[str]:
    """All of them are prefixed if the input has one of their names."""
    taken, added = {name.strip().casefold() for name in given}, list(_ADDED)
    while taken.intersection(added):
        added = [f"redraft_{name}" for name in added]
    return added


def result_cells(columns: list[str], result: Result) -> dict[str, Any]:
    values = (getattr(result.usage if name == "cost_usd" else result, name) for name in _ADDED)
    return dict(zip(columns, values, strict=True))
