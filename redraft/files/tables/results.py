"""The columns that a batch's output adds to its input's."""

from collections.abc import Iterable, Mapping
from typing import Any

from redraft.schemas.result import Result

_ADDED = ("output", "status", "reason", "score", "iterations", "cost_usd", "run_id")
_MOST_PROPERTIES = 200


def properties_of(results: Iterable[Result]) -> list[str]:
    """The top-level properties of the outputs that are JSON objects."""
    found = (name for each in results if isinstance(each.data, dict) for name in each.data)
    return list(dict.fromkeys(found))[:_MOST_PROPERTIES]


def result_columns(given: Iterable[str], properties: Iterable[str] = ()) -> dict[str, str]:
    """Each added column, with what it holds. All are prefixed if the input has one of them."""
    taken = {name.strip().casefold() for name in given}
    held, prefix = [*_ADDED, *(f"output.{name}" for name in properties)], ""
    while any(f"{prefix}{name}".casefold() in taken for name in held):
        prefix += "redraft_"
    return {prefix + name: name for name in held}


def result_cells(columns: Mapping[str, str], result: Result) -> dict[str, Any]:
    return {column: _cell(name, result) for column, name in columns.items()}


def _cell(name: str, result: Result) -> Any:
    if name.startswith("output."):
        data = result.data if isinstance(result.data, dict) else {}
        return data.get(name.removeprefix("output."))
    return getattr(result.usage if name == "cost_usd" else result, name)
