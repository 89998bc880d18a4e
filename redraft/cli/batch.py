"""`redraft batch`: a table in, a table out."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, cast

import typer

from redraft.cli import batch_sample
from redraft.cli.batch_files import fingerprints, read_files
from redraft.cli.batch_previous import Reuse, reuse
from redraft.cli.batch_progress import follow, unfinished
from redraft.cli.batch_summary import Summary, reuse_in_words
from redraft.cli.options import (
    CheckOption,
    JsonOption,
    ModelOption,
    RecipeOption,
    SourceOption,
    choose_recipe,
    parse_checks,
)
from redraft.cli.session import Session, open_session
from redraft.cli.terminal import count, emit_json, say
from redraft.client.core import batch_request
from redraft.client.options import BatchOptions
from redraft.client.sync import BatchHandle
from redraft.errors import InvalidRequest, InvalidRow, NotFound, Unavailable
from redraft.files.tables import Sheet, check_destination, write_sheet
from redraft.schemas.batch import Batch, Projection
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import BatchRequest
from redraft.schemas.result import Result
from redraft.service.admission.parsing import parse
from redraft.service.admission.rows import RowPlans
from redraft.service.batch_identity import identify
from redraft.service.batch_rows import Reading, Rows, read_rows, sheet_of
from redraft.service.sheets import as_it_will_end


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
    previous: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An earlier output, whose unchanged rows are kept."),
    ] = None,
    sample: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Run N random rows, and project the whole file."),
    ] = None,
    draft_column: Annotated[
        str | None, typer.Option(metavar="C", help="Review and repair the texts in this column.")
    ] = None,
    checks_column: Annotated[
        str | None, typer.Option(metavar="C", help="Each row's own checks, as YAML or JSON.")
    ] = None,
    attach_column: Annotated[
        str | None,
        typer.Option(metavar="C", help="Each row's images or PDFs, under the table's folder."),
    ] = None,
    skip_incomplete: Annotated[
        bool, typer.Option("--skip-incomplete", help="Keep rows that lack a value, but run none.")
    ] = False,
    raw_cells: Annotated[
        bool,
        typer.Option("--raw-cells", help="Keep outer spaces, and do not guard against formulas."),
    ] = False,
    max_iterations: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="At most N drafts for each row.")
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
    reading = Reading(
        encoding, draft_column, checks_column, skip_incomplete, raw_cells, attach_column
    )
    options = BatchOptions(
        batch_id=batch_id,
        recipe=choice,
        checks=checks,
        model=model,
        limits={"max_iterations": max_iterations} if max_iterations else None,
        max_cost_usd=max_cost_usd,
        retry_failed=retry_failed,
        sample=sample,
        draft_column=draft_column,
        checks_column=checks_column,
        attach_column=attach_column,
    )
    request = parse(BatchRequest, {**options, "rows": [{}]})
    with open_session(source=source) as session:
        chosen = session.recipe(choice)
        chosen = chosen.model_copy(update={"checks": [*chosen.checks, *checks]})
        rows = read_rows(file, reading, chosen, lambda notice: say(notice, "warn"))
        if attach_column:
            options["attachments"] = files = read_files(rows, attach_column)
            request = request.model_copy(update={"attachments": files})
        # Before a worker starts, which may mean downloading a model.
        plans = RowPlans(request, session.catalog(model))
        rows.fingerprints = fingerprints(rows, plans)
        kept = reuse(previous, rows, plans, raw_cells) if previous else Reuse()
        if previous:
            say(f"Against {previous}: {reuse_in_words(kept.counts)}.")
        skipped = len(rows.inputs) - len(rows.to_run)
        rows.to_run = [index for index in rows.to_run if index not in kept.results]
        to_run = [rows.inputs[index] for index in rows.to_run]
        sheet = sheet_of(rows, reading, plans.resolved.recipe, kept.results)
        name = batch_id or identify(to_run, chosen, request, source, kept.redone_runs)
        handle, options["batch_id"] = session.client.batch(name), name
        if to_run:
            if retry_failed and not previous and out.exists() and _earlier(handle) is None:
                raise _nothing_to_retry(out)
            _start(session, handle, rows, sheet, options)
        if to_run and sample:
            with _pausing(handle):
                batch_sample.wait_for_sample(session.client, handle, sample, session.check)
            _show_sample(handle.projection(), rows, as_json)
            return
        with _pausing(handle):
            status = follow(handle, session.check) if to_run else _empty(name, chosen)
        summary = Summary(status, chosen, kept.counts, skipped)
        ran = (as_it_will_end(result, status) for result in (handle.results() if to_run else ()))
        _write(out, sheet, map(summary.add, ran), raw_cells)
    if as_json:
        emit_json({**summary.figures(), "out": str(out)})
    summary.show(out)
    if summary.counts["success"] < status.total:
        raise typer.Exit(1)


def _start(
    session: Session, handle: BatchHandle, rows: Rows, sheet: Sheet, options: BatchOptions
) -> None:
    earlier = _earlier(handle)
    session.tell_of_other_runs(own=unfinished(earlier) if earlier else 0)
    session.work(recipe=cast("str | Recipe", options["recipe"]), model=options["model"])
    what = f"{count(len(rows.to_run), 'row')} of {rows.table.path} (batch {handle.id})"
    if len(rows.to_run) > 5_000:
        say(f"Submitting {count(len(rows.to_run), 'row')}...", "dim")
    request = batch_request((rows.inputs[index] for index in rows.to_run), options)
    try:
        with _pausing(handle):
            sent = session.client.submit_batch_request(request, sheet=sheet)
    except InvalidRow as error:
        raise rows.refusal(error) from None
    if options["sample"]:
        say(f"Sampling {what}.")
    elif sent.created:
        say(f"Running {what}.")
    else:
        say(f"Resuming {what}. Finished rows are kept, and not paid for again.")


@contextmanager
def _pausing(handle: BatchHandle) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        with suppress(NotFound, Unavailable):
            handle.pause()
        say("Paused: no more rows will start. Run the same command to resume.", "warn")
        raise


def _empty(batch_id: str, recipe: Recipe) -> Batch:
    """Every row was reused or skipped, so nothing was submitted."""
    return Batch(
        batch_id=batch_id,
        recipe=recipe.name,
        total=0,
        counts={},
        cost_usd=0,
        max_cost_usd=None,
        stopped=None,
        done=True,
        created_at=datetime.now(UTC),
    )


def _show_sample(projection: Projection, rows: Rows, as_json: bool) -> None:
    if as_json:
        emit_json(projection.model_copy(update={"rows": [rows.to_run[n] for n in projection.rows]}))
    else:
        batch_sample.show(projection, lambda row: rows.table.place(rows.to_run[row]))


def _write(out: Path, sheet: Sheet, ran: Iterator[Result], raw: bool) -> None:
    try:
        write_sheet(out, sheet, ran, raw)
    except InvalidRequest as error:
        raise InvalidRequest(
            f"{error} The results are kept: the same command with another --out writes them free."
        ) from None


def _earlier(handle: BatchHandle) -> Batch | None:
    try:
        return handle.status()
    except NotFound:
        return None


def _nothing_to_retry(out: Path) -> InvalidRequest:
    """Whoever corrects one row and retries does not expect to pay for all of them again."""
    return InvalidRequest(
        f"There is nothing to retry: the rows, recipe or options have changed since {out} was "
        "written, or that batch has expired. To run only the rows that changed or failed, give "
        f"--previous {out} instead."
    )
