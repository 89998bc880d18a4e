"""Carrying out what was decided for each row: in a new batch, or in one that is resumed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from redraft.dispatcher import signals
from redraft.errors import Conflict
from redraft.files.attachments import text_of
from redraft.schemas import records as r
from redraft.schemas.attachments import Attachment
from redraft.schemas.request import BatchRequest
from redraft.schemas.result import OPEN_STATUSES
from redraft.schemas.state import Row
from redraft.service.admission.repeating import options_json
from redraft.service.admission.rows import RowPlans
from redraft.service.deletion import finish_deleting
from redraft.service.projection import sample_of
from redraft.service.tables import sheets
from redraft.service.tables.deciding import Decision, decide
from redraft.service.usage import over_budget
from redraft.store import Store
from redraft.store.batches import RowState, chunks, row_run_id
from redraft.store.runs import NewRun


@dataclass
class Work:
    batch_id: str
    content_hash: str
    request: BatchRequest
    plans: RowPlans
    sheet: sheets.Sheet
    decisions: Sequence[Decision]
    continues: bool = False
    """They were made from this very batch, so they hold for the rows that it has already."""

    def start(self, store: Store) -> bool:
        """Whether the batch is new."""
        request, resolved = self.request, self.plans.resolved
        self._within_budget(store)
        before = store.batches.find(self.batch_id)
        created = store.batches.open(
            self.batch_id,
            content_hash=self.content_hash,
            recipe=resolved.recipe.name,
            options=options_json(request),
            total=len(request.rows),
            retention_seconds=resolved.catalog.retention_seconds,
            request=request,
        )
        sheets.keep_layout(store, self.batch_id, self.sheet)
        for rows in chunks(len(request.rows)):
            sheets.keep_lines(store, self.batch_id, self.sheet, rows)
            kept = {n: d.earlier for n in rows if (d := self.decisions[n]).action == "keep"}
            if not self.continues:
                store.rows.keep(self.batch_id, {n: view for n, view in kept.items() if view})
            self._unless_deleted(store)
        self._run(store, stirred=created or self.continues or bool(before and before.stopped))
        return created

    def resume(self, store: Store) -> None:
        self._within_budget(store)
        stopped = store.batches.get(self.batch_id).stopped
        store.batches.reopen(self.batch_id, self.request.max_cost_usd)
        self._run(store, stirred=stopped is not None)

    def _run(self, store: Store, stirred: bool) -> None:
        # With no money left, a restarted row would only lose the draft that it has.
        limit = self.request.max_cost_usd
        spent = limit is not None and (store.batches.get(self.batch_id).cost_usd or 0) >= limit
        left_stopped, order = False, self._order(store)
        for part in chunks(len(order)):
            new, files = [], list[Attachment]()
            for index, state, decision in self.due(store, order[part.start : part.stop]):
                if spent and state.status and decision.may_cost:
                    left_stopped = True
                    continue
                new.append(self._new_run(store, index, state, decision))
                files += self.plans.files_of(self.request.rows[index])
            with store.attachments.keeping(files, text_of):
                runs = store.runs.create(new)
            for run, _ in runs:
                if run.request_hash != self.content_hash:
                    raise Conflict(f"A run that is not of this batch has the id {run.id!r}.")
            stirred |= bool(new)
            self._unless_deleted(store)
        if left_stopped:
            store.batches.stop_at_cost(self.batch_id)
        store.rests.expect(self.batch_id, self.request.batch_webhook_url, stirred)

    def due(self, store: Store, rows: Sequence[int]) -> Iterator[tuple[int, RowState, Decision]]:
        """Those of these rows that get a new run."""
        retry, settled = self.request.retry_failed, (None, "success", *OPEN_STATUSES)
        states = dict(zip(rows, store.batches.row_states(self.batch_id, rows), strict=True))
        again = [n for n, s in states.items() if s.resumable or (retry and s.status not in settled)]
        views = dict(zip(again, store.rows.read(self.batch_id, again), strict=True))
        for index, state in states.items():
            decision = self.decisions[index]
            if decision.action == "edit":
                stands = self.continues or not _is_made_of(store, state.run_id, decision)
            else:
                stands = state.status is None or (self.continues and state.status != "queued")
            if not stands and index not in views:
                continue
            decision = decision if stands else decide(views[index])
            if decision.action != "keep" and self.request.rows[index]:  # a deleted row is empty
                yield index, state, decision

    def _order(self, store: Store) -> Sequence[int]:
        size, rows = self.request.sample, range(len(self.request.rows))
        if size:
            return sample_of(self.batch_id, store.batches.not_kept(self.batch_id, len(rows)), size)
        # So that the first texts which people review are a fair sample of them all.
        approval = self.plans.resolved.recipe.approval
        return sample_of(self.batch_id, rows, len(rows)) if approval else rows

    def _new_run(self, store: Store, index: int, state: RowState, decision: Decision) -> NewRun:
        batch_id, line = self.batch_id, self.sheet.lines[index]
        resolved, task, inputs, draft, files = self.plans.of(self.request.rows[index])
        action, earlier, text = decision.action, decision.earlier, decision.text
        # Only a run that was just read is known to be this row's: an id may be used again.
        old = store.runs.find(earlier.result.run_id) if earlier and earlier.run_batch else None
        if old and not old.run.ended and (old.run.status == "waiting" or state.status):
            store.runs.apply(old, signals.Cancel())  # nobody is to review a text that is not wanted
        if state.status in OPEN_STATUSES:
            if own := store.runs.find(state.run_id):
                store.runs.apply(own, signals.Cancel())
            [state] = store.batches.row_states(batch_id, [index])
        lapsed = old.run if old and action == "wait" and old.run.closing else None
        if action == "wait":
            action = (earlier and earlier.carried) or "draft"
        if resolved.recipe.compose and action in ("draft", "person"):
            action = "edit" if action == "person" else "write"  # it is no draft of this recipe's
        carried = None if action in ("write", "keep") else action
        new = resolved.new_run(
            row_run_id(batch_id, index, state.tries + (state.status is not None)),
            self.content_hash,
            task=task,
            inputs=inputs,
            draft=draft,
            files=files,
            priority="batch",
            row=Row(batch_id=batch_id, index=index),
            place=line.place(batch_id, index),
            carried=carried,
            carried_text=text,
            held=decision.held,
        )
        if resolved.options is not self.plans.resolved.options:  # it has checks of its own
            new = new._replace(options=options_json(resolved.options, only={"checks"}))
        if lapsed:
            new = store.runs.waiting_again(new, lapsed)
        if earlier and decision.kind == "reviewed":
            store.erasure.note_copy(earlier.result.run_id, new.run.id)
        if state.status is None:
            return new
        return new._replace(
            also=store.batches.replacing(batch_id, index, state, sheets.stored(line))
        )

    def _within_budget(self, store: Store) -> None:
        """A batch that has nothing left to pay for may always be sent again, for its results."""
        if refusal := over_budget(store, self.plans.resolved.catalog, self.request.team):
            parts = (self.due(store, part) for part in chunks(len(self.request.rows)))
            if any(decision.may_cost for part in parts for *_, decision in part):
                raise refusal

    def _unless_deleted(self, store: Store) -> None:
        if store.batches.is_being_deleted(self.batch_id):
            finish_deleting(store, self.batch_id, len(self.request.rows))
            raise Conflict(
                f"Batch {self.batch_id!r} was being deleted. Send it again to start anew."
            )


def _is_made_of(store: Store, run_id: str, edit: Decision) -> bool:
    """Whether an earlier submission has made that run of this edit."""
    stored = store.runs.find(run_id)
    text = store.runs.records(run_id, [r.DRAFT(1)]).find(r.DRAFT, 1)
    return bool(stored and stored.run.rules.carried == "edit" and text == edit.text)
