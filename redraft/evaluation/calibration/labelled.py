"""Texts that people called good or bad: from a table, or from their replies to runs."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from redraft.client import Client
from redraft.dispatcher.repeats import fingerprint
from redraft.errors import InvalidRequest, at
from redraft.evaluation.judge import Judge, Verdicts, as_judge, can_judge
from redraft.evaluation.runner import Marks, Runner, Task
from redraft.files.tables.reading import read_table
from redraft.files.tables.table import listed, loose
from redraft.files.text import Notify
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Request
from redraft.schemas.result import FullRun, ReplyView, Review
from redraft.service.admission.parsing import parse
from redraft.service.admission.resolving import inputs_of
from redraft.template import as_text, inputs_for

_GOOD = ("true", "yes", "accept", "1", "1.0")
_BAD = ("false", "no", "reject", "0", "0.0")
_LABELS = "true/false, yes/no, accept/reject or 1/0"
_NO_TASK = "Write a text that meets the requirements."

Layout = tuple[str, str, str | None]
"""A table's column of drafts, its column of labels, and its encoding."""


class Labelled(NamedTuple):
    place: str
    draft: str
    good: bool
    task: str | None
    inputs: dict[str, JsonValue]
    source_run: str | None = None
    edit: str | None = None
    """What a person made of the draft."""
    note: str | None = None
    group: str = ""
    """Equal for texts that are alike, and so must not test one another."""

    def as_task(self, recipe: Recipe) -> Task:
        inputs = {"plan": "(none)"} if recipe.plan and "plan" in inputs_of(as_judge(recipe)) else {}
        task = self.task or (None if self.inputs else _NO_TASK)
        fields = {"task": task, "inputs": {**inputs, **self.inputs}, "draft": self.draft}
        with at(self.place):
            sources = [self.source_run] if self.source_run else []
            return Task(self.place, parse(Request, fields, "row"), sources=sources)


class Judged(NamedTuple):
    text: Labelled
    verdicts: Verdicts

    @property
    def given(self) -> list[Review]:
        return [review for review in self.verdicts.values() if review]

    @property
    def passed(self) -> bool | None:
        """By all of its judges. One objection settles it, whoever else could not answer."""
        if any(not review.passed for review in self.given):
            return False
        return None if None in self.verdicts.values() else True


def judge_texts(runner: Runner, recipe: Recipe, texts: Sequence[Labelled]) -> list[Judged]:
    judge = Judge(runner, recipe)
    runner.admit([text.as_task(recipe) for text in texts], judge.recipe)

    def judged(text: Labelled) -> Judged:
        return Judged(text, judge.verdicts(text.as_task(recipe)))

    def marks(done: Judged) -> Marks:
        good = done.text.good
        return {"agreed": done.passed is good, "disagreed": done.passed is (not good)}

    return runner.each(judged, texts, "with the labels", marks)


def grouped(texts: Sequence[Labelled], recipe: Recipe) -> list[Labelled]:
    """By their `group`, or else by the inputs that they were written from."""
    names = inputs_of(as_judge(recipe))
    for way in (
        [text.inputs.get("group") for text in texts],
        # A column of row numbers is not an input.
        [[text.task, inputs_for(names, text.inputs) or text.inputs] for text in texts],
        [text.draft for text in texts],
    ):
        first: dict[str, str] = {}
        keys = (json.dumps(key, sort_keys=True) for key in way)
        groups = [first.setdefault(text.draft, key) for text, key in zip(texts, keys, strict=True)]
        if len(set(groups)) > 1:
            break
    return [text._replace(group=group) for text, group in zip(texts, groups, strict=True)]


