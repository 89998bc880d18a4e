"""From a table or a list of rows to its batch. Nothing is stored or spent until it is started."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from redraft.checks import output_schema
from redraft.checks.fences import reads_json
from redraft.errors import Conflict, InvalidRequest, InvalidRow, NotFound
from redraft.files.attachments import inspect
from redraft.files.tables import Table
from redraft.schemas.batch import Reuse, TableReport
from redraft.schemas.fleet import Catalog
from redraft.schemas.request import (
    RESUMING_OPTIONS,
    BatchRequest,
    Resumption,
    TableRequest,
)
from redraft.service.admission.parsing import as_given, check_size, each_row, identity
from redraft.service.admission.repeating import options_json
from redraft.service.admission.resolving import chosen_recipe
from redraft.service.admission.rows import RowPlans
from redraft.service.admission.teams import check_request, id_for, team_named
from redraft.service.runs import new_id
from redraft.service.tables import sheets
from redraft.service.tables.deciding import NEW, Decision, decide
from redraft.service.tables.files import fingerprint, read_files
from redraft.service.tables.identity import identify, lineage
from redraft.service.tables.matching import Earlier, key_text, match
from redraft.service.tables.migrated import Reused, begun_before
from redraft.service.tables.previous import Previous, read_previous
from redraft.service.tables.record import plain, was
from redraft.service.tables.rows import Rows, read_rows, spacing
from redraft.service.tables.starting import Work
from redraft.store import Store
from redraft.store.batches import chunks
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
) -> tuple[Work, Rows]:
    """Files that cells name are read from `folder`. `source` is the folder that the rows search."""
    named = chosen_recipe(asked, catalog)
    recipe = named.model_copy(update={"checks": [*named.checks, *asked.checks]})
    check_request(asked, named, team_named(asked.team, catalog))
    from_file = isinstance(asked, TableRequest)
    rows = read_rows(asked, recipe)
    given = {n: v for n, v in as_given(asked).items() if n in BatchRequest.model_fields}
    given |= {"rows": [{}], "previous": None}
    try:
        if folder and asked.attach_column and not asked.attachments:
            given["attachments"] = read_files(rows, asked.attach_column, folder)
        settings = BatchRequest(**given)
        plans = RowPlans(settings, catalog)

        def note_files(index: int) -> None:
            if from_file:
                check_size(rows.inputs[index], "row")
            rows.files[index] = fingerprint(plans.files_of(rows.inputs[index]))

        each_row(rows.to_run, note_files)
        previous = read_previous(store, asked, rows)
        key, found = match(rows, previous.rows, asked.key)
        earlier = dict(zip(rows.to_run, found, strict=True))
        decisions = {n: _decide(rows, n, e, plans, settings) for n, e in earlier.items()}
        each_row(
            rows.to_run,
            lambda n: None if decisions[n].action == "keep" else plans.validate(rows.inputs[n]),
        )
    except InvalidRow as error:
        raise (rows.refusal(error) if from_file else error) from None
    _tell_of_lost_edits(rows, previous, found)
    _tell_of_respelling(rows, {n: e for n, e in earlier.items() if decisions[n].kind == "changed"})

    batch_id, reused = id_for(asked.team, asked.batch_id, new_id()), Reused()
    if asked.batch_id is None and (from_file or asked.key or asked.name or asked.previous):
        content = identify([rows.inputs[n] for n in rows.to_run], recipe, settings, source)
        batch_id = lineage(id_for(asked.team, None, content), previous, settings)
        same = {n: e for n, e in earlier.items() if e and decisions[n].kind != "changed"}
        begun = begun_before(store, settings, named, rows, source, same if asked.previous else None)
        batch_id, reused = begun or (batch_id, reused)
    if reused:
        earlier = {n: None for n in rows.to_run if n not in reused}
        decisions = {n: Decision("reused", "keep") if n in reused else NEW for n in rows.to_run}
        rows.to_run = list(earlier)
    sheet = _sheet(rows, asked, plans, key, earlier, decisions)
    sheet.settled |= {n: (sheet.settled[n][0], result) for n, result in reused.items()}
    request = settings.model_copy(update={"rows": [rows.inputs[n] for n in rows.to_run]})
    content_hash, continues = identity(request, RESUMING_OPTIONS), batch_id == previous.batch_id
    decided = [decisions[n] for n in rows.to_run]
    return Work(batch_id, content_hash, request, plans, sheet, decided, continues), rows


def submit_table(
    store: Store, asked: TableRequest, catalog: Catalog, folder: Path | None = None
) -> TableReport:
    work, rows = prepare(store, asked, catalog, folder=folder)
    if not rows.to_run:
        raise InvalidRequest(f"Every row of {asked.table.name} lacks a value; fill some in.")
    due = (each for part in chunks(len(rows.to_run)) for *_, each in work.due(store, part))
    to_pay = sum(decision.may_cost for decision in due)
    spent = [d.earlier.result.usage.cost_usd for d in work.decisions if d.earlier]
    return TableReport(
        batch_id=work.batch_id,
        created=not asked.check_only and work.start(store),
        columns=rows.table.columns,
        key=work.sheet.about.key,
        rows=len(rows.to_run),
        skipped=len(rows.inputs) - len(rows.to_run),
        to_pay=to_pay,
        estimated_cost_usd=to_pay * fmean(filter(None, spent)) if any(spent) else None,
        notices=rows.table.notices,
        **dict(work.sheet.about.reuse or {}),
    )


def resumed(store: Store, batch_id: str, asked: Resumption, catalog: Catalog) -> Work:
    """From its stored table. Without a new limit on cost, it keeps the one that it has."""
    batch, sheet = store.batches.get(batch_id), sheets.load(store, batch_id)
    about, files = sheet.about, []
    for file in about.files:
        with suppress(NotFound):  # only rows that have a run hold their files
            files.append(store.attachments.read(file))
    lacks_files = batch.unsubmitted and len(files) < len(about.files)
    if about.options is None or lacks_files or (batch.unsubmitted and about.reuse):
        raise Conflict(
            f"Batch {batch_id!r} does not hold all that its rows need. Submit it again as you did "
            "before: that resumes it, and pays for nothing twice."
        )
    given = {n: v for n, v in about.options.items() if n in BatchRequest.model_fields}
    limit = asked.max_cost_usd or batch.max_cost_usd
    settings = BatchRequest(
        **given, rows=[{}], attachments=files, retry_failed=asked.retry_failed, max_cost_usd=limit
    )
    inputs = [line.cells for line in sheet.lines]
    if about.names is not None:
        table = Table(Path(), rows=inputs, names=about.names)
        inputs = list(table.inputs(about.options.get("raw_cells", False)))
    request, plans = settings.model_copy(update={"rows": inputs}), RowPlans(settings, catalog)
    content_hash = store.batches.content_hash(batch_id)
    work = Work(batch_id, content_hash, request, plans, sheet, [NEW] * batch.total)
    for part in chunks(batch.total):
        for index, *_ in work.due(store, part):
            try:
                plans.validate(inputs[index])
            except InvalidRequest as error:
                raise InvalidRequest(f"row {sheet.lines[index].number}: {error}") from None
    return work


def options_of(store: Store, batch_id: str) -> dict[str, object]:
    """With which tomorrow's table is submitted as this one was."""
    about = sheets.load(store, batch_id, []).about
    if about.options is None or about.files:
        why = "has attached files" if about.files else "was stored without its options"
        raise Conflict(f"Batch {batch_id!r} {why}. Submit the next table as you did this one.")
    return about.options


