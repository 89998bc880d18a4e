"""`redraft batch`: a table in, a table out."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from typer import Argument, Context, Exit, Option

from redraft.cli import batch_report, options
from redraft.cli.options import flag, option
from redraft.cli.session import Session, notice, open_session
from redraft.cli.terminal import count, emit_json, say
from redraft.client.options import previous_of, table_file
from redraft.errors import InvalidRequest, NotFound, Unavailable
from redraft.files.tables.writing import check_destination
from redraft.schemas.request import IfRecipeChanged, Resumption, TableRequest
from redraft.service.admission.parsing import parse
from redraft.service.tables import output, rows, starting
from redraft.service.tables.submitting import prepare, resumed

_ALWAYS_SHOWN = ("reused", "changed", "new")
_RETRY = flag("--retry-failed", "Run again the rows that did not succeed.")


def batch(
    context: Context,
    file: Path = Argument(help="CSV, TSV, JSON Lines or xlsx: a run for each row."),
    out: Path = option("FILE", "Where the results go: .csv, .tsv, .jsonl or .xlsx.", ...),
    recipe: str | None = options.RECIPE,
    retry_failed: bool = _RETRY,
    max_cost_usd: float | None = option("X", "Stop once the whole batch has cost this."),
    encoding: str | None = option("E", "The file's encoding, such as cp1250."),
    batch_id: str | None = option("ID", "The batch's id; a new one starts afresh."),
    name: str | None = option("TEXT", "What the page calls the batch."),
    key: str | None = option("COLUMN", "The column that tells rows apart."),
    previous: str | None = option("FILE|BATCH_ID", "Keep the rows of it that still stand."),
    if_recipe_changed: IfRecipeChanged = Option(
        "redo", help="For a row of --previous that another recipe made."
    ),
    metadata: list[str] | None = options.METADATA,
    team: str | None = options.TEAM,
    sample: int | None = option("N", "Run N random rows, and project the whole file.", min=1),
    draft_column: str | None = option("C", "Review and repair the texts in this column."),
    checks_column: str | None = option("C", "Each row's own checks, as YAML or JSON."),
    attach_column: str | None = option("C", "Each row's images or PDFs, under the table's folder."),
    skip_incomplete: bool = flag("--skip-incomplete", "Keep rows that lack a value, but run none."),
    raw_cells: bool = flag("--raw-cells", "Keep outer spaces, and do not guard against formulas."),
    max_iterations: int | None = option("N", "At most N drafts for each row.", min=1),
    check: list[str] | None = options.CHECK,
    model: str | None = options.MODEL,
    source: Path | None = options.SOURCE,
    as_json: bool = options.JSON,
) -> None:
    """Run a recipe on every row of a table. The same command again resumes it."""
    _check_limit(max_cost_usd)
    check_destination(out, file)
    rows.collect_seldom()
    # Most options are the request's fields, by the same names.
    fields = {name: v for name, v in context.params.items() if name in TableRequest.model_fields}
    fields |= {
        "recipe": options.choose_recipe(recipe),
        "checks": options.parse_checks(check),
        "table": table_file(file),
        "previous": previous_of(previous),
        "metadata": options.parse_inputs(metadata, "--metadata"),
        "limits": {"max_iterations": max_iterations} if max_iterations else None,
    }
    asked = parse(TableRequest, fields)
    with open_session(source=source) as session:
        session.recipe(asked.recipe)  # an unknown name may have been meant as a file's
        # Before a worker starts, which may mean downloading a model.
        catalog = session.catalog(model)
        work, table = prepare(session.store, asked, catalog, folder=file.parent, source=source)
        handle, sheet = session.client.batch(work.batch_id), work.sheet
        for each in table.notices:
            notice(each)
        if sheet.reuse:
            by = f"by {sheet.key!r}" if sheet.key else "by their inputs"
            kinds = (f"{n:,} {kind}" for kind, n in sheet.reuse if n or kind in _ALWAYS_SHOWN)
            say(f"Against {previous}, {by}: {', '.join(kinds)}.")
        # Whoever corrects one row and retries does not expect to pay for all of them again.
        retries = retry_failed and not previous and out.exists()
        if retries and not session.store.batches.find(handle.id):
            raise InvalidRequest(
                f"There is nothing to retry: the rows, recipe or options have changed since {out} "
                "was written, or that batch has expired. To run only the rows that changed or "
                f"failed, give --previous {out} instead."
            )
        what = f"{count(len(work.rows), 'row')} of {file} (batch {handle.id})"

        def start() -> None:
            if len(work.rows) > 5_000:
                say(f"Submitting {count(len(work.rows), 'row')}...", "dim")
            if work.start(session.store) or sample:
                say(f"{'Sampling' if sample else 'Running'} {what}.")
            else:
                say(f"Resuming {what}. Finished rows are kept, and not paid for again.")

        _to_rest(session, work, start)
        if not sample or all(row.decision.action == "keep" for row in work.rows):
            _finish(session, work, out, as_json)
        projection = handle.projection()
        if as_json:
            emit_json({**dict(projection), "rows": [work.rows[n].index for n in projection.rows]})
        else:
            batch_report.sample(projection, lambda row: table.place(work.rows[row].index))


def resume(
    batch_id: str = Argument(metavar="BATCH_ID", help="The batch's id."),
    retry_failed: bool = _RETRY,
    max_cost_usd: float | None = option("X", "A new limit for the whole batch."),
    out: Path | None = option("FILE", "Write its results here."),
    source: Path | None = options.SOURCE,
    as_json: bool = options.JSON,
) -> None:
    """Go on with a batch that was paused or stopped, however it was submitted."""
    _check_limit(max_cost_usd)
    if out:
        check_destination(out)
    asked = Resumption(retry_failed=retry_failed, max_cost_usd=max_cost_usd)
    with open_session(source) as session:
        work = resumed(session.store, session.client.batch(batch_id).id, asked, session.catalog())
        _to_rest(session, work, lambda: work.resume(session.store))
        _finish(session, work, out, as_json)


def _check_limit(usd: float | None) -> None:
    if usd is not None and not 0 < usd < float("inf"):
        raise InvalidRequest(f"--max-cost-usd is {usd:g}; give an amount above 0.")


def _to_rest(session: Session, work: starting.Work, start: Callable[[], object]) -> None:
    handle = session.client.batch(work.batch_id)
    kept = (row.decision.earlier if row.decision.action == "keep" else None for row in work.rows)
    try:
        # No worker is started for rows that are all kept and at rest.
        if not all(view and view.result.status != "running" for view in kept):
            earlier = session.store.batches.find(work.batch_id)
            own = earlier.unfinished if earlier else 0
            session.work(work.asked.recipe, model=work.asked.model, own=own)
        start()
        batch_report.follow(handle, session.check)
    except KeyboardInterrupt:
        with suppress(NotFound, Unavailable):
            handle.pause()
        say("Paused: no more rows will start. Run the same command to resume.", "warn")
        raise


def _finish(session: Session, work: starting.Work, out: Path | None, as_json: bool) -> NoReturn:
    raw = (work.sheet.options or {}).get("raw_cells")
    try:
        if out:
            summary = output.write(session.store, work.batch_id, out, bool(raw), work.rows)
        else:
            summary = output.summarise(session.store, work.batch_id)
    except InvalidRequest as error:
        raise InvalidRequest(
            f"{error} The results are kept: the same command with another --out writes them free."
        ) from None
    if as_json:
        emit_json({**dict(summary), "out": out and str(out)})
    batch_report.summarise(summary, out)
    raise Exit(0 if summary.ok else 1)
