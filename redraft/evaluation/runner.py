"""Carrying an evaluation out."""

from collections.abc import Callable
from functools import partial

from redraft.client import Client
from redraft.evaluation.arms import loop_request, three_ways
from redraft.evaluation.pool import Ended, Interrupted, RunPool
from redraft.evaluation.report import Report, TaskReport, summarise
from redraft.evaluation.study import Study
from redraft.schemas.request import Request

_TRIES = 3
_HOPELESS = ("credentials", "quota", "model_error", "tool_error", "invalid_request", "cancelled")
_NO_REPLY = ("transient", "crashed")


class Evaluation:
    """Making one validates every task against the workers' settings, and spends nothing."""

    def __init__(self, client: Client, study: Study, trial: int = 1) -> None:
        self._pool, self._study = RunPool(client, trial), study
        self._loops = [loop_request(task, study.recipe, study.calls) for task in study.tasks]
        for task, request in zip(study.tasks, self._loops, strict=True):
            self._pool.validate(task.place, request)
        named = self._loops[0].model or study.recipe.writer.model
        self.model = named or self._pool.catalog.default_model

    def run(
        self,
        on_task: Callable[[TaskReport], None] = lambda _: None,
        check_worker: Callable[[], None] = lambda: None,
    ) -> Report:
        pool, study = self._pool, self._study
        jobs = [
            partial(three_ways, task, study, partial(run_to_end, pool, task.place, key))
            for task, key in zip(study.tasks, pool.keys(self._loops), strict=True)
        ]
        return summarise(pool.map(jobs, on_task, check_worker), study, self.model)


def run_to_end(pool: RunPool, place: str, key: str, name: str, request: Request) -> Ended:
    """An outage says nothing of quality, so a run that met one is done again under a new id."""
    runs, tries = pool.tries(f"eval-{key}-{name}", request), 0
    while cause := _spoiled(ended := next(runs)):
        tries += ended.created
        if tries == _TRIES or (ended.created and ended.result.reason in _HOPELESS):
            raise Interrupted.at(place, cause, ended.result.run_id)
    return ended


def _spoiled(ended: Ended) -> str | None:
    result = ended.result
    if result.reason in _HOPELESS:
        return result.error or result.reason
    for event in ended.events:
        lost = event.type == "step.failed" and event.data["kind"] in _NO_REPLY
        if lost and event.data["step"] != "verify":  # a slow check's retry uses up no call
            return str(event.data["cause"])
    return None
