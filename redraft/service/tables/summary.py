"""What a batch came to, added up as its results stream past."""

from collections import Counter

from redraft.schemas.batch import STOPS, Batch, ModelShare, Summary
from redraft.schemas.result import ENDINGS, Result, Status, cost_sum
from redraft.service.tables.sheets import Entry, Sheet

_COMMONEST = 5


class Tally:
    def __init__(self, batch: Batch, sheet: Sheet) -> None:
        self._batch, self._reuse, self._criteria = batch, sheet.reuse, set(sheet.criteria)
        self._counts, self._unmet, self._rows = Counter[Status](), Counter[str](), Counter[str]()
        self._reason = STOPS[batch.stopped][0] if batch.stopped in STOPS else None
        self._error: str | None = None
        self._models: dict[str, ModelShare] = {}

    def add(self, entry: Entry) -> Entry:
        """Returns it as it will end: workers end a stopped batch's rows one by one, with no call,
        and there is no need to wait."""
        self._rows.update(total=1, skipped=entry.view is None)
        if (view := entry.view) is None:
            return entry
        if self._reason and view.result.status == "queued":
            ending = {"status": ENDINGS[self._reason][0], "reason": self._reason}
            view = view._replace(result=view.result.model_copy(update=ending))
        self._counts[view.result.status] += 1
        if view.run_batch == self._batch.batch_id:
            self._add_own(view.result, view.carried in ("edit", "person"))
        return entry._replace(view=view)

    def _add_own(self, result: Result, by_a_person: bool) -> None:
        for name, used in result.models.items():
            so_far = self._models.get(name) or ModelShare()
            self._models[name] = ModelShare(
                rows=so_far.rows + (name == result.model),
                calls=so_far.calls + used.calls,
                cost_usd=cost_sum(so_far.cost_usd, used.cost_usd),
            )
        to_sign = result.waiting and result.waiting.kind == "approval" and not result.unmet
        passed = result.status == "success" or bool(result.status == "waiting" and to_sign)
        stopped = self._reason is not None and result.reason == self._reason
        self._rows.update(
            tried=not stopped and result.status not in ("queued", "running"),
            passed=passed,
            approved=result.status == "success",
            passed_first_draft=passed and result.iterations == 1 and not result.unmet,
            retriable=result.ended
            and not (passed or stopped or by_a_person or result.reason == "rejected"),
        )
        # A check's words differ from row to row ("312 characters"), so it counts by its type.
        kinds = (u if u in self._criteria else u.partition(": ")[0] for u in result.unmet)
        self._unmet.update(dict.fromkeys(kinds, 1))
        tried = result.usage.model_calls or self._batch.stopped == "outage"
        own_error = result.error and (result.reason, result.error) not in STOPS.values()
        if own_error and tried and (stopped or result.status == "failed"):
            self._error = self._error or f"{result.run_id}: {result.error}"

    def summary(self) -> Summary:
        batch, cost, approved = self._batch, self._batch.cost_usd, self._rows.pop("approved", 0)
        return Summary(
            batch_id=batch.batch_id,
            name=batch.name,
            counts=self._counts,
            stopped=batch.stopped,
            unmet=dict(self._unmet.most_common(_COMMONEST)),
            cost_usd=cost,
            cost_per_approved_usd=cost / approved if cost is not None and approved else None,
            models=self._models,
            first_error=self._error,
            **dict(self._reuse or {}),
            **self._rows,
        )
