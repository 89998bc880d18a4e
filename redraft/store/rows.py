"""A batch's rows as they stand, whether a row has a run of its own or is kept from an earlier one.

A kept row is a copy of its Result, which outlives its run. If that run was still open, the row
follows it: its status by `FOLLOW` in commit.lua, and its Result by being read from the run.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from redraft.schemas.result import DELETED, Result
from redraft.schemas.state import Carried, Run
from redraft.store import keys
from redraft.store.batches import Batches, chunks
from redraft.store.connection import Connection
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


class Rows:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._batches, self._views = Batches(connection), Views(connection)

    def read(self, batch_id: str, rows: Sequence[int]) -> Iterator[RowView]:
        for part in chunks(len(rows)):
            yield from self._read(batch_id, rows[part.start : part.stop])

    def of_runs(self, run_ids: Sequence[str]) -> dict[str, RowView]:
        """Those that are there."""
        return {run.id: _view(run, result) for run, result in self._views.with_heads(run_ids)}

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
            self._redis.script("keep", {**keys.of_batch(batch_id), "rows": rows})

    def keepers(self) -> list[str]:
        """The batches that have kept a row."""
        return [name.decode() for name in self._redis.call("SMEMBERS", keys.KEEPING)]

    def forget(self, run_ids: Sequence[str]) -> None:
        """Each row that was kept from one of these runs becomes a deleted one."""
        requests = [{**keys.of_batch(each), "run_ids": run_ids} for each in self.keepers()]
        self._redis.script_all("forget", requests)

    def is_kept(self, run_id: str) -> bool:
        batches = self.keepers()
        reads = [("HEXISTS", keys.batch_tries(each), f"run:{run_id}") for each in batches]
        return any(self._redis.call_all(reads))

    def _read(self, batch_id: str, rows: Sequence[int]) -> list[RowView]:
        places = self._batches.places(batch_id, rows)
        live = self.of_runs([p.run_id for p in places if p.follows or not p.kept])
        copies = self._redis.call("HMGET", keys.batch_sheet(batch_id), *(f"kept:{n}" for n in rows))
        missing = [p.run_id for p in places if not (p.kept or p.run_id in live)]
        deleted = self._batches.deleted(batch_id, missing)
        return [
            live.get(place.run_id)
            or (_copy.validate_json(copy) if copy else _stand_in(place.run_id, deleted))
            for place, copy in zip(places, copies, strict=True)
        ]


def _view(run: Run, result: Result) -> RowView:
    output = run.output
    carried: Carried | None = None
    if output and output.record == "edit":
        carried = "edit"
    elif output and output.record == "draft" and output.number == 1:
        carried = run.rules.carried
    held = run.reason == "rejected" or (run.rules.held and run.status != "success")
    return RowView(result, carried, held, run.row.batch_id if run.row else None)


def _stand_in(run_id: str, deleted: set[str]) -> RowView:
    """For a row that has no run: deleted, or not submitted yet."""
    if run_id in deleted:
        return RowView(Result(run_id=run_id, status="cancelled", reason="cancelled", error=DELETED))
    return RowView(Result(run_id=run_id, status="queued"))