def _decide(
    rows: Rows, index: int, earlier: Earlier | None, plans: RowPlans, settings: BatchRequest
) -> Decision:
    if earlier is None:
        return NEW
    version = earlier.view.result.recipe_version
    current = version == plans.resolved.version and set(rows.reads) <= set(earlier.reads)
    return decide(
        earlier.view,
        edit=earlier.edit,
        # Those that made the earlier text, which need not be the ones that today's recipe reads.
        same_inputs=rows.mark(index, tuple(earlier.reads)) == earlier.mark,
        if_outdated="keep" if current else settings.if_recipe_changed if version else "review",
        retry_rejected=settings.retry_failed,
    )


def _tell_of_lost_edits(rows: Rows, previous: Previous, found: list[Earlier | None]) -> None:
    matched = set(map(id, found))
    if lost := [each.number for each in previous.rows if each.edit and id(each) not in matched]:
        rows.table.remarks.append(
            f"previous: row {', '.join(map(str, lost[:10]))}{' and more' if lost[10:] else ''} was "
            "edited, but is not in this table, so the edit is left out."
        )


def _tell_of_respelling(rows: Rows, changed: Mapping[int, Earlier | None]) -> None:
    """A spreadsheet saves 39.50 as 39,5. The writer is given it as typed, so it is a change."""
    alike = 0
    for index, earlier in changed.items():
        before = earlier.cells if earlier else {}
        pairs = [(as_text(v), before.get(c)) for c, v in rows.table.rows[index].items()]
        differing = [(cell, old) for cell, old in pairs if plain(cell) != plain(as_text(old))]
        alike += bool(differing) and all(was(*pair) for pair in differing)
    if alike:
        rows.table.remarks.append(
            f"{alike:,} of the changed rows differ only in how a number or date is written, as "
            "after saving from a spreadsheet. They are written again."
        )


def _sheet(
    rows: Rows,
    asked: BatchRequest | TableRequest,
    plans: RowPlans,
    key: str | None,
    found: dict[int, Earlier | None],
    decisions: dict[int, Decision],
) -> sheets.Sheet:
    recipe, table, lines = plans.resolved.recipe, rows.table, []
    edges = spacing(asked, recipe)
    for index, earlier in found.items():
        reads = rows.reads
        if earlier and decisions[index].action in (
            "keep",
            "wait",
        ):  # it still depends on what made it
            reads = tuple(dict.fromkeys([*earlier.reads, *reads]))
        cells, shown = table.rows[index], key_text(table.rows[index], key)
        line = sheets.Line(
            cells,
            *edges(rows.inputs[index]),
            files=rows.files[index],
            number=table.numbers[index],
            key=shown and shown[:_LONGEST_KEY],
            reads=reads,
            mark=rows.mark(index, reads),
        )
        lines.append(line)
    skipped = {n: (sheets.Line(row), None) for n, row in enumerate(table.rows) if n not in found}
    options = options_json(asked, set(type(asked).model_fields) - _OF_ONE_SUBMISSION)
    kinds = Counter(each.kind for each in decisions.values())
    about = sheets.About(
        options=json.loads(options),
        files=list(map(inspect, plans.resolved.options.attachments)),
        names=table.names if isinstance(asked, TableRequest) else None,
        key=key,
        criteria=[f"{c.name}: {each}" for c in recipe.critics for each in c.criteria],
        reuse=Reuse.model_validate(kinds) if asked.previous else None,
    )
    properties = None
    if any(map(reads_json, recipe.final_checks)):
        properties = list((output_schema(recipe.final_checks) or {}).get("properties", {}))
    has_files = asked.attach_column is not None
    return sheets.Sheet(table.columns, lines, properties, has_files, dict(skipped), about)
