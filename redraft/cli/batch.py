"""`redraft batch`: a table in, a table out."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from redraft.cli.batch_progress import follow, unfinished
from redraft.cli.batch_rows import read_rows, refusal, write_results
from redraft.cli.batch_summary import Summary
from redraft.cli.options import (
    CheckOption,
    JsonOption,
    ModelOption,
    RecipeOption,
    SourceOption,
    choose_recipe,
    parse_checks,
)
from redraft.cli.session import open_session
from redraft.cli.terminal import count, emit_json, say
from redraft.client.options import BatchOptions
from redraft.client.sync import BatchHandle, Client
from redraft.errors import InvalidRequest, InvalidRow, NotFound, Unavailable
from redraft.files.tables import check_destination
from redraft.schemas.batch import Batch
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import BatchRequest, Options
from redraft.schemas.result import ENDINGS, Result
from redraft.service.admission.parsing import identity, parse
from redraft.service.admission.resolving import resolve


def batch(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, JSON Lines or xlsx: a run for each row.")],
    out: Annotated[
        Path,
        typer.Option(metavar="FILE", help="Where the results go: .csv, .tsv, .jsonl or .xlsx."),
    ],
    recipe: RecipeOption = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Run again the rows that did not succeed.")
    ] = False,
    max_cost_usd: Annotated[
        float | None, typer.Option(metavar="X", help="Stop once the whole batch has cost this.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="E", help="The file's encoding, such as cp1250.")
    ] = None,
    batch_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Name the batch; a new name starts afresh.")
    ] = None,
    check: CheckOption = None,
    model: ModelOption = None,
    source: SourceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a recipe on every row of a table. The same command again resumes it."""
    if max_cost_usd is not None and not 0 < max_cost_usd < float("inf"):
        raise InvalidRequest(f"--max-cost-usd is {max_cost_usd:g}; give an amount above 0.")
    check_destination(out, file)
    choice, checks = choose_recipe(recipe), parse_checks(check)
    with open_session(source=source) as session:
        chosen = session.recipe(choice)
        chosen = chosen.model_copy(update={"checks": [*chosen.checks, *checks]})
        table, rows = read_rows(file, encoding, chosen)
        options = BatchOptions(
            batch_id=batch_id,
            recipe=choice,
            checks=checks,
            model=model,
            max_cost_usd=max_cost_usd,
            retry_failed=retry_failed,
        )
        # Before a worker starts, which may mean downloading a model.
        request = parse(BatchRequest, {**options, "rows": [{}]})
        resolved = resolve(request, session.catalog(model))
        handle = session.client.batch(batch_id or _identify(rows, chosen, request, source))
        options["batch_id"] = handle.id
        earlier = _earlier(handle)
        if retry_failed and earlier is None and out.exists():
            raise _nothing_to_retry(out)
        session.tell_of_other_runs(own=unfinished(earlier) if earlier else 0)
        session.work(recipe=choice, model=model)
        try:
            _submit(session.client, rows, options, file)
            del rows
            status = follow(handle, session.check)
        except InvalidRow as error:
            raise refusal(table, error.problems, error.count) from None
        except KeyboardInterrupt:
            with suppress(NotFound, Unavailable):
                handle.pause()
            say("Paused: no more rows will start. Run the same command to resume.", "warn")
            raise
        summary = Summary(status, chosen)
        write_results(out, table, resolved.recipe, map(summary.add, _results(handle, status)))
    if as_json:
        emit_json({**summary.figures(), "out": str(out)})
    summary.show(out)
    if summary.counts["success"] < status.total:
        raise typer.Exit(1)


def _identify(
    rows: list[dict[str, Any]], recipe: Recipe, request: BatchRequest, source: Path | None
) -> str:
    """From the work itself, not its files: saving them again or moving them costs nothing."""
    # The first release's `write` did not infer checks, and its batches must still resume.
    recipe = recipe.model_copy(update={"infer_checks": False})
    work = [
        identity(request, {"batch_id", "max_cost_usd", "retry_failed"}),
        identity(Options(recipe=recipe), set()),  # a named recipe may have been edited
        str(source.resolve()) if source else None,
    ]
    digest = hashlib.blake2b(json.dumps(work).encode(), digest_size=8)
    for row in rows:
        digest.update(json.dumps(row, sort_keys=True).encode())
    return f"batch-{digest.hexdigest()}"


def _earlier(handle: BatchHandle) -> Batch | None:
    try:
        return handle.status()
    except NotFound:
        return None


def _nothing_to_retry(out: Path) -> InvalidRequest:
    """Whoever corrects one row and retries does not expect to pay for all of them again."""
    return InvalidRequest(
        f"There is nothing to retry: the rows, recipe or options have changed since {out} was "
        "written, or that batch has expired. Leave out --retry-failed to run every row, or put "
        "the rows to redo in a file of their own."
    )


def _submit(client: Client, rows: list[dict[str, Any]], options: BatchOptions, file: Path) -> None:
    if len(rows) > 5_000:
        say(f"Submitting {count(len(rows), 'row')}...", "dim")
    handle = client.submit_batch(rows, **options)
    what = f"{count(len(rows), 'row')} of {file} (batch {handle.id})"
    if handle.created:
        say(f"Running {what}.")
    else:
        say(f"Resuming {what}. Finished rows are kept, and not paid for again.")


def _results(handle: BatchHandle, status: Batch) -> Iterator[Result]:
    for result in handle.results():
        if result.status == "queued" and status.stopped and status.stopped != "paused":
            # Workers are ending these one by one, with no call; there is no need to wait for it.
            ending = {"status": ENDINGS[status.stopped][0], "reason": status.stopped}
            result = result.model_copy(update=ending)
        yield result
