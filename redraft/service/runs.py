"""Submitting a run, replying to it and cancelling it."""

from contextlib import suppress
from functools import partial

from redraft.checks import judge
from redraft.dispatcher import people, ranking, signals
from redraft.errors import Conflict, InvalidRequest, Unavailable
from redraft.files.attachments import text_of
from redraft.schemas import records as r
from redraft.schemas.findings import Findings
from redraft.schemas.fleet import Catalog
from redraft.schemas.request import Reply, Request
from redraft.schemas.state import Run
from redraft.service.admission.parsing import identity, parse
from redraft.service.admission.repeating import hash_as_stored, options_json
from redraft.service.admission.resolving import resolve
from redraft.service.admission.teams import id_for
from redraft.service.usage import over_budget
from redraft.store import Store
from redraft.store.ledger import Ledger
from redraft.writing.evidence import context_of, context_records, evidence_of


def submit(
    store: Store, request: Request, catalog: Catalog, *, root: str | None = None
) -> tuple[Run, bool]:
    """The run, and whether this call created it."""
    run_id = id_for(request.team, request.run_id)
    try:
        resolved = resolve(request, catalog)
        resolved.check_inputs(request)
        if refusal := over_budget(store, catalog, request.team):
            raise refusal
    except InvalidRequest:
        # A repeat gets its run even if the settings would no longer admit it.
        if (stored := store.runs.find(run_id)) and _repeats(store, request, stored.run):
            return stored.run, False
        raise
    new = resolved.new_run(run_id, identity(request, {"run_id"}), request, root=root)
    with store.attachments.keeping(request.attachments, text_of):
        ((run, created),) = store.runs.create([new._replace(options=options_json(request))])
    if not (created or _repeats(store, request, run)):
        raise Conflict(
            f"run_id: {run_id!r} belongs to a different request. Send the same request to get that "
            "run, or use another id."
        )
    return run, created


def _repeats(store: Store, request: Request, run: Run) -> bool:
    kept = next(iter(store.runs.options(run)), None)
    return run.request_hash == hash_as_stored(request, {"run_id"}, run.request_hash, kept)


def cancel(store: Store, run_id: str) -> Run:
    """A run that has ended stays as it ended."""
    return store.runs.apply(store.runs.load(run_id), signals.Cancel()).run


def reply(store: Store, run_id: str, body: object) -> Run:
    signal = signals.Replied(parse(Reply, body, "reply"))
    stored = store.runs.load(run_id)
    wait = people.current_wait(stored.run, signal.reply, store.connection.now())
    if wait.kind == "approval" and signal.reply.action == "approve" and signal.reply.text:
        signal = _with_checked_edit(store, stored.run, signal.reply)
    signal = signal._replace(spent=spent_limit(store, stored.run))
    run = store.runs.apply(stored, signal).run
    if run.sample:
        # At once, or a quick editor would go on to read texts that this verdict releases.
        with suppress(Unavailable):  # the reply stands, and a sweeper will count it
            store.trust.settle(Ledger.of(run, run.sample))
    return run


def spent_limit(store: Store, run: Run) -> str | None:
    batch = store.batches.get(run.row.batch_id) if run.row else None
    if batch and batch.max_cost_usd and (batch.cost_usd or 0) >= batch.max_cost_usd:
        return "its batch has reached its cost limit"
    catalog = store.fleet.catalog() if run.team else None
    over = catalog and over_budget(store, catalog, run.team)
    return "its team's monthly budget is spent" if over else None


def _with_checked_edit(store: Store, run: Run, reply: Reply) -> signals.Replied:
    recipe = store.runs.recipe(run.recipe_hash)
    if recipe is None:
        raise Conflict(f"This reply is stale: run {run.id} has just ended.")
    basis = ranking.basis(run)[0] or 0
    records = store.runs.records(run.id, [*context_records(run), r.DRAFT(basis)])
    context = context_of(recipe, run, records)
    findings = Findings.read(records.find(r.DRAFT, basis)) if context.researching else None
    texts = partial(store.attachments.texts, run.attachments)
    evidence = evidence_of(context, lambda: store.runs.tool_results(run), findings, documents=texts)
    catalog = store.fleet.catalog()
    slow = catalog.slow_checks if catalog else []
    edit = judge(context.final_checks, reply.text or "", evidence, author="person", slow_types=slow)
    # What is slow, or cannot run here, is left to a worker.
    reply = reply.model_copy(update={"text": edit.text})
    return signals.Replied(reply, edit.reviews, edit_pending=edit.pending is True)
