"""A batch's id, from the work itself: saving its files again or moving them costs nothing."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from redraft.schemas.recipe import Recipe
from redraft.schemas.request import RESUMING_OPTIONS, BatchRequest, Options
from redraft.service.admission.parsing import identity


def identify(
    rows: list[dict[str, Any]],
    recipe: Recipe,
    request: BatchRequest,
    source: Path | None,
    redone_runs: Sequence[str] = (),
) -> str:
    """With the runs that are being redone, so that a row which fails again can be tried again."""
    # The first release's `write` did not infer checks, and its batches must still resume.
    recipe = recipe.model_copy(update={"infer_checks": False})
    work = [
        identity(request, RESUMING_OPTIONS),
        identity(Options(recipe=recipe), set()),  # a named recipe may have been edited
        str(source.resolve()) if source else None,
        *redone_runs,
    ]
    digest = hashlib.blake2b(json.dumps(work).encode(), digest_size=8)
    for row in rows:
        digest.update(json.dumps(row, sort_keys=True).encode())
    return f"batch-{digest.hexdigest()}"
