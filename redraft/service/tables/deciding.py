"""What becomes of a row, given what became of it before. Reuse is decided here and nowhere else."""

from typing import Literal, NamedTuple

from redraft.schemas.request import IfRecipeChanged
from redraft.schemas.state import Carried
from redraft.store.rows import RowView

Kind = Literal["reused", "changed", "new", "redone", "reviewed", "edited"]


class Decision(NamedTuple):
    kind: Kind
    action: Literal["keep", "write", "wait"] | Carried
    """`wait` puts the same text to a person again. A `Carried` starts a run from `text`."""
    earlier: RowView | None = None
    text: str | None = None
    held: bool = False
    """Whatever comes of it goes to a person."""

    @property
    def may_cost(self) -> bool:
        return self.action not in ("keep", "wait", "edit")


NEW = Decision("new", "write")


def decide(
    view: RowView,
    *,
    edit: str | None = None,
    same_inputs: bool = True,
    if_outdated: IfRecipeChanged = "keep",
    retry_rejected: bool = False,
) -> Decision:
    """`if_outdated` is `keep` for a row that was made under today's recipe."""
    result, text, held = view.result, view.result.output, view.held
    keep, redo = Decision("reused", "keep", view), Decision("redone", "write", view, held=held)

    if edit:
        # Its author may not have seen the new inputs.
        return Decision("edited", "edit", view, edit, held=not same_inputs)
    if not same_inputs:
        return redo._replace(kind="changed")
    if edit == "":
        return redo
    if result.reason == "rejected":
        return redo if retry_rejected else keep

    by_a_person = view.carried in ("edit", "person")
    if if_outdated != "keep":
        if text and (by_a_person or if_outdated == "review"):
            return Decision("reviewed", "person" if by_a_person else "draft", view, text, held)
        return redo

    if result.status == "success" or (result.status in ("running", "waiting") and view.run_batch):
        return keep
    if text and (result.reason == "wait_expired" or result.status == "waiting"):
        return Decision("reviewed", "wait", view, text, held=True)
    if text and by_a_person and result.reason == "iterations":
        return keep  # with what is wrong, for its author to mend
    if text and view.carried and (by_a_person or result.reason != "iterations"):
        return Decision("reviewed", view.carried, view, text, held)  # it was not judged to the end
    return redo
