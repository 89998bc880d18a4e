"""One change to a run, gathered so that the store can commit it whole."""

from typing import Any, NamedTuple, TypeVar

from redraft.schemas.calls import Spend
from redraft.schemas.message import task_id
from redraft.schemas.recipe import Role
from redraft.schemas.records import Record
from redraft.schemas.result import EventType
from redraft.schemas.state import INTERACTIVE, NEW_BATCH, STEPS, UNDER_WAY, Run, Step, StepKind

T = TypeVar("T")

_LISTS = [name for name, field in Run.model_fields.items() if field.default_factory is list]


class NewEvent(NamedTuple):
    id: int
    type: EventType
    iteration: int
    data: dict[str, Any]


class Transition:
    """The run as it will be, with the steps to enqueue and the events and records to write."""

    def __init__(self, run: Run, now: float) -> None:
        lists = {name: getattr(run, name).copy() for name in _LISTS}
        lists["steps"] = [step.model_copy() for step in run.steps]
        self.run = run.model_copy(update=lists)
        self.now = now
        self.delays: dict[int, float] = {}
        """Seconds to wait before enqueueing, for each new or retried step that must wait."""
        self.events: list[NewEvent] = []
        self.records: dict[str, bytes] = {}
        self.spend: Spend | None = None
        """Of the call that it counts."""
        self.trusted_at: int | None = None
        """As its signal has it."""
        self._parent = run.root

    def emit(self, kind: EventType, /, **data: Any) -> None:
        self.run.events += 1
        self.events.append(NewEvent(self.run.events, kind, self.run.iteration, data))

    def write(self, record: Record[T], number: int, value: T) -> None:
        self.records[record(number)] = record.adapter.dump_json(value)

    def enqueue(
        self, kind: StepKind, index: int = 0, attempts: int = 0, judge: Role | None = None
    ) -> None:
        run = self.run
        run.steps_made += 1
        step = Step(
            id=run.steps_made,
            kind=kind,
            iteration=run.iteration,
            index=index,
            judge=judge,
            lane=self._lane(kind),
            parent=self._parent,
            attempts=attempts,
            since=self.now,
        )
        run.steps.append(step)

    def retry(self, step: Step, delay: float) -> None:
        """Put a finished step back under a new ticket, which fences off the old attempt."""
        step.ticket += 1
        step.owner = None
        step.lane = self._lane(step.kind)
        step.parent = self._parent
        self.run.steps.append(step)
        if delay > 0:
            self.delays[step.id] = delay

    def finish(self, step: Step) -> None:
        self.run.steps.remove(step)
        self._parent = task_id(self.run.id, step.id, step.ticket)

    def abandon(self, step: Step) -> None:
        if step.owner is not None and self.run.call_of(step) == "model":
            self.run.abandoned.append((step.id, step.ticket))

    def drop_work(self) -> None:
        """Give up every step and tool call still to come, notices aside."""
        for step in self.run.steps:
            self.abandon(step)
        self.run.steps = [step for step in self.run.steps if step.traits.notice]
        self.run.pending = []

    def _lane(self, kind: StepKind) -> int:
        if STEPS[kind].background:
            return UNDER_WAY
        if self.run.priority == "interactive":
            return INTERACTIVE
        return NEW_BATCH if self.run.status == "queued" else UNDER_WAY
