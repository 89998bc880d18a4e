"""What the blocking and the asyncio handles share."""

from collections.abc import Callable
from typing import TypeVar

from redraft.client.core import Core
from redraft.client.waiting import Awaiting, Wanted
from redraft.errors import NotFound
from redraft.schemas.events import Event
from redraft.schemas.result import OPEN_STATUSES, Result

T = TypeVar("T")


def has_ended(status: str) -> bool:
    return status not in OPEN_STATUSES


def is_at_rest(status: str) -> bool:
    return status not in ("queued", "running")


class Handle:
    """`created` is true if the call that returned this handle started what it names."""

    def __init__(self, core: Core, id: str, created: bool = False, *, known: bool = False) -> None:
        if not (isinstance(id, str) and id.isprintable()):
            raise NotFound(f"There is nothing with the id {id!r:.60}; an id is a printable string.")
        self._core = core
        self._known = known
        self.id = id
        self.created = created

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r})"


class BaseRunHandle(Handle):
    def _result_wait(self, wanted: Wanted, timeout: float | None) -> Awaiting[Result | None]:
        return self._wait(
            lambda: self._core.store.views.result_if(self.id, wanted), wanted, timeout
        )

    def _events_wait(self, after: int, timeout: float | None) -> Awaiting[tuple[list[Event], bool]]:
        def read() -> tuple[list[Event], bool]:
            nonlocal after
            events, ended = self._core.store.views.events(self.id, after)
            after = events[-1].id if events else after
            return events, ended

        return self._wait(read, lambda status: True, timeout)

    def _wait(self, read: Callable[[], T], wanted: Wanted, timeout: float | None) -> Awaiting[T]:
        return Awaiting(self._core.store, self.id, read, wanted, timeout, self._known)
