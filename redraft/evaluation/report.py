"""What an evaluation found, with how sure it is."""

from collections.abc import Iterable, Sequence
from math import sqrt

from redraft.evaluation.study import Study
from redraft.schemas.base import Made
from redraft.schemas.result import Usage
from redraft.service.projection import wilson

_Z = 1.96  # every interval is a 95% one


class Outcome(Made):
    """One task, done one way."""

    passed: bool
    iterations: int
    """The writer's replies, one that was cut off or empty included."""
    usage: Usage
    output: str | None
    run_ids: list[str]


class TaskReport(Made):
    place: str
    task: str | None
    single: Outcome
    best_of_n: Outcome | None
    loop: Outcome
    shaped: bool
    """A grammar shaped the loop's first reply, so `single` is a call of its own."""
    loop_first_reply: Outcome


class Arm(Made):
    """Every task, done one way."""

    passed: int
    total: int
    pass_rate: float
    interval: tuple[float, float]
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    calls_per_pass: float | None
    tokens_per_pass: float | None
    cost_per_pass_usd: float | None
    by_iteration: list[float]
    """The share of tasks that had passed after one reply, after two, and so on."""


class Difference(Made):
    """The loop's pass rate less best-of-N's."""

    value: float
    interval: tuple[float, float]
    only_loop: int
    only_best_of_n: int


class Paired(Made):
    """One pass rate less another, on the same tasks."""

    value: float
    interval: tuple[float, float]
    won: int
    lost: int


class Gain(Made):
    """The loop's pass rate less one plain call's, and the two parts that add up to it."""

    total: Paired
    from_shaping: Paired
    """The loop's first reply less the plain call."""
    from_rewriting: Paired
    """The loop's end less its first reply."""
    shaped_tasks: int


class Report(Made):
    recipe: str
    model: str
    calls_per_task: int
    drafts_per_task: int
    """The N of best-of-N, when every draft reaches the critics."""
    single: Arm
    best_of_n: Arm | None
    """Null, like `difference`, if it was left out."""
    loop: Arm
    loop_first_reply: Arm
    difference: Difference | None
    gain: Gain
    unusable_first_replies: int
    tasks: list[TaskReport]


def summarise(tasks: list[TaskReport], study: Study, model: str) -> Report:
    single, loop = [task.single for task in tasks], [task.loop for task in tasks]
    first = [task.loop_first_reply for task in tasks]
    best = [task.best_of_n for task in tasks if task.best_of_n]
    most = max(outcome.iterations for outcome in loop + best)
    lead = paired(loop, best) if best else None
    return Report(
        recipe=study.recipe.name,
        model=model,
        calls_per_task=study.calls,
        drafts_per_task=study.calls // (1 + len(study.recipe.critics)),
        single=arm_of(single, 1),
        best_of_n=arm_of(best, most) if best else None,
        loop=arm_of(loop, most),
        loop_first_reply=arm_of(first, 1),
        difference=difference(lead.won, lead.lost, len(tasks)) if lead else None,
        gain=Gain(
            total=paired(loop, single),
            from_shaping=paired(first, single),
            from_rewriting=paired(loop, first),
            shaped_tasks=sum(task.shaped for task in tasks),
        ),
        unusable_first_replies=sum(task.single.output is None for task in tasks),
        tasks=tasks,
    )


def added(usages: Iterable[Usage]) -> Usage:
    parts = list(usages)
    costs = [part.cost_usd for part in parts if part.cost_usd is not None]
    return Usage(
        model_calls=sum(part.model_calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cost_usd=round(sum(costs), 10) if len(costs) == len(parts) else None,
    )


def difference(only_loop: int, only_best_of_n: int, total: int) -> Difference:
    """Both ways did the same tasks, so the interval is a paired one: Agresti and Min's."""
    won, lost, count = only_loop + 0.5, only_best_of_n + 0.5, total + 2
    spread = _Z * sqrt(won + lost - (won - lost) ** 2 / count) / count
    return Difference(
        value=(only_loop - only_best_of_n) / total,
        interval=_around((won - lost) / count, spread, lowest=-1),
        only_loop=only_loop,
        only_best_of_n=only_best_of_n,
    )


def paired(these: Sequence[Outcome], those: Sequence[Outcome]) -> Paired:
    leads = [this.passed - that.passed for this, that in zip(these, those, strict=True)]
    won, lost = leads.count(1), leads.count(-1)
    gap = difference(won, lost, len(leads))
    return Paired(value=gap.value, interval=gap.interval, won=won, lost=lost)


def _around(centre: float, spread: float, lowest: float) -> tuple[float, float]:
    return round(max(lowest, centre - spread), 4), round(min(1, centre + spread), 4)


def arm_of(outcomes: Sequence[Outcome], iterations: int) -> Arm:
    used, total = added(outcome.usage for outcome in outcomes), len(outcomes)
    passes = [outcome.iterations for outcome in outcomes if outcome.passed]

    def per_pass(amount: float | None) -> float | None:
        return amount / len(passes) if passes and amount is not None else None

    return Arm(
        passed=len(passes),
        total=total,
        pass_rate=len(passes) / total,
        interval=wilson(len(passes), total),
        calls=used.model_calls,
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        cost_usd=used.cost_usd,
        calls_per_pass=per_pass(used.model_calls),
        tokens_per_pass=per_pass(used.input_tokens + used.output_tokens),
        cost_per_pass_usd=per_pass(used.cost_usd),
        by_iteration=[sum(at <= n for at in passes) / total for n in range(1, iterations + 1)],
    )
