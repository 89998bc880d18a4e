"""`redraft batch`: a table in, a table out."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from redraft.cli import batch_sample, batch_summary
from redraft.cli.batch_progress import follow
from redraft.cli.options import (
    CheckOption,
    JsonOption,
    ModelOption,
    RecipeOption,
    SourceOption,
    choose_recipe,
    flag,
    option,
    parse_checks,
)
from redraft.cli.session import Session, notice, open_session
from redraft.cli.terminal import count, emit_json, say
from redraft.client.sync import BatchHandle
from redraft.errors import InvalidRequest, NotFound, Unavailable
from redraft.files.tables import check_destination, write_sheet
from redraft.files.tables.table import MAX_TABLE_BYTES
from redraft.files.text import read_bytes
from redraft.schemas.request import TableRequest
from redraft.service.admission.parsing import parse
from redraft.service.tables.sheets import as_it_will_end
from redraft.service.tables.submitting import Prepared, prepare
from redraft.service.tables.summary import Tally


def batch(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, JSON Lines or xlsx: a run for each row.")],
    out: Annotated[
        Path,
        typer.Option(metavar="FILE", help="Where the results go: .csv, .tsv, .jsonl or .xlsx."),
    ],
    recipe: RecipeOption = None,
    retry_failed: bool = flag("--retry-failed", "Run again the rows that did not succeed."),
    max_cost_usd: float | None = option("X", "Stop once the whole batch has cost this."),
    encoding: str | None = option("E", "The file's encoding, such as cp1250."),
    batch_id: str | None = option("ID", "Name the batch; a new name starts afresh."),
    previous: str | None = option("FILE", "An earlier output, whose unchanged rows are kept."),
    sample: int | None = option("N", "Run N random rows, and project the whole file.", min=1),
    draft_column: str | None = option("C", "Review and repair the texts in this column."),
    checks_column: str | None = option("C", "Each row's own checks, as YAML or JSON."),
    attach_column: str | None = option("C", "Each row's images or PDFs, under the table's folder."),
    skip_incomplete: bool = flag("--skip-incomplete", "Keep rows that lack a value, but run none."),
    raw_cells: bool = flag("--raw-cells", "Keep outer spaces, and do not guard against formulas."),
    max_iterations: int | None = option("N", "At most N drafts for each row.", min=1),
    check: CheckOption = None,
    model: ModelOption = None,
    source: SourceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a recipe on every row of a table. The same command again resumes it."""
    if max_cost_usd is not None and not 0 < max_cost_usd < float("inf"):
        raise InvalidRequest(f"--max-cost-usd is {max_cost_usd:g}; give an amount above 0.")
    check_destination(out, file)
    fields = {
        "recipe": choose_recipe(recipe),
        "checks": parse_checks(check),
        "table": {"name": str(file), "data": read_bytes(file, MAX_TABLE_BYTES)},
        "model": model,
        "limits": {"max_iterations": max_iterations} if max_iterations else None,
        "batch_id": batch_id,
        "max_cost_usd": max_cost_usd,
        "retry_failed": retry_failed,
        "sample": sample,
        "encoding": encoding,
        "draft_column": draft_column,
        "checks_column": checks_column,
        "attach_column": attach_column,
        "skip_incomplete": skip_incomplete,
        "raw_cells": raw_cells,
    }
    asked = parse(TableRequest, fields)
    with open_session(source=source) as session:
        session.recipe(asked.recipe)  # an unknown name may have been meant as a file's
        # Before a worker starts, which may mean downloading a model.
        catalog = session.catalog(model)
        earlier = Path(previous) if previous else None
        table = prepare(asked, catalog, folder=file.parent, previous=earlier, source=source)
        rows, handle = table.rows, session.client.batch(table.batch_id)
        for each in rows.table.notices:
            notice(each)
        if previous:
            say(f"Against {previous}: {batch_summary.reuse_in_words(table.reuse)}.")
        with _pausing(handle):
            _start(session, handle, table, out if retry_failed and not previous else None)
            status = follow(handle, session.check)
        if sample and rows.to_run:
            batch_sample.show(handle.projection(), rows, as_json)
            return
        tally = Tally(status, table.plans.resolved.recipe)
        ran = (tally.add(as_it_will_end(result, status)) for result in handle.results())
        try:
            write_sheet(out, table.sheet, ran, raw_cells)
        except InvalidRequest as error:
            raise InvalidRequest(
                f"{error} The results are kept: the same command with another --out writes them "
                "free."
            ) from None
    summary = tally.summary(table.reuse, len(rows.inputs))
    if as_json:
        emit_json({**dict(summary), "out": str(out)})
    batch_summary.show(summary, out)
    raise typer.Exit(0 if summary.ok else 1)


def _start(session: Session, handle: BatchHandle, table: Prepared, retried: Path | None) -> None:
    request, unfinished = table.request, 0
    try:
        unfinished = handle.status().unfinished
    except NotFound:
        if retried and retried.exists():
            # Whoever corrects one row and retries does not expect to pay for all of them again.
            raise InvalidRequest(
                f"There is nothing to retry: the rows, recipe or options have changed since "
                f"{retried} was written, or that batch has expired. To run only the rows that "
                f"changed or failed, give --previous {retried} instead."
            ) from None
    if request.rows:
        session.tell_of_other_runs(own=unfinished)
        session.work(request.recipe, model=request.model)
    if len(request.rows) > 5_000:
        say(f"Submitting {count(len(request.rows), 'row')}...", "dim")
    what = f"{count(len(request.rows), 'row')} of {table.rows.table.path} (batch {handle.id})"
    if table.start(session.store) or request.sample:
        say(f"{'Sampling' if request.sample else 'Running'} {what}.")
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
