"""The tasks that something is measured on."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from redraft.checks.filling import check_placeholders
from redraft.errors import InvalidRequest, at
from redraft.files.recipes.loader import parse_check
from redraft.files.tables.reading import read_table
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Request
from redraft.service.admission.parsing import identity, parse
from redraft.service.admission.resolving import inputs_of
from redraft.template import Values, as_text, inputs_for


class Task(NamedTuple):
    place: str
    request: Request
    copy: int = 1
    """A task that is listed twice is tried twice."""
    sources: Sequence[str] = ()
    """The stored runs whose texts it holds. Deleting one of them deletes its runs too."""

    def by(self, recipe: Recipe, **changes: Any) -> "Task":
        return self._replace(request=self.request.model_copy(update={"recipe": recipe, **changes}))


def read_tasks(
    path: Path,
    recipes: Sequence[Recipe],
    skip_incomplete: bool = False,
    say: Callable[[str], None] = lambda _: None,
) -> list[Task]:
    used = list(map(inputs_of, recipes))
    wanted = {name: any(each.get(name) for each in used) for names in used for name in names}
    table = read_table(path, wanted={**wanted, "checks": None})
    for notice in table.notices:
        say(notice)
    if "task" in table.names.values() and not all(recipe.writer.prompt for recipe in recipes):
        wanted["task"] = wanted.get("task") or skip_incomplete
    tasks, copies = [], Counter[str]()
    for index, row in enumerate(table.inputs()):
        checks, values = row.pop("checks", []), Values(row)
        empty = [name for name, needed in wanted.items() if needed and not values.get(name)]
        if skip_incomplete and (empty or not row):
            continue
        with at(place := table.place(index)):
            if empty:
                raise InvalidRequest(f"{empty[0]} is empty. Fill it in, or give --skip-incomplete.")
            task = as_text(row.pop("task", None)) or None
            checks = parse_check(checks) if isinstance(checks, str) else checks
            request = parse(Request, {"task": task, "checks": checks, "inputs": row}, "task")
        if task and table.unit != "row":
            # A data set's other fields, its answers among them, must not reach the writer.
            inputs = inputs_for({**wanted, **check_placeholders(request.checks)}, row)
            request = request.model_copy(update={"inputs": inputs})
        copies[same := identity(request, set())] += 1
        tasks.append(Task(place, request, copies[same]))
    if not tasks:
        raise InvalidRequest(f"Every row of {path} lacks a value that the recipe needs.")
    if skipped := len(table.rows) - len(tasks):
        say(f"Left out {skipped:,} of {len(table.rows):,} rows, for lack of a value.")
    return tasks
