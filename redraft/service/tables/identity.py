"""A batch's id, from the work itself: saving its files again or moving them costs nothing."""

import hashlib
import json
from pathlib import Path
from typing import Any

from redraft.schemas.recipe import Recipe
from redraft.schemas.request import RESUMING_OPTIONS, BatchRequest, Options
from redraft.service.admission.parsing import identity, short_hash
from redraft.service.tables.previous import Previous


def identify(
    rows: list[dict[str, Any]], recipe: Recipe, request: BatchRequest, source: Path | None
) -> str:
    # The first release's `write` did not infer checks, and its batches must still resume.
    recipe = recipe.model_copy(update={"infer_checks": False})
    work = [
        identity(request, RESUMING_OPTIONS),
        identity(Options(recipe=recipe), set()),  # a named recipe may have been edited
        str(source.resolve()) if source else None,
    ]
    digest = hashlib.blake2b(json.dumps(work).encode(), digest_size=8)
    for row in rows:
        digest.update(json.dumps(row, sort_keys=True).encode())
    return f"batch-{digest.hexdigest()}"


def lineage(work: str, previous: Previous, request: BatchRequest) -> str:
    """An unchanged table stays the batch that it was, under one limit on cost. A changed one does
    not go back to a batch that it once was, which lacks what people have decided since."""
    if previous.batch_id and previous.batch_id.startswith(work):
        return previous.batch_id
    since = f"{previous.origin} {request.key} {request.if_recipe_changed}"
    return f"{work}-{short_hash(since)[:8]}" if previous.origin else work
