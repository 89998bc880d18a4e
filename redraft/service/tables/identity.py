"""A batch's id, from the work itself: saving its files again or moving them costs nothing."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from redraft.files.recipes.loader import available_recipes
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import BatchSettings, Options, TableRequest
from redraft.service.admission.parsing import identity, short_hash
from redraft.service.admission.repeating import as_first_read, as_first_spelt
from redraft.service.admission.teams import id_for
from redraft.service.tables import sheets
from redraft.service.tables.matching import by_inputs
from redraft.service.tables.previous import Previous
from redraft.service.tables.rows import Row
from redraft.store import Store
from redraft.store.rows import RowView

UNCOUNTED = {"batch_id", "max_cost_usd", "retry_failed", "sample", "name", "key", "rows"}
"""They may differ each time that the same batch is sent, or count only through its rows."""
UNCOUNTED |= {"if_recipe_changed", "batch_webhook_url"}
UNCOUNTED |= TableRequest.model_fields.keys() - BatchSettings.model_fields


class Job(NamedTuple):
    """All that makes a submission the same batch as another."""

    asked: BatchSettings
    named: Recipe
    rows: Sequence[Row]
    source: Path | None
    previous: Previous

    def batch_id(self) -> str:
        """An unchanged table stays the batch that it was, under one limit on cost. A changed one
        does not go back to a batch that it once was, which lacks what people have decided since."""
        asked, previous = self.asked, self.previous
        repeatable = isinstance(asked, TableRequest) or asked.key or asked.name or previous.origin
        if asked.batch_id or not repeatable:
            return id_for(asked.team, asked.batch_id)
        work = id_for(asked.team, None, self._digest())
        if previous.batch_id and previous.batch_id.startswith(work):
            return previous.batch_id
        since = f"{previous.origin} {asked.key} {asked.if_recipe_changed}"
        return f"{work}-{short_hash(since)[:8]}" if previous.origin else work

    def begun_before(self, store: Store) -> tuple[str, dict[int, RowView]] | None:
        """The batch that the same command began under Redraft 0.1, and what it reused, by place.

        Its id is worked out as it was then: from the recipe as it was, only the rows that were
        not reused, and the earlier runs that were being redone.
        """
        asked, named, earlier = self.asked, self.named, self.previous.rows
        is_todays = any(each.edit or each.view.result.recipe_version for each in earlier)
        if is_todays or asked.team or not isinstance(asked, TableRequest):
            return None
        if asked.batch_id:
            reused = self._reused_by(store, asked.batch_id)
            return (asked.batch_id, reused) if reused else None
        batch_ids, recipes = store.batches.migrated()
        # A built-in recipe may have changed with the release, but an edit makes another batch.
        if (was := recipes.get(named.name)) and isinstance(asked.recipe, str):
            unedited = named in (Recipe.model_validate(was), *available_recipes(None).values())
            named = as_first_read(Recipe, json.dumps(was)) if unedited else named
        for batch_id in batch_ids:
            reused, batch = self._reused_by(store, batch_id), store.batches.find(batch_id)
            if not batch or batch.total != len(self.rows) - len(reused):
                continue
            left = [row for row in self.rows if row.index not in reused]
            kept = {view.result.run_id for view in reused.values()}
            redone = by_inputs(left, [e for e in earlier if e.view.result.run_id not in kept])
            spelt = as_first_spelt(asked, store.batches.submitted_as(batch_id)[1])
            recipe = spelt.recipe if isinstance(spelt.recipe, Recipe) else named
            recipe = recipe.model_copy(update={"infer_checks": False})
            then = self._replace(asked=spelt, named=recipe, rows=left)
            if batch_id == then._digest(*(each.view.result.run_id for each in redone if each)):
                return batch_id, reused
        return None

    def _reused_by(self, store: Store, batch_id: str) -> dict[int, RowView]:
        """As far as `previous` still holds those texts, for rows that have not changed."""
        texts = {(e.view.result.run_id, e.view.result.output, e.mark) for e in self.previous.rows}
        settled = sheets.settled_in(store, batch_id) if texts else {}
        found = ((row, settled[row.index].view) for row in self.rows if row.index in settled)
        return {
            row.index: view
            for row, view in found
            if view and (view.result.run_id, (view.result.output or "").strip(), row.mark) in texts
        }

    def _digest(self, *redone: str) -> str:
        recipe = self.named.model_copy(update={"checks": [*self.named.checks, *self.asked.checks]})
        work = [
            identity(self.asked, UNCOUNTED, rows=[{}]),
            identity(Options(recipe=recipe), set()),  # a named recipe may have been edited
            str(self.source.resolve()) if self.source else None,
            *redone,
        ]
        digest = hashlib.blake2b(json.dumps(work).encode(), digest_size=8)
        for row in self.rows:
            digest.update(json.dumps(row.inputs, sort_keys=True).encode())
        return f"batch-{digest.hexdigest()}"
