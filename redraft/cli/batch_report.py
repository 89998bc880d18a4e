"""A batch in words: its progress, a sample's projection, its summary and what to do next."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from redraft.cli import render
from redraft.cli.terminal import activity, count, counted, emit, money, say, tell
from redraft.client import BatchHandle
from redraft.errors import Unavailable
from redraft.schemas.batch import Batch, Estimate, Projection, Summary

_POLL_SECONDS = 0.2
_LOG_SECONDS = 10
_DRAIN_SECONDS = 3
_BAR = 16
_FEW = 20
_ADVICE = {
    "cost": "The batch reached its cost limit. Raise --max-cost-usd and run it again to resume.",
    "budget": "The team's monthly budget is spent. Raise it, and run the same command to resume.",
    "quota": "The quota ran out. When it is back, run the same command to resume.",
    "credentials": "The key is missing or was refused. Mend it and run the same command to resume.",
    "outage": "The provider kept failing. When it is back, run the same command to resume.",
    "cancelled": "The batch was cancelled elsewhere. Run the same command to resume.",
    "paused": "The batch was paused elsewhere. Run the same command to resume.",
}


def summarise(summary: Summary, out: Path | None) -> None:
    rows = count(summary.total, "row")
    what = f"Wrote {rows} to {out}" if out else rows
    said = counted({**summary.counts, "skipped": summary.skipped})
    say(f"{what}: {said}.", "good" if summary.ok else "warn")

    def rate(passed: int) -> str:
        # Rounded down, so that 100% means every row.
        tried = summary.tried
        return f"{100 * passed // tried}% ({passed:,} of {tried:,})" if tried else ""

    models = (
        f"{name}: {count(used.rows, 'row')}, {money(used.cost_usd)}"
        for name, used in summary.models.items()
    )
    each = summary.cost_per_approved_usd
    lines = {
        "First-draft pass rate": rate(summary.passed_first_draft),
        "Final pass rate": rate(summary.passed),
        "Commonest unmet": "; ".join(f"{name} ({n:,})" for name, n in summary.unmet.items()),
        "Cost": money(summary.cost_usd),
        "Cost per approved row": each is not None and money(each),
        "By model": len(summary.models) > 1 and "; ".join(models),
        "First error": summary.first_error,
    }
    for label, value in lines.items():
        if value:
            say(f"  {label:<23}{value}")
    if summary.stopped and not summary.ok:
        say(_ADVICE[summary.stopped], "warn")
    if waiting := summary.counts.get("waiting"):
        say(
            f"Waiting for a person: {count(waiting, 'row')}. Review them on the page of "
            "`redraft serve` (or see `redraft list --status waiting`), then run the same "
            "command to collect the results."
        )
    if summary.retriable:
        say(
            f"--retry-failed runs again the {count(summary.retriable, 'row')} that did not "
            "succeed; `redraft show RUN_ID` says why one did not."
        )


def follow(handle: BatchHandle, check_worker: Callable[[], None]) -> None:
    """Returns once each row has ended, waits for a person, or will not be started."""
    reachable, logged, first = True, None, None
    last_busy, logged_at = time.monotonic(), float("-inf")
    while True:
        check_worker()
        try:
            status = handle.wait(_POLL_SECONDS)
        except Unavailable as error:
            if reachable:
                say(f"{error} Waiting for it; the batch is safe.", "warn")
            reachable = False
            time.sleep(_POLL_SECONDS)
            continue
        reachable, now, left = True, time.monotonic(), status.unfinished
        done = status.total - status.unsubmitted - left
        # By this command's own pace, which rows that an earlier one finished do not inflate.
        since, left_then = first = first or (now, left)
        seconds = left * (now - since) / (left_then - left) if left_then > left > 0 else None
        line = _line(status, done, seconds)
        # A bar on a terminal; in a log, a line every few seconds in which something changed.
        activity(f"{'━' * (_BAR * done // max(1, status.total)):·<{_BAR}} {line}")
        if not sys.stderr.isatty() and status != logged and now - logged_at >= _LOG_SECONDS:
            logged_at, logged = now, status
            say(line, "dim")
        if not status.stopped or status.counts.get("running"):
            last_busy = now
        if not left or now - last_busy > _DRAIN_SECONDS:
            activity(None)
            return


def _line(status: Batch, done: int, seconds: float | None) -> str:
    parts = [f"{done:,}/{status.total:,}", counted(status.counts), money(status.cost_usd)]
    if status.stopped:
        parts.append(f"stopping ({status.stopped})")
    elif status.delayed:
        parts.append(f"waiting: {status.delayed.detail}")
    elif seconds is not None:
        parts.append(f"{_duration(seconds)} left")
    return " | ".join(parts)


def sample(projection: Projection, place: Callable[[int], str]) -> None:
    for row, result in sorted(zip(projection.rows, projection.results, strict=True)):
        emit(f"{place(row)}: {render.state(result)}", "good" if not result.unmet else "warn")
        emit(result.output or "(no text)", indent=render.QUOTED)
        for fault in filter(None, [*result.unmet, result.error]):
            tell(fault, "dim", indent="  ")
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
