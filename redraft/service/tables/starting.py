"""Carrying out what was decided for each row: in a new batch, or in one that is resumed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from redraft.dispatcher import signals
from redraft.errors import Conflict
from redraft.files.attachments import text_of
from redraft.schemas import records as r
from redraft.schemas import state
from redraft.schemas.request import BatchSettings
from redraft.schemas.result import OPEN_STATUSES, Status
from redraft.service.admission.repeating import options_json
from redraft.service.deletion import Eraser
from redraft.service.projection import sample_of
from redraft.service.tables import sheets
from redraft.service.tables.deciding import Decision, decide
from redraft.service.tables.rows import Plans, Row
from redraft.service.usage import over_budget
from redraft.store import Store
from redraft.store.batches import RowState, pieces, row_run_id
from redraft.store.runs import NewRun

Due = tuple[int, RowState, Decision]
_FAILED = set(get_args(Status)) - {"success", *OPEN_STATUSES}


@dataclass
class Work:
    batch_id: str
    content_hash: str
    asked: BatchSettings
    plans: Plans
    sheet: sheets.Sheet
    rows: Sequence[Row]
    settled: sheets.Settled
    continues: bool = False
    """The decisions were made from this very batch, so they hold for the rows that it has."""

    def start(self, store: Store) -> bool:
        """Whether the batch is new."""
        self._within_budget(store)
        before, resolved = store.batches.find(self.batch_id), self.plans.resolved
        created = store.batches.open(
            self.batch_id,
            content_hash=self.content_hash,
            recipe=resolved.recipe.name,
            options=options_json(self.asked),
            total=len(self.rows),
            retention_seconds=resolved.catalog.retention_seconds,
            request=self.asked,
        )
        sheets.keep(store, self.batch_id, self.sheet, self.settled)
        for part in pieces(range(len(self.rows))):
            sheets.keep_lines(store, self.batch_id, self.rows, part)
            decisions = {} if self.continues else {n: self.rows[n].decision for n in part}
            kept = {n: d.earlier for n, d in decisions.items() if d.earlier and d.action == "keep"}
            store.rows.keep(self.batch_id, kept)
            self._unless_deleted(store)
        self._run(store, stirred=created or self.continues or bool(before and before.stopped))
        return created

    def resume(self, store: Store) -> None:
        self._within_budget(store)
        stopped = store.batches.get(self.batch_id).stopped
        store.batches.reopen(self.batch_id, self.asked.max_cost_usd)
        self._run(store, stirred=stopped is not None)

    def due(self, store: Store, rows: Sequence[int] = ()) -> Iterator[Due]:
        """Which of these rows, or of them all, get a new run."""
        failed = _FAILED if self.asked.retry_failed else ()
        for part in pieces(rows or range(len(self.rows))):
            states = dict(zip(part, store.batches.row_states(self.batch_id, part), strict=True))
            again = [n for n, s in states.items() if s.resumable or s.status in failed]
            views = dict(zip(again, store.rows.read(self.batch_id, again), strict=True))
            for index, now in states.items():
                decision = self.rows[index].decision
                if decision.action == "edit":
                    stands = self.continues or not _is_made_of(store, now.run_id, decision)
                else:
                    stands = now.status is None or (self.continues and now.status != "queued")
                if not stands and index not in views:
                    continue
                decision = decision if stands else decide(views[index])
                if decision.action != "keep" and self.rows[index].inputs:  # a deleted row has none
                    yield index, now, decision

    def _run(self, store: Store, stirred: bool) -> None:
        # With no money left, a restarted row would only lose the draft that it has.
        limit = self.asked.max_cost_usd
        spent = limit is not None and (store.batches.get(self.batch_id).cost_usd or 0) >= limit
        left_stopped = False
        for part in pieces(self._order(store)):
            due = list(self.due(store, part))
            going = [(n, now, d) for n, now, d in due if not (spent and now.status and d.may_cost)]
            new = [self._new_run(store, *each) for each in going]
            files = [file for n, *_ in going for file in self.plans.files.of(self.rows[n].inputs)]
            with store.attachments.keeping(files, text_of):
                runs = store.runs.create(new)
            for run, _ in runs:
                if run.request_hash != self.content_hash:
                    raise Conflict(f"A run that is not of this batch has the id {run.id!r}.")
            stirred |= bool(new)
            left_stopped |= len(going) < len(due)
            self._unless_deleted(store)
        if left_stopped:
            store.batches.stop_at_cost(self.batch_id)
        store.rests.expect(self.batch_id, self.asked.batch_webhook_url, stirred)

    def _order(self, store: Store) -> Sequence[int]:
        size, rows = self.asked.sample, range(len(self.rows))
        if size:
            return sample_of(self.batch_id, store.batches.not_kept(self.batch_id, len(rows)), size)
        # So that the first texts which people review are a fair sample of them all.
        approval = self.plans.resolved.recipe.approval
        return sample_of(self.batch_id, rows, len(rows)) if approval else rows

    def _new_run(self, store: Store, index: int, now: RowState, decision: Decision) -> NewRun:
        batch_id, row = self.batch_id, self.rows[index]
        resolved, request = self.plans.of(row)
        action, earlier = decision.action, decision.earlier
        # Only a run that was just read is known to be this row's: an id may be used again.
        old = store.runs.find(earlier.result.run_id) if earlier and earlier.run_batch else None
        if old and not old.run.ended and (old.run.status == "waiting" or now.status):
            store.runs.apply(old, signals.Cancel())  # nobody is to review a text that is not wanted
        if now.status in OPEN_STATUSES:
            if own := store.runs.find(now.run_id):
                store.runs.apply(own, signals.Cancel())
            [now] = store.batches.row_states(batch_id, [index])
        lapsed = old.run if old and action == "wait" and old.run.closing else None
        if action == "wait":
            action = (earlier and earlier.carried) or "draft"
        if resolved.recipe.compose and action in ("draft", "person"):
            action = "edit" if action == "person" else "write"  # it is no draft of this recipe's
        new = resolved.new_run(
            row_run_id(batch_id, index, now.tries + (now.status is not None)),
            self.content_hash,
            request,
            row=state.Row(batch_id=batch_id, index=index),
            place=row.place(batch_id),
            carried=None if action in ("write", "keep") else action,
            carried_text=decision.text,
            held=decision.held,
        )
        if resolved is not self.plans.resolved:  # it has checks of its own
            new = new._replace(options=options_json(resolved.options, only={"checks"}))
        if lapsed:
            new = store.runs.waiting_again(new, lapsed)
        if earlier and decision.kind == "reviewed":
            store.erasure.note_copy(earlier.result.run_id, new.run.id)
        also = store.batches.replacing(batch_id, index, now, row.stored()) if now.status else ()
        return new._replace(also=also)

    def _within_budget(self, store: Store) -> None:
        """A batch that has nothing left to pay for may always be sent again, for its results."""
        refusal = over_budget(store, self.plans.resolved.catalog, self.asked.team)
        if refusal and any(decision.may_cost for *_, decision in self.due(store)):
            raise refusal

    def _unless_deleted(self, store: Store) -> None:
        if store.batches.is_being_deleted(self.batch_id):
            Eraser(store).erase_batch(self.batch_id, len(self.rows))  # with the rows sent since
            raise Conflict(
                f"Batch {self.batch_id!r} was being deleted. Send it again to start anew."
            )


def _is_made_of(store: Store, run_id: str, edit: Decision) -> bool:
    """Whether an earlier submission has made that run of this edit."""
    stored = store.runs.find(run_id)
    text = store.runs.records(run_id, [r.DRAFT(1)]).find(r.DRAFT, 1)
    return bool(stored and stored.run.rules.carried == "edit" and text == edit.text)
