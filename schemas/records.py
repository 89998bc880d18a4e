"""The bulky parts of a run. Each is stored once beside its head, and read only when needed."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field, JsonValue, TypeAdapter

from redraft.schemas.base import Made
from redraft.schemas.calls import ModelTurn, ToolCall, ToolResult
from redraft.schemas.request import Reply
from redraft.schemas.result import Delivery, Draft, Edit, Plan, ReplyView, Review, RowPlace
from redraft.schemas.state import Run

T = TypeVar("T")


class Record(Generic[T]):
    """A kind of record. Calling it with a number names one record."""

    def __init__(self, name: str, shape: type[T]) -> None:
        self._name = name
        self._shape = shape

    def __call__(self, number: int = 0) -> str:
        return f"{self._name}:{number}"

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._shape)


class Records:
    """Some of one run's records, parsed as they are asked for."""

    def __init__(self, raw: Mapping[str, bytes]) -> None:
        self._raw = raw

    def get(self, record: Record[T], number: int = 0) -> T:
        return record.adapter.validate_json(self._raw[record(number)])

    def find(self, record: Record[T], number: int = 0) -> T | None:
        return self.get(record, number) if record(number) in self._raw else None


class Brief(Made):
    """The user's part of the request. The rest is merged into the run's recipe."""

    task: str | None = None
    inputs: dict[str, JsonValue] = Field(default_factory=dict)
    original: str | None = None
    """The text that the task is a change to. It is no draft, since it must never be the result."""
    webhook_url: str | None = None
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    row: RowPlace | None = None
    inferred: list[str] = Field(default_factory=list)
    """Each check that was inferred from the task, in words."""
    rules: list[str] = Field(default_factory=list)
    """Each check on the final text, in words, which outlast the recipe as `markup` does."""
    markup: Literal["html", "markdown"] | None = None
    """What its check on words does not count. Kept, since the recipe goes when the run ends."""


class StoredTurn(Made):
    turn: ModelTurn
    first_call: int


class StoredCall(Made):
    iteration: int
    call: ToolCall
    server: str = ""
    remote_name: str = ""
    question: str | None = None
    """Set when the call is a question for a person."""


class StoredResult(Made):
    status: Literal["done", "error", "refused"]
    result: ToolResult


class Caller(Made):
    """What Celery needs to finish a `redraft.submit` task after that task has returned."""

    task_id: str
    root_id: str | None = None
    parent_id: str | None = None
    group: str | None = None
    group_index: int | None = None
    chord: dict[str, Any] | None = None
    chain: list[dict[str, Any]] | None = None
    callbacks: list[dict[str, Any]] | None = None
    errbacks: list[dict[str, Any]] | None = None


BRIEF = Record("brief", Brief)
PLAN = Record("plan", Plan)
DRAFT = Record("draft", str)
"""By iteration. A caller's own draft is number 1 from the start."""
REVIEWS = Record("reviews", list[Review])
EDITS = Record("edits", list[Edit])
"""Those that made a draft, by its iteration."""
COMPOSED = Record("composed", Draft)
EDIT = Record("edit", str)
PROPOSED = Record("proposed", Reply)
"""An approval whose edit the slow checks have yet to pass."""
TURN = Record("turn", StoredTurn)
CALL = Record("call", StoredCall)
RESULT = Record("result", StoredResult)
REPLY = Record("reply", ReplyView)
DELIVERY = Record("delivery", Delivery)
SNAPSHOT = Record("snapshot", Run)
"""The run as it stood when a webhook became due, so that every retry sends the same body."""
CALLER = Record("caller", Caller)
