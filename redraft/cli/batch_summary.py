"""What a batch came to, and what to do about the rows that did not succeed."""

from collections import Counter
from pathlib import Path
from typing import Any

from redraft.cli.batch_progress import by_status
from redraft.cli.terminal import Style, count, money, say
from redraft.schemas.batch import STOPS, Batch
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import ModelUsage, Result, Status

_COMMONEST = 5
_ADVICE = {
    "cost": "The batch reached its cost limit. Raise --max-cost-usd and run it again to resume.",
    "quota": "The quota ran out. When it is back, run the same command to resume.",
    "credentials": "The key is missing or was refused. Mend it and run the same command to resume.",
    "outage": "The provider kept failing. When it is back, run the same command to resume.",
    "cancelled": "The batch was cancelled elsewhere. Run the same command to resume.",
    "paused": "The batch was paused elsewhere. Run the same command to resume.",
}


def reuse_in_words(counts: Counter[str]) -> str:
    return ", ".join(f"{n:,} {kind}" for kind, n in counts.items() if n or kind != "redone")


class Summary:
    """Added up as the results stream past, so that none is kept."""

    def __init__(self, batch: Batch, recipe: Recipe, reuse: Counter[str], skipped: int) -> None:
        self.batch, self._reuse, self._skipped = batch, reuse, skipped
        self.counts: Counter[Status] = Counter()
        self._criteria = {f"{c.name}: {each}" for c in recipe.critics for each in c.criteria}
        self._unmet: Counter[str] = Counter()
        self._tried = self._passed = self._passed_first = self._retriable = 0
        self._cause: str | None = None
        self._models: dict[str, ModelUsage] = {}
        self._rows_by_model: Counter[str | None] = Counter()

    def add(self, result: Result) -> Result:
        self.counts[result.status] += 1
        self._rows_by_model[result.model] += 1
        for name, used in result.models.items():
            so_far = self._models.get(name) or ModelUsage()
            self._models[name] = so_far.plus(used.calls, used.cost_usd)
        to_sign = result.waiting and result.waiting.kind == "approval" and not result.unmet
        passed = result.status == "success" or bool(result.status == "waiting" and to_sign)
        stop = STOPS.get(self.batch.stopped or "")
        stopped = stop is not None and result.reason == stop[0]
        self._tried += not stopped and result.status not in ("queued", "running")
        self._passed += passed
        self._passed_first += passed and result.iterations == 1 and not result.unmet
        # A check's words differ from row to row ("312 characters"), so it counts by its type.
        kinds = (u if u in self._criteria else u.partition(": ")[0] for u in result.unmet)
        self._unmet.update(dict.fromkeys(kinds, 1))
        if result.ended and not (passed or stopped or result.reason == "rejected"):
            self._retriable += 1
        tried = result.usage.model_calls or self.batch.stopped == "outage"
        own_error = result.error and not result.error.startswith("not started")
        if own_error and tried and (stopped or result.status == "failed"):
            self._cause = self._cause or f"{result.run_id}: {result.error}"
        return result

    def figures(self) -> dict[str, Any]:
        cost, approved = self.batch.cost_usd, self.counts["success"]
        return {
            "batch_id": self.batch.batch_id,
            "total": self.batch.total + self._reuse["reused"] + self._skipped,
            "counts": dict(self.counts + Counter(success=self._reuse["reused"])),
            "skipped": self._skipped,
            **self._reuse,
            "stopped": self.batch.stopped,
            "tried": self._tried,
            "passed_first_draft": self._passed_first,
            "passed": self._passed,
            "unmet": dict(self._unmet.most_common(_COMMONEST)),
            "cost_usd": cost,
            "cost_per_approved_usd": cost / approved if cost is not None and approved else None,
            "models": {
                name: {"rows": self._rows_by_model[name], **dict(used)}
                for name, used in self._models.items()
            },
        }

    def show(self, out: Path) -> None:
        figures = self.figures()
        style: Style = "good" if self.counts["success"] == self.batch.total else "warn"
        parts = [by_status(figures["counts"]), self._skipped and f"{self._skipped:,} skipped"]
        said = ", ".join(str(part) for part in parts if part)
        say(f"Wrote {count(figures['total'], 'row')} to {out}: {said}.", style)
        lines = {"Against --previous": reuse_in_words(self._reuse)} if self._reuse else {}
        if self._tried:
            lines["First-draft pass rate"] = self._rate(self._passed_first)
            lines["Final pass rate"] = self._rate(self._passed)
        if unmet := figures["unmet"]:
            lines["Commonest unmet"] = "; ".join(f"{name} ({n:,})" for name, n in unmet.items())
        lines["Cost"] = money(self.batch.cost_usd)
        if (each := figures["cost_per_approved_usd"]) is not None:
            lines["Cost per approved row"] = money(each)
        if len(self._models) > 1:
            lines["By model"] = "; ".join(
                f"{name}: {count(self._rows_by_model[name], 'row')}, {money(used.cost_usd)}"
                for name, used in self._models.items()
            )
        if self._cause:
            lines["First error"] = self._cause
        for label, value in lines.items():
            say(f"  {label:<23}{value}")
        self._advise()

    def _rate(self, passed: int) -> str:
        # Rounded down, so that 100% means every row.
        return f"{100 * passed // self._tried}% ({passed:,} of {self._tried:,})"

    def _advise(self) -> None:
        if self.batch.stopped and self.counts["success"] < self.batch.total:
            say(_ADVICE[self.batch.stopped], "warn")
        if waiting := self.counts["waiting"]:
            say(
                f"Waiting for a person: {count(waiting, 'row')}. Review them on the page of "
                "`redraft serve` (or see `redraft list --status waiting`), then run the same "
                "command to collect the results."
            )
        if self._retriable:
            say(
                f"--retry-failed runs again the {count(self._retriable, 'row')} that did not "
                "succeed; `redraft show RUN_ID` says why one did not."
            )
