"""`redraft batch --sample`: a few rows' texts, and what the whole file will come to."""

from collections.abc import Callable

from redraft.cli import render
from redraft.cli.terminal import count, emit, emit_json, money, say
from redraft.schemas.batch import Estimate, Projection
from redraft.service.tables.rows import Rows

_FEW = 20


def show(projection: Projection, rows: Rows, as_json: bool) -> None:
    if as_json:
        emit_json(projection.model_copy(update={"rows": [rows.to_run[n] for n in projection.rows]}))
        return
    for row, result in sorted(zip(projection.rows, projection.results, strict=True)):
        place = rows.table.place(rows.to_run[row])
        emit(f"{place}: {render.state(result)}", "good" if not result.unmet else "warn")
        emit(result.output or "(no text)", indent=render.QUOTED)
        for fault in filter(None, [*result.unmet, result.error]):
            emit(fault, "dim", indent="  ", wrap=True)
    sampled = len(projection.rows)
    say(f"From {sampled:,} of {count(projection.total, 'row')}, with 95% intervals:")
    cost = projection.cost_usd
    lines = {
        "Pass rate": _range(projection.pass_rate, "{:.0%}".format),
        "Cost": _range(cost, money) if cost else "unknown: a model has no known price",
        "Time": f"{_range(projection.seconds, _duration)}, {projection.slots:,} at once, "
        "if no rate limit binds",
    }
    for label, value in lines.items():
        say(f"  {label:<11}{value}")
    if sampled < min(_FEW, projection.total):
        say(f"Under {_FEW} rows can easily miss the dear ones.", "warn")
    say("The same command without --sample runs the rest, and keeps these.")


def _range(estimate: Estimate, spelt: Callable[[float], str]) -> str:
    high = "or more" if estimate.high is None else f"to {spelt(estimate.high)}"
    return f"{spelt(estimate.value)} ({spelt(estimate.low)} {high})"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5_400 else f"{seconds / 3_600:.1f} h"
