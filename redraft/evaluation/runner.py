"""The tasks that something is measured on, and carrying them out on the workers.

Run ids come from their content, so the work resumes.
"""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from importlib.metadata import version
from itertools import count, product
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from redraft.checks.filling import check_placeholders
from redraft.client import Client, RunHandle
from redraft.errors import Conflict, InvalidRequest, RedraftError, Unavailable, WaitTimeout, at
from redraft.evaluation.figures import total_of
from redraft.files.recipes.loader import parse_check
from redraft.files.tables.reading import read_table
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Request
from redraft.schemas.result import Event, Result, Usage
from redraft.service.admission.parsing import identity, parse, short_hash
from redraft.service.admission.permitted import models_of
from redraft.service.admission.resolving import Resolved, chosen_recipe, inputs_of, resolve
from redraft.store import Store
from redraft.template import Values, as_text, inputs_for

T = TypeVar("T")
R = TypeVar("R")
Marks = dict[str, bool]
Progress = Callable[[Iterable[Marks], int, str], object]
"""Takes each task's marks as it finishes, given their total and a title."""

_FEWEST_AT_ONCE, _MOST_AT_ONCE = 32, 200
_TRIES = 3
_HOPELESS = ("credentials", "quota", "invalid_request", "cancelled")
"""Endings that every other task would meet too."""
_BROKEN = ("model_error", "tool_error")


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
    path: Path, recipes: Sequence[Recipe], skip_incomplete: bool, say: Callable[[str], None]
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


class Interrupted(RedraftError):
    """A run gave no evidence either way, and trying again at once would not help."""

    def __init__(self, task: Task, result: Result, cause: str | None = None) -> None:
        super().__init__(
            f"{task.place}: {str(cause or result.error or result.reason).rstrip('.')} (run "
            f"{result.run_id}). Put that right and give the same command again; the runs that have "
            "ended are kept."
        )


class Ended(NamedTuple):
    result: Result
    events: Sequence[Event]


class Runner:
    """`model` takes every role. `check_worker` raises if waiting is in vain."""

    def __init__(
        self,
        client: Client,
        store: Store,
        model: str | None = None,
        trial: int = 1,
        progress: Progress = lambda finished, *_: list(finished),
        check_worker: Callable[[], None] = lambda: None,
    ) -> None:
        self.client, self.catalog = client, client.catalog()
        self._store, self._model = store, model
        self._conditions = [version("redraft"), trial]
        self._progress, self._check_worker = progress, check_worker
        self._stop = threading.Event()
        self.results: dict[str, Result] = {}
        """Of each run that it has used, new or resumed."""
        self.errors: list[str] = []
        """Why each run that was to give a verdict gave none."""

    @property
    def usage(self) -> Usage:
        return total_of(result.usage for result in self.results.values())

    def model_for(self, named: str | None) -> str:
        """That of a role which names this one."""
        return self._model or named or self.catalog.default_model

    def resolved(self, task: Task, recipe: Recipe) -> Resolved:
        return resolve(task.by(recipe, model=self._model).request, self.catalog)

    def admit(self, tasks: Sequence[Task], *recipes: Recipe) -> None:
        """Hold every task to the workers' settings, spending nothing."""
        for task, recipe in product(tasks, recipes):
            with at(task.place):
                self.resolved(task, recipe).check_inputs(task.request)

    def each(
        self, job: Callable[[T], R], tasks: Sequence[T], title: str, marks: Callable[[R], Marks]
    ) -> list[R]:
        """If it fails or is interrupted, its open runs are cancelled, and ended ones are kept."""
        slots = sum(worker.concurrency for worker in self.client.workers())
        threads = ThreadPoolExecutor(min(max(2 * slots, _FEWEST_AT_ONCE), _MOST_AT_ONCE))
        self._stop.clear()
        try:
            futures = [threads.submit(job, task) for task in tasks]
            self._progress((marks(f.result()) for f in as_completed(futures)), len(tasks), title)
        finally:
            self._stop.set()
            threads.shutdown(cancel_futures=True)
        return [future.result() for future in futures]

    def run(self, task: Task, name: str) -> Ended:
        """An outage says nothing of quality, so a run that met one is done again."""
        for _ in range(_TRIES):
            ended = self.attempt(task, name, lambda earlier: not _spoiled(earlier))
            if not (cause := _spoiled(ended)):
                return ended
            if ended.result.reason in _BROKEN:
                break
        raise Interrupted(task, ended.result, cause)

    def attempt(
        self, task: Task, name: str, usable: Callable[[Ended], bool], same_as: Recipe | None = None
    ) -> Ended:
        """A usable run that an earlier command paid for, or else one new run.

        Equal requests of one `name` are one run. `same_as` stands for the recipe and its models in
        that, where only a part of the recipe bears on the result.
        """
        given = {"model": task.request.model or self._model, "priority": "batch"}
        request = task.request.model_copy(update=given)
        roles = [] if same_as else models_of(chosen_recipe(request, self.catalog))
        work = identity((task.by(same_as) if same_as else task).request, set())
        key = json.dumps([*self._conditions, work, task.copy, *map(self.model_for, roles)])
        numbers = count(1)
        while not self._stop.is_set():
            run_id = f"eval-{short_hash(key)[:16]}-{name}-{next(numbers)}"
            try:
                run = self.client.submit_request(request.model_copy(update={"run_id": run_id}))
            except Conflict:  # it differs only in what does not bear on the result
                run = self.client.run(run_id)
            for source in task.sources:
                self._store.erasure.note_copy(source, run_id)
            ended = Ended(self._wait(run), list(run.events()))
            if run.created and ended.result.reason in _HOPELESS:
                raise Interrupted(task, ended.result)
            if run.created or usable(ended):
                self.results[run_id] = ended.result
                return ended
        raise CancelledError

    def _wait(self, run: RunHandle) -> Result:
        try:
            while not self._stop.is_set():
                with suppress(WaitTimeout):
                    return run.result(1)
                self._check_worker()
            raise CancelledError
        except BaseException:
            with suppress(Unavailable):
                run.cancel()
            raise


def unattended(recipe: Recipe, **limits: int | None) -> Recipe:
    """With no approval and no questions, and with these limits in place of its own."""
    alone = {"can_ask": False}
    return recipe.model_copy(
        update={
            "approval": None,
            "writer": recipe.writer.model_copy(update=alone),
            "refiner": recipe.refiner and recipe.refiner.model_copy(update=alone),
            "limits": recipe.limits.model_copy(update=limits),
        }
    )


def _spoiled(ended: Ended) -> str | None:
    if ended.result.reason in _HOPELESS + _BROKEN:
        return ended.result.error or ended.result.reason
    for event in ended.events:
        lost = event.type == "step.failed" and event.data["kind"] in ("transient", "crashed")
        if lost and event.data["step"] != "verify":  # a slow check's retry uses up no call
            return str(event.data["cause"])
    return None
