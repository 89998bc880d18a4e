"""A batch's rows as they stand, whether a row has a run of its own or is kept from an earlier one.

A kept row is a copy of its Result, which outlives its run. If that run was still open, the row
follows it: its status by `FOLLOW` in commands.lua, and its Result by being read from the run.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from redraft.schemas.result import DELETED, Result
from redraft.schemas.state import Carried, Run
from redraft.store import keys, results
from redraft.store.batches import Batches, RowState, pieces
from redraft.store.connection import Part, setting
from redraft.store.views import Views


class RowView(NamedTuple):
    result: Result
    carried: Carried | None = None
    """How its text would come to another run, if no model wrote it in this one."""
    held: bool = False
    """A person refused a text of this row, and has approved none since."""
    run_batch: str | None = None
    """The batch of the run that it was just read from. None for a copy."""


_copy = TypeAdapter(RowView)


class Rows(Part):
    def read(self, batch_id: str, rows: Sequence[int]) -> Iterator[RowView]:
        for some in pieces(rows):
            states = Batches(self._redis).row_states(batch_id, some)
            live = self.of_runs([state.run_id for state in states if state.live])
            copies = self.sheet(batch_id, [f"kept:{row}" for row in some])
            for state, copy in zip(states, copies, strict=True):
                view = live.get(state.run_id) if state.live else None
                yield view or (_copy.validate_json(copy) if copy else _stand_in(state))

    def of_runs(self, run_ids: Sequence[str]) -> dict[str, RowView]:
        """Those that are there."""
        found = Views(self._redis).of(run_ids, results.result)
        return {run.id: _view(run, result) for run, result in found}

    def keep(self, batch_id: str, views: Mapping[int, RowView]) -> None:
        """A row that has a run or a copy already is left as it is."""
        rows = [
            {
                "index": str(index),
                "run_id": view.result.run_id,
                "status": view.result.status,
                "follows": not view.result.ended and keys.batch_followers(view.run_batch or ""),
                "copy": _copy.dump_json(view._replace(run_batch=None), exclude_defaults=True),
            }
            for index, view in views.items()
        ]
        if rows:
            self._redis.script("keep", {"id": batch_id, "rows": rows})

    def put_sheet(self, batch_id: str, fields: Mapping[str, str]) -> None:
        """The table that it came from. That goes with the batch, and a row's cells with its run."""
        for some in pieces(list(fields.items())):
            self._redis.call(*setting(keys.batch_sheet(batch_id), dict(some)))

    def sheet(self, batch_id: str, names: Sequence[str]) -> list[bytes | None]:
        return self._redis.fields(keys.batch_sheet(batch_id), names)

    def keepers(self) -> list[str]:
        """The batches that have kept a row."""
        return self._redis.names("SMEMBERS", keys.KEEPING)

    def forget(self, run_ids: Sequence[str]) -> None:
        """Each row that was kept from one of these runs becomes a deleted one."""
        requests = [{"id": each, "run_ids": run_ids} for each in self.keepers()]
        self._redis.script_all("forget", requests)

    def is_kept(self, run_id: str) -> bool:
        reads = [("HEXISTS", keys.batch_tries(each), f"run:{run_id}") for each in self.keepers()]
        return any(self._redis.call_all(reads))


def _view(run: Run, result: Result) -> RowView:
    output = run.output
    carried: Carried | None = None
    if output and output.record == "edit":
        carried = "edit"
    elif output and output.record == "draft" and output.number == 1:
        carried = run.rules.carried
    held = run.reason == "rejected" or (run.rules.held and run.status != "success")
    return RowView(result, carried, held, run.row.batch_id if run.row else None)


def _stand_in(state: RowState) -> RowView:
    """For a row that has no run: deleted, or not submitted yet."""
    run_id = state.run_id
    if state.status:
        return RowView(Result(run_id=run_id, status="cancelled", reason="cancelled", error=DELETED))
    return RowView(Result(run_id=run_id, status="queued"))
