"""From a table or a list of rows to its batch. Nothing is stored or spent until it is started."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from redraft.checks.fields import reads_json
from redraft.checks.rules import output_schema
from redraft.errors import Conflict, InvalidRequest, NotFound, at
from redraft.files.attachments import inspect
from redraft.files.tables.table import Table
from redraft.schemas.batch import Reuse, TableReport
from redraft.schemas.fleet import Catalog
from redraft.schemas.request import BatchRequest, BatchSettings, Resumption, TableRequest
from redraft.service.admission.parsing import check_size, short_hash
from redraft.service.admission.repeating import hash_as_stored, options_json
from redraft.service.admission.resolving import chosen_recipe
from redraft.service.tables import identity, sheets
from redraft.service.tables.deciding import NEW, Decision, decide
from redraft.service.tables.matching import Earlier, Found, match
from redraft.service.tables.previous import Previous, read_previous
from redraft.service.tables.record import key_text, plain, was
from redraft.service.tables.rows import Files, Plans, Row, Rows, read_rows
from redraft.service.tables.starting import Work
from redraft.store import Store
from redraft.template import as_text

_LONGEST_KEY = 200
"""Of a key as a Result shows it. Rows are matched by all of it."""
_OF_ONE_SUBMISSION = {"rows", "attachments", "table", "check_only", "previous"}
_OF_ONE_SUBMISSION |= {"batch_id", "max_cost_usd", "retry_failed", "sample", "name"}


def prepare(
    store: Store,
    asked: BatchRequest | TableRequest,
    catalog: Catalog,
    *,
    folder: Path | None = None,
    source: Path | None = None,
) -> tuple[Work, Table]:
    """Files that cells name are read from `folder`. `source` is the folder that the rows search."""
    named, files = chosen_recipe(asked, catalog), Files(asked, folder)
    rows = read_rows(asked, named.model_copy(update={"checks": [*named.checks, *asked.checks]}))
    _note_files(rows, files, asked.attach_column)
    asked = asked.model_copy(update={"attachments": files.all})
    plans, previous = Plans(asked, catalog, files), Previous()
    if asked.previous is not None:
        previous = read_previous(store, asked.previous, rows, asked.team)
    key, found = match(rows, previous.rows, asked.key)
    for row, earlier in zip(rows.to_run, found, strict=True):
        if earlier:
            _decide(row, earlier, plans.resolved.version, asked)
        row.mark = row.mark_by(row.reads)
        row.key = key and key_text(row.cells, key)[:_LONGEST_KEY]
    rows.check_each(lambda row: None if row.decision.action == "keep" else plans.validate(row))
    _tell_of_changes(rows, previous.rows, found)

    job = identity.Job(asked, named, rows.to_run, source, previous)
    begun = job.begun_before(store)
    batch_id, reused = begun or (job.batch_id(), {})
    for row in rows.to_run if begun else ():  # as was decided then
        row.decision = Decision("reused", "keep") if row.index in reused else NEW
    own = {row.index: row for row in rows.to_run if row.index not in reused}
    others = ((index, cells) for index, cells in enumerate(rows.table.rows) if index not in own)
    settled = {n: sheets.Entry(sheets.Line(cells), reused.get(n)) for n, cells in others}
    recipe, kinds = plans.resolved.recipe, Counter(row.decision.kind for row in rows.to_run)
    properties = list((output_schema(recipe.final_checks) or {}).get("properties", {}))
    sheet = sheets.Sheet(
        columns=rows.table.columns,
        properties=properties if any(map(reads_json, recipe.final_checks)) else None,
        has_files=asked.attach_column is not None,
        settled=list(settled),
        options=json.loads(options_json(asked, set(type(asked).model_fields) - _OF_ONE_SUBMISSION)),
        files=list(map(inspect, files.all)),
        names=rows.table.names if rows.from_file else None,
        key=key,
        criteria=[f"{c.name}: {each}" for c in recipe.critics for each in c.criteria],
        reuse=Reuse.model_validate(kinds) if asked.previous else None,
    )
    to_run, continues = list(own.values()), batch_id == previous.batch_id
    inputs, before = [row.inputs for row in to_run], store.batches.submitted_as(batch_id)
    content_hash = hash_as_stored(asked, identity.UNCOUNTED, *before, rows=inputs)
    return Work(batch_id, content_hash, asked, plans, sheet, to_run, settled, continues), rows.table


def submit_table(
    store: Store, asked: TableRequest, catalog: Catalog, folder: Path | None = None
) -> TableReport:
    work, table = prepare(store, asked, catalog, folder=folder)
    if not work.rows:
        raise InvalidRequest(f"Every row of {asked.table.name} lacks a value; fill some in.")
    to_pay = sum(decision.may_cost for *_, decision in work.due(store))
    spent = [view.result.usage.cost_usd for row in work.rows if (view := row.decision.earlier)]
    return TableReport(
        batch_id=work.batch_id,
        created=not asked.check_only and work.start(store),
        columns=table.columns,
        key=work.sheet.key,
        rows=len(work.rows),
        skipped=len(work.settled),
        to_pay=to_pay,
        estimated_cost_usd=to_pay * fmean(filter(None, spent)) if any(spent) else None,
        notices=table.notices,
        **dict(work.sheet.reuse or {}),
    )


def resumed(store: Store, batch_id: str, asked: Resumption, catalog: Catalog) -> Work:
    """From its stored table. Without a new limit on cost, it keeps the one that it has."""
    batch, sheet, files = store.batches.get(batch_id), sheets.load(store, batch_id), []
    for file in sheet.files:
        with suppress(NotFound):  # only rows that have a run hold their files
            files.append(store.attachments.read(file))
    lacks_files = len(files) < len(sheet.files)
    if sheet.options is None or (batch.unsubmitted and (lacks_files or sheet.reuse)):
        raise Conflict(
            f"Batch {batch_id!r} does not hold all that its rows need. Submit it again as you did "
            "before: that resumes it, and pays for nothing twice."
        )
    given = {n: each for n, each in sheet.options.items() if n in BatchSettings.model_fields}
    limit = asked.max_cost_usd or batch.max_cost_usd
    settings = BatchSettings(
        **given, attachments=files, retry_failed=asked.retry_failed, max_cost_usd=limit
    )
    lines = sheets.lines_of(store, batch_id, range(batch.total))
    table = Table(Path(), rows=[line.cells for line in lines], names=sheet.names or {})
    inputs = table.rows if sheet.names is None else list(table.inputs(sheet.options["raw_cells"]))
    rows = [Row(**vars(line), index=n, inputs=inputs[n]) for n, line in enumerate(lines)]
    plans = Plans(settings, catalog, Files(settings))
    work = Work(batch_id, store.batches.submitted_as(batch_id)[0], settings, plans, sheet, rows, {})
    for index, *_ in work.due(store):
        with at(f"row {rows[index].number}"):
            plans.validate(rows[index])
    return work


def options_of(store: Store, batch_id: str) -> dict[str, object]:
    """With which tomorrow's table is submitted as this one was."""
    sheet = sheets.load(store, store.batches.get(batch_id).batch_id)
    if sheet.options is None or sheet.files:
        why = "has attached files" if sheet.files else "was stored without its options"
        raise Conflict(f"Batch {batch_id!r} {why}. Submit the next table as you did this one.")
    return sheet.options


