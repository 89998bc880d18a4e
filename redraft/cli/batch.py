"""`redraft batch`: a table in, a table out."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from redraft.cli import batch_sample, batch_summary
from redraft.cli.batch_progress import follow
from redraft.cli.options import (
    CheckOption,
    JsonOption,
    MetadataToAttach,
    ModelOption,
    RecipeOption,
    SourceOption,
    TeamOption,
    choose_recipe,
    flag,
    option,
    parse_checks,
    parse_inputs,
)
from redraft.cli.session import Session, notice, open_session
from redraft.cli.terminal import count, emit_json, say
from redraft.client.options import previous_of, table_file
from redraft.client.sync import BatchHandle
from redraft.errors import InvalidRequest, NotFound, Unavailable
from redraft.files.tables import check_destination
from redraft.schemas.request import IfRecipeChanged, Resumption, TableRequest
from redraft.service.admission.parsing import parse
from redraft.service.tables import output
from redraft.service.tables.rows import collect_seldom
from redraft.service.tables.starting import Work
from redraft.service.tables.submitting import prepare, resumed


def batch(
    file: Annotated[Path, Argument(help="CSV, TSV, JSON Lines or xlsx: a run for each row.")],
    out: Annotated[
        Path,
        Option(metavar="FILE", help="Where the results go: .csv, .tsv, .jsonl or .xlsx."),
    ],
    recipe: RecipeOption = None,
    retry_failed: bool = flag("--retry-failed", "Run again the rows that did not succeed."),
    max_cost_usd: float | None = option("X", "Stop once the whole batch has cost this."),
    encoding: str | None = option("E", "The file's encoding, such as cp1250."),
    batch_id: str | None = option("ID", "The batch's id; a new one starts afresh."),
    name: str | None = option("TEXT", "What the page calls the batch."),
    key: str | None = option("COLUMN", "The column that tells rows apart."),
    previous: str | None = option("FILE|BATCH_ID", "Keep the rows of it that still stand."),
    if_recipe_changed: Annotated[
        IfRecipeChanged, Option(help="For a row of --previous that another recipe made.")
    ] = "redo",
    metadata: MetadataToAttach = None,
    team: TeamOption = None,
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
    _check_limit(max_cost_usd)
    check_destination(out, file)
    collect_seldom()
    fields = {
        "recipe": choose_recipe(recipe),
        "checks": parse_checks(check),
        "table": table_file(file),
        "previous": previous_of(previous),
        "name": name,
        "key": key,
        "if_recipe_changed": if_recipe_changed,
        "metadata": parse_inputs(metadata, "--metadata"),
        "model": model,
        "team": team,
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
        work, rows = prepare(session.store, asked, catalog, folder=file.parent, source=source)
        handle, about = session.client.batch(work.batch_id), work.sheet.about
        for each in rows.table.notices:
            notice(each)
        if about.reuse:
            by = f"by {about.key!r}" if about.key else "by their inputs"
            say(f"Against {previous}, {by}: {batch_summary.reuse_in_words(about.reuse)}.")
        if retry_failed and not previous and out.exists():
            _need_batch(handle, out)
        what = f"{count(len(rows.to_run), 'row')} of {file} (batch {handle.id})"
        with _pausing(handle):
            _find_worker(session, work)
            if len(rows.to_run) > 5_000:
                say(f"Submitting {count(len(rows.to_run), 'row')}...", "dim")
            if work.start(session.store) or sample:
                say(f"{'Sampling' if sample else 'Running'} {what}.")
            else:
                say(f"Resuming {what}. Finished rows are kept, and not paid for again.")
            follow(handle, session.check)
        if sample and any(each.action != "keep" for each in work.decisions):
            batch_sample.show(handle.projection(), rows, as_json)
        else:
            _finish(session, work, out, raw_cells, as_json)


def resume(
    batch_id: Annotated[str, Argument(metavar="BATCH_ID", help="The batch's id.")],
    retry_failed: bool = flag("--retry-failed", "Run again the rows that did not succeed."),
    max_cost_usd: float | None = option("X", "A new limit for the whole batch."),
    out: Annotated[Path | None, Option(metavar="FILE", help="Write its results here.")] = None,
    source: SourceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Go on with a batch that was paused or stopped, however it was submitted."""
    _check_limit(max_cost_usd)
    if out:
        check_destination(out)
    asked = Resumption(retry_failed=retry_failed, max_cost_usd=max_cost_usd)
    with open_session(source=source) as session:
        handle = session.client.batch(batch_id)
        work = resumed(session.store, batch_id, asked, session.catalog())
        with _pausing(handle):
            _find_worker(session, work)
            work.resume(session.store)
            follow(handle, session.check)
        _finish(session, work, out, (work.sheet.about.options or {}).get("raw_cells"), as_json)


def _check_limit(usd: float | None) -> None:
    if usd is not None and not 0 < usd < float("inf"):
        raise InvalidRequest(f"--max-cost-usd is {usd:g}; give an amount above 0.")


def _need_batch(handle: BatchHandle, out: Path) -> None:
    """Whoever corrects one row and retries does not expect to pay for all of them again."""
    try:
        handle.status()
    except NotFound:
        raise InvalidRequest(
            f"There is nothing to retry: the rows, recipe or options have changed since {out} was "
            "written, or that batch has expired. To run only the rows that changed or failed, give "
            f"--previous {out} instead."
        ) from None


def _find_worker(session: Session, work: Work) -> None:
    """None is started for rows that are all kept and at rest."""
    kept = (each.earlier if each.action == "keep" else None for each in work.decisions)
    if not all(view and view.result.status != "running" for view in kept):
        earlier = session.store.batches.find(work.batch_id)
        session.tell_of_other_runs(own=earlier.unfinished if earlier else 0)
        session.work(work.request.recipe, model=work.request.model)


def _finish(session: Session, work: Work, out: Path | None, raw: object, as_json: bool) -> None:
    try:
        if out:
            summary = output.write(session.store, work.batch_id, out, bool(raw), work.sheet)
        else:
            summary = output.summarise(session.store, work.batch_id)
    except InvalidRequest as error:
        raise InvalidRequest(
            f"{error} The results are kept: the same command with another --out writes them free."
        ) from None
    if as_json:
        emit_json({**dict(summary), "out": out and str(out)})
    batch_summary.show(summary, out)
    raise Exit(0 if summary.ok else 1)


@contextmanager
def _pausing(handle: BatchHandle) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        with suppress(NotFound, Unavailable):
            handle.pause()
        say("Paused: no more rows will start. Run the same command to resume.", "warn")
        raise
