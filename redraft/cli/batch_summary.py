"""A batch's summary in words, and what to do about the rows that did not succeed."""

from pathlib import Path

from redraft.cli.terminal import count, counted, money, say
from redraft.schemas.batch import Reuse, Summary

_ADVICE = {
    "cost": "The batch reached its cost limit. Raise --max-cost-usd and run it again to resume.",
    "budget": "The team's monthly budget is spent. Raise it, and run the same command to resume.",
    "quota": "The quota ran out. When it is back, run the same command to resume.",
    "credentials": "The key is missing or was refused. Mend it and run the same command to resume.",
    "outage": "The provider kept failing. When it is back, run the same command to resume.",
    "cancelled": "The batch was cancelled elsewhere. Run the same command to resume.",
    "paused": "The batch was paused elsewhere. Run the same command to resume.",
}


def reuse_in_words(reuse: Reuse) -> str:
    always = ("reused", "changed", "new")
    return ", ".join(f"{n:,} {kind}" for kind, n in reuse if n or kind in always)


def show(summary: Summary, out: Path | None) -> None:
    rows = count(summary.total, "row")
    said = counted({**summary.counts, "skipped": summary.skipped})
    say(
        f"Wrote {rows} to {out}: {said}." if out else f"{rows}: {said}.",
        "good" if summary.ok else "warn",
    )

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