def read_labelled(path: Path, recipe: Recipe, layout: Layout, say: Notify) -> list[Labelled]:
    draft_column, label_column, encoding = layout
    wanted = inputs_of(as_judge(recipe))
    if recipe.plan:
        wanted.pop("plan", None)
    if loose(label_column) in map(loose, [*wanted, "task", draft_column]):
        raise InvalidRequest(
            f"--label-column {label_column}: the judges would read that column, and they must "
            "not see the label. Give the labels a column of their own."
        )
    remarks = [
        name for name in ("edit", "note") if name not in (*wanted, draft_column, label_column)
    ]
    own = [draft_column, label_column, *remarks]
    table = read_table(path, encoding, {**wanted, **dict.fromkeys(own)})
    present = [name for name in own if name in table.names.values()]
    needed = {"--draft-column": draft_column}
    if not (remarks := [name for name in remarks if name in present]):
        needed["--label-column"] = label_column
    for option, name in needed.items():
        if name not in present:
            raise InvalidRequest(
                f"{path} has no column {name!r}; its columns are {listed(table.columns)}. Name "
                f"the right one with {option}."
            )
    for notice in table.notices:
        say(notice)
    if remarks:
        say(f"{path}: taking {listed(remarks)} for the editors' own, which no judge is shown.")
    texts = []
    for index, row in enumerate(table.inputs()):
        cells = {name: as_text(row.pop(name, None)) for name in (*own, "task")}
        draft, label = cells.pop(draft_column), cells.pop(label_column).lower()
        edit, note = _changed(cells.get("edit"), draft), cells.get("note") or None
        with at(place := table.place(index)):
            # Where there are labels, a row with nothing in it has not been read yet.
            told = label_column not in present or any(map(cells.get, remarks))
            if label not in _GOOD + _BAD and (label or not told):
                raise InvalidRequest(f"the label {label[:40]!r} is not known. Use {_LABELS}.")
            if not draft:
                raise InvalidRequest(f"{draft_column!r} is empty. Fill it in, or remove the row.")
        good = not edit and (label in _GOOD if label else bool(cells.get("edit")) or not note)
        texts.append(Labelled(place, draft, good, cells["task"] or None, row, None, edit, note))
    return grouped(texts, recipe)


def from_reviews(client: Client, recipe: Recipe) -> list[Labelled]:
    """Each text that a person decided on, in the stored runs of recipes with this one's name."""
    texts = []
    for run in filter(lambda run: run.recipe == recipe.name, client.export()):
        for reply, text in _shown(run):
            approved = reply.action == "approve"
            edit, note = (_changed(reply.text, text), None) if approved else (None, reply.text)
            place, good = f"run {run.run_id}, draft {reply.iteration}", approved and not edit
            texts.append(Labelled(place, text, good, run.task, run.inputs, run.run_id, edit, note))
    if not texts:
        raise InvalidRequest(
            f"Nobody has approved, rejected or sent back a text of the recipe {recipe.name} in the "
            "runs that are still stored. Give it `approval: {when: always}` and review some, or "
            "give a file of labelled texts."
        )
    return grouped(texts, recipe)


def _shown(run: FullRun) -> Iterator[tuple[ReplyView, str]]:
    replies = [reply for reply in run.replies if reply.kind == "approval"]
    if run.composed:  # Each round shows the last text that it composed, passed or not.
        rounds = {each.iteration: each.text for each in run.composed}
        return zip(replies, rounds.values(), strict=False)
    return ((reply, run.drafts[reply.iteration - 1].text) for reply in replies)


def _changed(edit: str | None, draft: str) -> str | None:
    """An editor's program changes line ends, Unicode form and the layout of JSON by itself."""
    texts = [edit or draft, draft]
    with suppress(ValueError, RecursionError):
        texts = [json.dumps(json.loads(each), ensure_ascii=False) for each in texts]
    return None if fingerprint(texts[0]) == fingerprint(texts[1]) else edit


def require_measurable(texts: Sequence[Labelled], recipe: Recipe) -> None:
    if not can_judge(recipe):
        raise InvalidRequest(
            f"The recipe {recipe.name} has no check or critic that can judge a finished text "
            "alone. Add one, or name another recipe."
        )
    if len({text.good for text in texts}) == 1:
        have, lack = ("good", "bad") if texts[0].good else ("bad", "good")
        raise InvalidRequest(
            f"Every text is labelled {have} ({len(texts):,} in all). A judge can only be "
            f"measured on both good and bad texts, so add some {lack} ones."
        )
