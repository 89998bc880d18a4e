"""What is to be evaluated: the tasks, the recipe and the budget."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from redraft.checks import check_placeholders
from redraft.errors import InvalidRequest
from redraft.files.recipes import parse_check
from redraft.files.tables import read_table
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Request
from redraft.service.admission.parsing import parse
from redraft.service.admission.resolving import inputs_of
from redraft.template import as_text, inputs_for

DEFAULT_DRAFTS = 4


class Task(NamedTuple):
    place: str
    request: Request


class Study(NamedTuple):
    tasks: list[Task]
    recipe: Recipe
    calls: int
    """For one task, done one way."""
    best_of_n: bool = True


def read_study(
    path: Path,
    recipe: Recipe,
    *,
    model: str | None = None,
    calls: int | None = None,
    checks_suffice: bool = False,
    best_of_n: bool = True,
    say: Callable[[str], None] = lambda _: None,
) -> Study:
    """With `checks_suffice`, the recipe's critics are left out if every task has checks."""
    recipe = _comparable(recipe)
    tasks = read_tasks(path, inputs_of(recipe), model, say)
    unchecked = [task for task in tasks if not (task.request.checks or recipe.checks)]
    if unchecked and not recipe.critics:
        raise InvalidRequest(
            f"{unchecked[0].place}: nothing would judge this task. Give it checks, or use a recipe "
            "that has checks or critics."
        )
    if checks_suffice and not unchecked:
        recipe = recipe.model_copy(update={"critics": []})
    per_draft = 1 + len(recipe.critics)
    if calls is not None and calls < per_draft:
        raise InvalidRequest(
            f"--calls {calls} is too few; the recipe {recipe.name} needs {per_draft} to write and "
            "judge one draft. Raise it."
        )
    return Study(tasks, recipe, calls or DEFAULT_DRAFTS * per_draft, best_of_n)


def read_tasks(
    path: Path, wanted: dict[str, bool], model: str | None, say: Callable[[str], None]
) -> list[Task]:
    table = read_table(path, wanted={**wanted, "checks": False})
    for notice in table.notices:
        if "no column 'checks'" not in notice:
            say(notice)
    tasks = []
    for index, row in enumerate(table.inputs()):
        try:
            checks = row.pop("checks", [])
            fields = {
                "task": as_text(row.pop("task", None)) or None,
                "checks": parse_check(checks) if isinstance(checks, str) else checks,
                "inputs": row,
                "model": model,
                "priority": "batch",
            }
            request = parse(Request, fields, "task")
        except InvalidRequest as error:
            raise InvalidRequest(f"{table.place(index)}: {error}") from None
        if request.task and table.unit != "row":
            # A data set's other fields, its answers among them, must not reach the writer.
            inputs = inputs_for({**wanted, **check_placeholders(request.checks)}, row)
            request = request.model_copy(update={"inputs": inputs})
        tasks.append(Task(table.place(index), request))
    if not tasks:
        raise InvalidRequest(f"{path} holds no tasks. Give one on each line.")
    return tasks


def _comparable(recipe: Recipe) -> Recipe:
    """A recipe whose draft is more than one call is refused."""
    tools = recipe.writer.tools or recipe.rewriter.tools
    for part, present in (("plan", recipe.plan), ("compose", recipe.compose), ("tools", tools)):
        if present:
            raise InvalidRequest(
                f"The recipe {recipe.name} has {part}, so one call is not a result and there is "
                "nothing to compare the loop with. Use a recipe without plan, compose or tools."
            )
    return unattended(recipe)


def unattended(recipe: Recipe) -> Recipe:
    """With no approval and no questions."""
    alone = {"can_ask": False}
    return recipe.model_copy(
        update={
            "approval": None,
            "writer": recipe.writer.model_copy(update=alone),
            "refiner": recipe.refiner and recipe.refiner.model_copy(update=alone),
        }
    )
