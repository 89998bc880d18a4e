"""What each arm made of each task, and what that comes to, with how sure it is."""

from collections.abc import Iterable, Sequence
from math import sqrt

from pydantic import Field

from redraft.schemas.base import Made
from redraft.schemas.result import Reason, Result, Usage, added
from redraft.service.projection import wilson

_Z = 1.96  # every interval is a 95% one

Interval = tuple[float, float]


class Entry(Made):
    """One task, done one way."""

    passed: bool = False
    reason: Reason | None = None
    unmet: list[str] = Field(default_factory=list)
    iterations: int = 0
    """The writer's replies, one that was cut off or empty included."""
    usage: Usage = Field(default_factory=Usage)
    models: list[str] = Field(default_factory=list)
    output: str | None = None
    run_ids: list[str] = Field(default_factory=list)

    def then(self, result: Result, iterations: int) -> "Entry":
        """With one more run, which has the last word."""
        return Entry(
            passed=result.status == "success",
            reason=result.reason,
            unmet=result.unmet,
            iterations=iterations,
            usage=total_of([self.usage, result.usage]),
            models=list(dict.fromkeys([*self.models, *result.models])),
            output=result.output or self.output,
            run_ids=[*self.run_ids, result.run_id],
        )


class Arm(Made):
    """Every task, done one way."""

    passed: int
    total: int
    pass_rate: float
    interval: Interval
    models: list[str]
    """Each one that answered a call."""
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    calls_per_pass: float | None
    tokens_per_pass: float | None
    cost_per_pass_usd: float | None
    by_iteration: list[float]
    """The share of tasks that had passed after one reply, after two, and so on."""


class Paired(Made):
    """One rate less another, on the same tasks."""

    value: float
    interval: Interval
    won: int
    lost: int


def total_of(usages: Iterable[Usage]) -> Usage:
    total = Usage()
    for usage in usages:
        total = added(total, **usage.model_dump(exclude={"tool_calls"}))
    return total


def paired(these: Sequence[Entry], those: Sequence[Entry]) -> Paired:
    leads = [this.passed - that.passed for this, that in zip(these, those, strict=True)]
    return difference(leads.count(1), leads.count(-1), len(leads))


def difference(won: int, lost: int, total: int) -> Paired:
    """Both ways did the same tasks, so the interval is a paired one: Agresti and Min's."""
    centre = (won - lost) / (total + 2)
    spread = _Z * sqrt(won + lost + 1 - (won - lost) * centre) / (total + 2)
    interval = round(max(-1, centre - spread), 4), round(min(1, centre + spread), 4)
    return Paired(value=(won - lost) / total, interval=interval, won=won, lost=lost)


def arm_of(entries: Sequence[Entry], iterations: int = 1) -> Arm:
    used, total = total_of(entry.usage for entry in entries), len(entries)
    passes = [entry.iterations for entry in entries if entry.passed]

    def per_pass(amount: float | None) -> float | None:
        return amount / len(passes) if passes and amount is not None else None

    return Arm(
        passed=len(passes),
        total=total,
        pass_rate=len(passes) / total,
        interval=wilson(len(passes), total),
        models=list(dict.fromkeys(model for entry in entries for model in entry.models)),
        calls=used.model_calls,
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        cost_usd=used.cost_usd,
        calls_per_pass=per_pass(used.model_calls),
        tokens_per_pass=per_pass(used.input_tokens + used.output_tokens),
        cost_per_pass_usd=per_pass(used.cost_usd),
        by_iteration=[sum(at <= n for at in passes) / total for n in range(1, iterations + 1)],
    )
