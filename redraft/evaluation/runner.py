"""Carrying an evaluation out on the workers. Run ids come from the content, so it resumes."""

import json
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from queue import Empty, SimpleQueue

from redraft.client import Client, RunHandle
from redraft.errors import InvalidRequest, RedraftError, WaitTimeout
from redraft.evaluation.arms import Ended, loop_request, three_ways
from redraft.evaluation.report import Report, TaskReport, summarise
from redraft.evaluation.study import Study, Task
from redraft.schemas.request import Request
from redraft.schemas.result import Result
from redraft.service.admission.parsing import identity, short_hash
from redraft.service.admission.resolving import resolve

_TRIES = 3
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 32, 200
_LOOK_UP_SECONDS = 1
_HOPELESS = ("credentials", "quota", "model_error", "tool_error", "invalid_request", "cancelled")
_NO_REPLY = ("transient", "crashed")


class Interrupted(RedraftError):
    """A run gave no evidence either way, and trying again at once would not help."""


class Evaluation:
    """Making one validates every task against the workers' settings, and spends nothing."""

    def __init__(self, client: Client, study: Study, trial: int = 1) -> None:
        catalog = client.catalog()
        for task in study.tasks:
            request = loop_request(task, study.recipe, study.calls)
            try:
                resolved = resolve(request, catalog)
                resolved.check_inputs(request.task, request.inputs)
            except InvalidRequest as error:
                raise InvalidRequest(f"{task.place}: {error}") from None
        self.model = resolved.recipe.writer.model or catalog.default_model
        self._client = client
        self._study = study
        self._conditions = [version("redraft"), catalog.default_model, trial]
        self._stop = threading.Event()

    def run(
        self,
        on_task: Callable[[TaskReport], None] = lambda _: None,
        check_worker: Callable[[], None] = lambda: None,
    ) -> Report:
        """If it fails or is interrupted, its open runs are cancelled, and ended ones are kept."""
        tasks = self._study.tasks
        slots = sum(worker.concurrency for worker in self._client.workers())
        self._stop.clear()
        reports: dict[int, TaskReport] = {}
        finished: SimpleQueue[Future[TaskReport]] = SimpleQueue()
        with ThreadPoolExecutor(min(max(2 * slots, _FEWEST_AT_ONCE), _MOST_AT_ONCE)) as pool:
            try:
                places = {}
                for index, (task, key) in enumerate(zip(tasks, self._keys(), strict=True)):
                    to_end = partial(self._to_end, task, key)
                    future = pool.submit(three_ways, task, self._study, to_end)
                    future.add_done_callback(finished.put)
                    places[future] = index
                while len(reports) < len(tasks):
                    check_worker()
                    with suppress(Empty):
                        future = finished.get(timeout=_LOOK_UP_SECONDS)
                        report = reports[places[future]] = future.result()
                        on_task(report)
            except BaseException:
                self._stop.set()
                pool.shutdown(cancel_futures=True)
                raise
        return summarise([reports[index] for index in sorted(reports)], self._study, self.model)

    def _keys(self) -> list[str]:
        """Not by position, so that adding a task to the file redoes no other."""
        seen: Counter[str] = Counter()
        keys = []
        for task in self._study.tasks:
            content = identity(loop_request(task, self._study.recipe, self._study.calls), set())
            seen[content] += 1  # a task listed twice is two trials
            keys.append(short_hash(json.dumps([*self._conditions, content, seen[content]]))[:16])
        return keys

    def _to_end(self, task: Task, key: str, name: str, request: Request) -> Ended:
        """An outage says nothing of quality, so a run that met one is done again under a new id."""
        number = tries = 0
        while not self._stop.is_set():
            number += 1
            run_id = f"eval-{key}-{name}" + (f"-{number}" if number > 1 else "")
            run = self._client.submit_request(request.model_copy(update={"run_id": run_id}))
            ended = Ended(self._wait(run), list(run.events()))
            cause = _spoiled(ended)
            if cause is None:
                return ended
            tries += run.created
            if tries == _TRIES or (run.created and ended.result.reason in _HOPELESS):
                raise Interrupted(
                    f"{task.place}: {cause.rstrip('.')} (run {run_id}). Put that right and give "
                    "the same command again; the runs that have ended are kept."
                )
        raise CancelledError

    def _wait(self, run: RunHandle) -> Result:
        while not self._stop.is_set():
            with suppress(WaitTimeout):
                return run.result(_LOOK_UP_SECONDS)
        run.cancel()
        raise CancelledError


def _spoiled(ended: Ended) -> str | None:
    result = ended.result
    if result.reason in _HOPELESS:
        return result.error or result.reason
    for event in ended.events:
        lost = event.type == "step.failed" and event.data["kind"] in _NO_REPLY
        if lost and event.data["step"] != "verify":  # a slow check's retry uses up no call
            return str(event.data["cause"])
    return None
