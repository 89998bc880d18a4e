"""The columns that a batch's output adds to its input's."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from redraft.schemas.result import Result

_ADDED = ("output", "status", "reason", "score", "iterations", "cost_usd", "run_id")
_CAUSES = ("unmet", "error")
_ORIGIN = ("approved_by", "recipe_version")
_PREFIX = "redraft_"
_MOST_PROPERTIES = 200


def properties_of(results: Iterable[Result]) -> list[str]:
    """The top-level properties of the outputs that are JSON objects."""
    found = (name for each in results if isinstance(each.data, dict) for name in each.data)
    return list(dict.fromkeys(found))[:_MOST_PROPERTIES]


def result_columns(
    given: Iterable[str], properties: Iterable[str] = (), has_files: bool = False
) -> dict[str, str]:
    """Each added column, with what it holds. A group is prefixed if the input has a name of it."""
    taken = {name.strip().casefold() for name in given}
    fields = [f"output.{name}" for name in properties]
    plain = _free_prefix([*_ADDED, *fields], taken, "")
    groups = [
        (plain, _ADDED),
        (_free_prefix(_CAUSES, taken, _PREFIX), _CAUSES),
        (plain, fields),
        (plain + _PREFIX, ["attachments"] if has_files else []),
        (_free_prefix(_ORIGIN, taken, _PREFIX), _ORIGIN),
    ]
    return {prefix + name: name for prefix, names in groups for name in names}


def _free_prefix(names: Sequence[str], taken: set[str], prefix: str) -> str:
    while any(f"{prefix}{name}".casefold() in taken for name in names):
        prefix += _PREFIX
    return prefix


def result_prefix(columns: Sequence[str]) -> str | None:
    """That of the latest result columns in an output file; None if it has none."""
    prefixes = (_PREFIX * times for times in range(10, -1, -1))
    return next((p for p in prefixes if f"{p}output" in columns and f"{p}status" in columns), None)


def result_cells(
    columns: Mapping[str, str], result: Result | None, files: str | None
) -> dict[str, Any]:
    """A row with no result was skipped."""
    if result is None:
        return {column: "skipped" if name == "status" else None for column, name in columns.items()}
    return {
        c: files if name == "attachments" else _cell(name, result) for c, name in columns.items()
    }


def _cell(name: str, result: Result) -> Any:
    if name.startswith("output."):
        data = result.data if isinstance(result.data, dict) else {}
        return data.get(name.removeprefix("output."))
    if name == "unmet":
        return "\n".join(result.unmet) or None
    return getattr(result.usage if name == "cost_usd" else result, name)
