"""The columns that a batch's output adds to its input's."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from redraft.schemas.result import Result

_ADDED = ("output", "status", "reason", "score", "iterations", "cost_usd", "run_id")
_CAUSES = ("unmet", "error")
_PREFIX = "redraft_"
_MOST_PROPERTIES = 200


def properties_of(results: Iterable[Result]) -> list[str]:
    """The top-level properties of the outputs that are JSON objects."""
    found = (name for each in results if isinstance(each.data, dict) for name in each.data)
    return list(dict.fromkeys(found))[:_MOST_PROPERTIES]


def result_columns(given: Iterable[str], properties: Iterable[str] = ()) -> dict[str, str]:
    """Each added column, with what it holds. A group is prefixed if the input has a name of it."""
    taken = {name.strip().casefold() for name in given}
    own = [*_ADDED, *(f"output.{name}" for name in properties)]
    prefix, causes = _free_prefix(own, taken, ""), _free_prefix(_CAUSES, taken, _PREFIX)
    held = [*_ADDED, *_CAUSES, *own[len(_ADDED) :]]
    return {(causes if name in _CAUSES else prefix) + name: name for name in held}


def _free_prefix(names: Sequence[str], taken: set[str], prefix: str) -> str:
    while any(f"{prefix}{name}".casefold() in taken for name in names):
        prefix += _PREFIX
    return prefix


def result_prefix(columns: Sequence[str]) -> str | None:
    """That of the latest result columns in an output file; None if it has none."""
    prefixes = (_PREFIX * times for times in range(10, -1, -1))
    return next((p for p in prefixes if f"{p}output" in columns and f"{p}status" in columns), None)


def result_cells(columns: Mapping[str, str], result: Result | None) -> dict[str, Any]:
    """A row with no result was skipped."""
    if result is None:
        return {column: "skipped" if name == "status" else None for column, name in columns.items()}
    return {column: _cell(name, result) for column, name in columns.items()}


def _cell(name: str, result: Result) -> Any:
    if name.startswith("output."):
        data = result.data if isinstance(result.data, dict) else {}
        return data.get(name.removeprefix("output."))
    if name == "unmet":
        return "\n".join(result.unmet) or None
    return getattr(result.usage if name == "cost_usd" else result, name)
