"""What a batch came to, added up as its results stream past."""

from collections import Counter

from redraft.schemas.batch import STOPS, Batch, ModelShare, Summary
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Result, Status, cost_sum

_COMMONEST = 5


class Tally:
    def __init__(self, batch: Batch, recipe: Recipe) -> None:
        self._batch = batch
        self._criteria = {f"{c.name}: {each}" for c in recipe.critics for each in c.criteria}
        self._counts, self._unmet, self._rows = Counter[Status](), Counter[str](), Counter[str]()
        self._error: str | None = None
        self._models: dict[str, ModelShare] = {}

    def add(self, result: Result) -> Result:
        self._counts[result.status] += 1
        for name, used in result.models.items():
            so_far = self._models.get(name) or ModelShare()
            self._models[name] = ModelShare(
                rows=so_far.rows + (name == result.model),
                calls=so_far.calls + used.calls,
                cost_usd=cost_sum(so_far.cost_usd, used.cost_usd),
            )
        to_sign = result.waiting and result.waiting.kind == "approval" and not result.unmet
        passed = result.status == "success" or bool(result.status == "waiting" and to_sign)
        stop = STOPS.get(self._batch.stopped or "")
        stopped = stop is not None and result.reason == stop[0]
        self._rows.update(
            tried=not stopped and result.status not in ("queued", "running"),
            passed=passed,
            passed_first_draft=passed and result.iterations == 1 and not result.unmet,
            retriable=result.ended and not (passed or stopped or result.reason == "rejected"),
        )
        # A check's words differ from row to row ("312 characters"), so it counts by its type.
        kinds = (u if u in self._criteria else u.partition(": ")[0] for u in result.unmet)
        self._unmet.update(dict.fromkeys(kinds, 1))
        tried = result.usage.model_calls or self._batch.stopped == "outage"
        own_error = result.error and not (stop and result.error == stop[1])
        if own_error and tried and (stopped or result.status == "failed"):
            self._error = self._error or f"{result.run_id}: {result.error}"
        return result

    def summary(self, reuse: Counter[str], lines: int) -> Summary:
        batch, approved = self._batch, self._counts["success"]
        cost = batch.cost_usd
        return Summary(
            batch_id=batch.batch_id,
            total=lines,
            counts=self._counts + Counter[Status]({"success": reuse["reused"]}),
            skipped=lines - batch.total - reuse["reused"],
            stopped=batch.stopped,
            unmet=dict(self._unmet.most_common(_COMMONEST)),
            cost_usd=cost,
            cost_per_approved_usd=cost / approved if cost is not None and approved else None,
            models=self._models,
            first_error=self._error,
            **reuse,
            **self._rows,
        )
