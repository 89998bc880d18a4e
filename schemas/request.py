"""What callers send: a request, a person's reply, a batch."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, JsonValue, Tag, model_validator

from redraft.schemas.attachments import Attachment, Base64
from redraft.schemas.base import MAX_BATCH_ROWS, MAX_SAMPLE, Given
from redraft.schemas.checks import Check
from redraft.schemas.recipe import Approval, Limits, Name, Recipe, Score
from redraft.schemas.teams import TEAM_NAME, TeamName

ID_PATTERN = rf"^({TEAM_NAME}~~?)?[A-Za-z0-9_][A-Za-z0-9_.:@+=-]*$"
RunId = Annotated[str, Field(pattern=ID_PATTERN, max_length=200)]
BatchId = Annotated[str, Field(pattern=ID_PATTERN, max_length=150)]
Priority = Literal["interactive", "batch"]
Action = Literal["approve", "reject", "revise", "answer"]
IfRecipeChanged = Literal["redo", "review", "keep"]

RecipeChoice = Annotated[
    Annotated[Name, Tag("<name>")] | Annotated[Recipe, Tag("<object>")],
    Discriminator(lambda value: "<name>" if isinstance(value, str) else "<object>"),
]


class Options(Given):
    """How to run, as opposed to what to write. The rows of a batch share one."""

    recipe: RecipeChoice = "write"
    checks: list[Check] = Field(default_factory=list, max_length=200)
    limits: Limits | None = None
    """Only the fields that are given override the recipe's."""
    model: Name | None = None
    bar: Score | None = None
    approval: Approval | None = None
    """In place of the recipe's."""
    on_question: Literal["wait", "stop"] = "wait"
    webhook_url: str | None = Field(default=None, max_length=2000)
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    team: TeamName | None = None
    """Whose it is. With a team's token, it is that team's."""
    attachments: list[Attachment] = Field(default_factory=list)
    """A run may have 20, of 20 MB together. They are outside the limit of 1 MB."""


class Request(Options):
    task: str | None = None
    inputs: dict[str, JsonValue] = Field(default_factory=dict)
    draft: str | None = None
    run_id: RunId | None = None
    priority: Priority = "interactive"

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not ((self.task or "").strip() or self.inputs or self.attachments or self.draft):
            raise ValueError("task is empty and there are no inputs; give at least one of them")
        if self.draft is not None and not self.draft.strip():
            raise ValueError("draft is empty; give the text to review, or leave draft out")
        return self


class Reply(Given):
    wait_id: str = Field(min_length=1, max_length=200)
    action: Action
    text: str | None = None
    by: str | None = Field(default=None, max_length=200)

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if self.action in ("revise", "answer") and not (self.text or "").strip():
            raise ValueError(f"text is empty; {self.action} needs it")
        return self


class Resumption(Given):
    retry_failed: bool = False
    max_cost_usd: float | None = Field(default=None, gt=0)
    """Left out, the batch keeps its limit."""


class BatchSettings(Options):
    batch_id: BatchId | None = None
    name: Name | None = None
    """For people. Unlike another `batch_id`, another name does not make another batch."""
    key: Name | None = None
    """The column that tells rows apart."""
    if_recipe_changed: IfRecipeChanged = "redo"
    """For a row of `previous` that was made under another `recipe_version`."""
    batch_webhook_url: str | None = Field(default=None, max_length=2000)
    max_cost_usd: float | None = Field(default=None, gt=0)
    retry_failed: bool = False
    sample: int | None = Field(default=None, ge=1, le=MAX_SAMPLE)
    """Start only this many rows, chosen at random. Sent again without it, the rest run."""
    draft_column: Name | None = None
    """The key of each row's own text, which is judged as draft 1."""
    checks_column: Name | None = None
    """The key of each row's own checks: a list, or YAML."""
    attach_column: Name | None = None
    """The key that names each row's own files among `attachments`. Without it, a row gets all."""


class BatchRequest(BatchSettings):
    """Sending the same `batch_id` and rows again resumes the batch."""

    rows: list[dict[str, JsonValue]] = Field(min_length=1, max_length=MAX_BATCH_ROWS)
    """Each row is one run's inputs; its `task`, if any, is the task."""
    previous: BatchId | None = None
    """An earlier batch, whose rows are kept where they still stand."""


class TableFile(Given):
    """CSV, TSV, JSON Lines or xlsx."""

    name: str = Field(min_length=1, max_length=5_000)
    data: Base64 = Field(repr=False)


class TableRequest(BatchSettings):
    """A batch whose rows are read from a file. The same file and options are the same batch."""

    table: TableFile
    previous: BatchId | TableFile | None = None
    """An earlier batch or its output, whose rows are kept where they still stand."""
    encoding: Name | None = None
    skip_incomplete: bool = False
    raw_cells: bool = False
    """Keep the white space around cells, and give the output that of the cell it rewrites."""
    check_only: bool = False
    """Read and validate every row, but start none."""
