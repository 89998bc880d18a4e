"""Texts that people called good or bad: from a table, or from their replies to runs."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from redraft.client import Client
from redraft.errors import InvalidRequest, NotFound
from redraft.evaluation.judging import as_judge
from redraft.files.tables import read_table
from redraft.files.tables.table import listed, loose
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import FullRun, ReplyView
from redraft.service.admission.resolving import inputs_of
from redraft.template import as_text

_GOOD = ("true", "yes", "accept", "1", "1.0")
_BAD = ("false", "no", "reject", "0", "0.0")
_LABELS = "true/false, yes/no, accept/reject or 1/0"


class Labelled(NamedTuple):
    place: str
    draft: str
    good: bool
    task: str | None
    inputs: dict[str, JsonValue]


def read_labelled(
    path: Path,
    recipe: Recipe,
    *,
    draft_column: str = "draft",
    label_column: str = "label",
    encoding: str | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> list[Labelled]:
    wanted = inputs_of(as_judge(recipe))
    if recipe.plan:
        wanted.pop("plan", None)
    if loose(label_column) in map(loose, [*wanted, "task", draft_column]):
        raise InvalidRequest(
            f"--label-column {label_column}: the judges would read that column, and they must "
            "not see the label. Give the labels a column of their own."
        )
    table = read_table(path, encoding, {**wanted, draft_column: False, label_column: False})
    for option, name in (("--draft-column", draft_column), ("--label-column", label_column)):
        if name not in table.names.values():
            raise InvalidRequest(
                f"{path} has no column {name!r}; its columns are {listed(table.columns)}. Name "
                f"the right one with {option}."
            )
    for notice in table.notices:
        say(notice)
    texts = []
    for index, row in enumerate(table.inputs()):
        place = table.place(index)
        draft, label = as_text(row.pop(draft_column, None)), as_text(row.pop(label_column, None))
        if label.lower() not in _GOOD + _BAD:
            raise InvalidRequest(f"{place}: the label {label[:40]!r} is not known. Use {_LABELS}.")
        if not draft:
            raise InvalidRequest(
                f"{place}: {draft_column!r} is empty. Fill it in, or remove the row."
            )
        task = as_text(row.pop("task", None)) or None
        texts.append(Labelled(place, draft, label.lower() in _GOOD, task, row))
    return _of_both_kinds(texts, str(path))


def from_reviews(client: Client, recipe: Recipe) -> list[Labelled]:
    """Each text that a person decided on, in the stored runs of recipes with this one's name."""
    texts = [
        Labelled(f"run {run.run_id}, draft {reply.iteration}", text, good, run.task, run.inputs)
        for run in _runs(client, recipe.name)
        for reply, text in _shown(run)
        # A text that had to be edited was not good as it stood.
        for good in [reply.action == "approve" and (reply.text or text).strip() == text.strip()]
    ]
    if not texts:
        raise InvalidRequest(
            f"Nobody has approved, rejected or sent back a text of the recipe {recipe.name} in the "
            "runs that are still stored. Give it `approval: {when: always}` and review some, or "
            "give a file of labelled texts."
        )
    return _of_both_kinds(texts, f"The reviews of {recipe.name}")


def _runs(client: Client, recipe_name: str) -> Iterator[FullRun]:
    cursor = None
    while True:
        page = client.runs(cursor=cursor)
        for run in page.runs:
            if run.recipe == recipe_name and run.iterations:
                with suppress(NotFound):  # it has just expired
                    yield client.get(run.run_id)
        if not (cursor := page.cursor):
            return


def _shown(run: FullRun) -> Iterator[tuple[ReplyView, str]]:
    replies = [reply for reply in run.replies if reply.kind == "approval"]
    if run.composed:  # Each composed text that passed its checks was the next one shown.
        offered = [each.text for each in run.composed if all(r.passed for r in each.reviews)]
        return zip(replies, offered, strict=False)
    return ((reply, run.drafts[reply.iteration - 1].text) for reply in replies)


def _of_both_kinds(texts: list[Labelled], origin: str) -> list[Labelled]:
    if len({text.good for text in texts}) == 1:
        have, lack = ("good", "bad") if texts[0].good else ("bad", "good")
        raise InvalidRequest(
            f"{origin}: every text is labelled {have} ({len(texts):,} in all). A judge can only be "
            f"measured on both good and bad texts, so add some {lack} ones."
        )
    return texts