def _note_files(rows: Rows, files: Files, column: str | None) -> None:
    def note(row: Row) -> None:
        if rows.from_file:
            check_size(row.inputs, "row")
        if hashes := " ".join(file.sha256 for file in files.of(row.inputs)):
            row.files = f"files-{short_hash(hashes)}"  # or a spreadsheet might see a number

    rows.check_each(note)
    if column and (without := sum(row.files is None for row in rows.to_run)):
        some = "1 row" if without == 1 else f"{without:,} rows"
        rows.table.notices.append(
            f"Column {column!r} is empty in {some}, which will run with no file. "
            "--skip-incomplete leaves such rows out."
        )


def _decide(row: Row, earlier: Earlier, version: str, asked: BatchSettings) -> None:
    made_by = earlier.view.result.recipe_version
    current = made_by == version and set(row.reads) <= set(earlier.reads)
    row.decision = decide(
        earlier.view,
        edit=earlier.edit,
        # Those that made the earlier text, which need not be the ones that today's recipe reads.
        same_inputs=row.mark_by(earlier.reads) == earlier.mark,
        if_outdated="keep" if current else asked.if_recipe_changed if made_by else "review",
        retry_rejected=asked.retry_failed,
    )
    if row.decision.action in ("keep", "wait"):  # it still depends on what made it
        row.reads = tuple(dict.fromkeys([*earlier.reads, *row.reads]))


def _tell_of_changes(rows: Rows, earlier: Sequence[Earlier], found: Found) -> None:
    if lost := sorted(each.number for each in set(earlier).difference(found) if each.edit):
        rows.table.notices.append(
            f"previous: row {', '.join(map(str, lost[:10]))}{' and more' if lost[10:] else ''} was "
            "edited, but is not in this table, so the edit is left out."
        )
    # A spreadsheet saves 39.50 as 39,5. The writer is given it as typed, so it is a change.
    respelt = 0
    for row, before in zip(rows.to_run, found, strict=True):
        if before and row.decision.kind == "changed":
            pairs = [(as_text(v), as_text(before.cells.get(c))) for c, v in row.cells.items()]
            differing = [(cell, old) for cell, old in pairs if plain(cell) != plain(old)]
            respelt += bool(differing) and all(was(*pair) for pair in differing)
    if respelt:
        rows.table.notices.append(
            f"{respelt:,} of the changed rows differ only in how a number or date is written, as "
            "after saving from a spreadsheet. They are written again."
        )
