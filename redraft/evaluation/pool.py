"""Carrying many runs out on the workers. Their ids come from their content, so the work resumes."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from itertools import count
from queue import Empty, SimpleQueue
from typing import NamedTuple, TypeVar

from redraft.client import Client, RunHandle
from redraft.errors import Conflict, InvalidRequest, RedraftError, WaitTimeout
from redraft.schemas.events import Event
from redraft.schemas.request import Request
from redraft.schemas.result import Result
from redraft.service.admission.parsing import identity, short_hash
from redraft.service.admission.resolving import resolve

T = TypeVar("T")

_FEWEST_AT_ONCE, _MOST_AT_ONCE = 32, 200
_LOOK_UP_SECONDS = 1


class Interrupted(RedraftError):
    """A run gave no evidence either way, and trying again at once would not help."""

    @classmethod
    def at(cls, place: str, cause: str, run_id: str) -> "Interrupted":
        return cls(
            f"{place}: {cause.rstrip('.')} (run {run_id}). Put that right and give the same "
            "command again; the runs that have ended are kept."
        )


class Ended(NamedTuple):
    result: Result
    events: Sequence[Event]
    created: bool
    """False if an earlier command paid for it."""


class RunPool:
    def __init__(self, client: Client, trial: int) -> None:
        self.catalog = client.catalog()
        self._client = client
        self._conditions = [version("redraft"), self.catalog.default_model, trial]
        self._stop = threading.Event()

    def validate(self, place: str, request: Request) -> None:
        """Against the workers' settings, spending nothing."""
        try:
            resolve(request, self.catalog).check_inputs(request.task, request.inputs)
        except InvalidRequest as error:
            raise InvalidRequest(f"{place}: {error}") from None

    def key(self, request: Request, copy: int = 1) -> str:
        """Equal for equal work. Another `copy` of the same request is work of its own."""
        return short_hash(json.dumps([*self._conditions, identity(request, set()), copy]))[:16]

    def keys(self, requests: Iterable[Request]) -> list[str]:
        """Not by position, so adding a task redoes no other. One listed twice is two trials."""
        seen: Counter[str] = Counter()
        keys = []
        for request in requests:
            seen[first := self.key(request)] += 1
            keys.append(self.key(request, seen[first]))
        return keys

    def map(
        self,
        jobs: Sequence[Callable[[], T]],
        on_done: Callable[[T], None],
        check_worker: Callable[[], None],
    ) -> list[T]:
        """If it fails or is interrupted, its open runs are cancelled, and ended ones are kept."""
        slots = sum(worker.concurrency for worker in self._client.workers())
        self._stop.clear()
        finished: SimpleQueue[Future[T]] = SimpleQueue()
        with ThreadPoolExecutor(min(max(2 * slots, _FEWEST_AT_ONCE), _MOST_AT_ONCE)) as threads:
            try:
                futures = [threads.submit(job) for job in jobs]
                for future in futures:
                    future.add_done_callback(finished.put)
                left = len(futures)
                while left:
                    check_worker()
                    with suppress(Empty):
                        on_done(finished.get(timeout=_LOOK_UP_SECONDS).result())
                        left -= 1
            except BaseException:
                self._stop.set()
                threads.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]

    def tries(self, run_id: str, request: Request) -> Iterator[Ended]:
        """The request's runs, each to its end: those of earlier commands first, then new ones."""
        for number in count(1):
            if self._stop.is_set():
                raise CancelledError
            own_id = f"{run_id}-{number}" if number > 1 else run_id
            try:
                run = self._client.submit_request(request.model_copy(update={"run_id": own_id}))
            except Conflict:
                continue  # an earlier command made another request under this id
            yield Ended(self._wait(run), list(run.events()), run.created)

    def _wait(self, run: RunHandle) -> Result:
        while not self._stop.is_set():
            with suppress(WaitTimeout):
                return run.result(_LOOK_UP_SECONDS)
        run.cancel()
        raise CancelledError
