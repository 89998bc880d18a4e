"""Finding the batch that the same command began under Redraft 0.1, where its id was another.

A built-in recipe may have changed with the release. And with `previous`, a batch then had runs only
for the rows that it did not reuse.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from redraft.files.recipes import available_recipes
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import RESUMING_OPTIONS, BatchRequest
from redraft.schemas.result import Result
from redraft.service.admission.parsing import identity
from redraft.service.tables import sheets
from redraft.service.tables.identity import identify
from redraft.service.tables.matching import Earlier
from redraft.service.tables.rows import Rows
from redraft.store import Store

Reused = dict[int, Result]
"""By the index of the table's row."""


def begun_before(
    store: Store,
    settings: BatchRequest,
    named: Recipe,
    rows: Rows,
    source: Path | None,
    earlier: Mapping[int, Earlier] | None,
) -> tuple[str, Reused] | None:
    """Its id, and what it reused. `earlier` has the rows of `previous` with unchanged inputs."""
    if not (hashes := store.batches.migrated()):
        return None
    recipe = named.model_copy(update={"checks": [*named.checks, *settings.checks]})
    # The request holds only a recipe's name, and no source. Either may have changed since.
    certain = not source and named in (settings.recipe, *available_recipes(None).values())
    ways = [(list(hashes), Reused())] if earlier is None else _reuses(store, list(hashes), earlier)
    for batch_ids, reused in ways:
        left = [rows.inputs[n] for n in rows.to_run if n not in reused]
        wanted = identity(settings.model_copy(update={"rows": left}), RESUMING_OPTIONS)
        for batch_id in (each for each in batch_ids if hashes[each] == wanted):
            if certain or batch_id == identify(left, recipe, settings, source):
                return batch_id, reused
    return None


def _reuses(
    store: Store, batch_ids: list[str], earlier: Mapping[int, Earlier]
) -> Iterator[tuple[list[str], Reused]]:
    """Each batch that reused texts which this file still holds, and those."""
    results = {n: each.view.result for n, each in earlier.items()}
    has_edits = any(each.edit is not None for each in earlier.values())
    if not results or has_edits or any(each.recipe_version for each in results.values()):
        return  # only this release's output can tell either
    for batch_id in filter(store.batches.find, batch_ids):
        if any(each.run_id.startswith(batch_id) for each in results.values()):
            continue  # the file is that batch's output, and may have been edited
        settled = sheets.load(store, batch_id).settled
        reused = {n: result for n, (_, result) in settled.items() if result}
        texts = ((results.get(n), (each.output or "").strip()) for n, each in reused.items())
        if reused and all(now and now.output == then for now, then in texts):
            yield [batch_id], reused
