"""One task, done three ways.

The loop goes first, as an ordinary run. Its first reply, with the verdicts on it, is also the
single call and best-of-N's first sample. So all three start alike, even from a reply that was cut
off, and no critic gets a second chance at that draft in one arm alone.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from redraft.evaluation.report import Outcome, TaskReport, added
from redraft.evaluation.study import Task
from redraft.schemas.base import MAX_ITERATIONS
from redraft.schemas.events import Event
from redraft.schemas.recipe import Limits, Recipe
from redraft.schemas.request import Request
from redraft.schemas.result import Result, Usage
from redraft.schemas.state import WRITING


class Ended(NamedTuple):
    result: Result
    events: Sequence[Event]


RunToEnd = Callable[[str, Request], Ended]
"""Given a name that is unique within the task."""


def loop_request(task: Task, recipe: Recipe, calls: int) -> Request:
    """Only the budget of calls binds, and the recipe's rules for giving up."""
    limits = Limits(
        max_iterations=min(calls, MAX_ITERATIONS),
        max_attempts=calls,
        max_steps=calls,
        max_repeats=recipe.limits.max_repeats,
        patience=recipe.limits.patience,
    )
    return _request(task, recipe, limits)


def three_ways(task: Task, recipe: Recipe, calls: int, run: RunToEnd) -> TaskReport:
    ended = run("loop", loop_request(task, recipe, calls))
    loop = _outcome(ended)
    single = loop if loop.iterations == 1 else _first_reply(ended)
    blocked = ended.result.reason == "policy" and loop.iterations == 1
    return TaskReport(
        place=task.place,
        task=task.request.task,
        single=single,
        best_of_n=single if blocked else _resample(task, recipe, calls, run, single),
        loop=loop,
    )


def _resample(task: Task, recipe: Recipe, calls: int, run: RunToEnd, first: Outcome) -> Outcome:
    """Writing and judging are separate runs, because only a critic's bad reply is retried."""
    unjudged = recipe.model_copy(update={"critics": []})
    write = _request(task, unjudged, Limits(max_iterations=1, max_attempts=1, max_steps=1))
    so_far = first
    # As in the loop, a draft is started only if there are calls left to judge it.
    while not so_far.passed and calls - so_far.usage.model_calls > len(recipe.critics):
        number = so_far.iterations + 1
        result = run(f"sample{number}", write).result
        so_far = _with(so_far, result, number)
        if so_far.passed and recipe.critics:
            left = calls - so_far.usage.model_calls
            judge = _request(
                task, recipe, Limits(max_iterations=1, max_attempts=left, max_steps=left)
            )
            result = run(f"judge{number}", judge.model_copy(update={"draft": result.output})).result
            so_far = _with(so_far, result, number)
        if result.reason == "policy":
            break
    return so_far


def _request(task: Task, recipe: Recipe, limits: Limits) -> Request:
    return task.request.model_copy(update={"recipe": recipe.model_copy(update={"limits": limits})})


def _with(so_far: Outcome, result: Result, iterations: int) -> Outcome:
    return Outcome(
        passed=result.status == "success",
        iterations=iterations,
        usage=added([so_far.usage, result.usage]),
        output=result.output or so_far.output,
        run_ids=[*so_far.run_ids, result.run_id],
    )


def _outcome(ended: Ended) -> Outcome:
    result = ended.result
    return Outcome(
        passed=result.status == "success",
        iterations=len(_replies(ended.events)),
        usage=result.usage,
        output=result.output,
        run_ids=[result.run_id],
    )


def _first_reply(ended: Ended) -> Outcome:
    """The run up to the writer's second reply. There was a second, so the first did not pass."""
    second = _replies(ended.events)[1]
    calls = [event for event in ended.events if event.id < second.id and _is_reply(event)]
    return Outcome(
        passed=False,
        iterations=1,
        usage=added(map(_usage, calls)),
        output=calls[0].data.get("text"),
        run_ids=[ended.result.run_id],
    )


def _replies(events: Sequence[Event]) -> list[Event]:
    """The writer's."""
    return [
        event
        for event in filter(_is_reply, events)
        if event.type == "draft.made" or event.data.get("step") in WRITING
    ]


def _is_reply(event: Event) -> bool:
    failed = event.type == "step.failed" and event.data["kind"] != "throttled"
    return failed or event.type in ("draft.made", "draft.reviewed")


def _usage(reply: Event) -> Usage:
    spent = ("input_tokens", "output_tokens", "cost_usd")
    return Usage(model_calls=1, **{name: reply.data[name] for name in spent if name in reply.data})
