"""Reading stored runs: finding them, and each in full, with what a person needs to reply to it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any, get_args

from redraft.checks.rules import for_a_person
from redraft.dispatcher import people, ranking
from redraft.errors import InvalidRequest, NotFound
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Briefing, FullRun, Status, WhyWaiting
from redraft.schemas.state import Run
from redraft.service.admission.parsing import parse
from redraft.service.runs import spent_limit
from redraft.store import Store
from redraft.store.ledger import Ledger, read
from redraft.store.search import Query
from redraft.writing.evidence import context_of, context_records, inputs_seen


def check_status(status: Status | None) -> None:
    if status is not None and status not in get_args(Status):
        raise InvalidRequest(f"status: {status!r} is not one of {', '.join(get_args(Status))}.")


def query_of(
    status: Status | None = None,
    search: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    since: date | None = None,
    team: str | None = None,
) -> Query:
    """A `since` with no zone is in local time."""
    check_status(status)
    if not isinstance(since, date | None):
        raise InvalidRequest(f"since: got {since!r:.60}, but it must be a date or a datetime.")
    moment = since if isinstance(since, datetime) else datetime.combine(since or date.min, time())
    oldest = moment.timestamp() if moment.year >= 1970 else 0
    wanted = dict(metadata) if isinstance(metadata, Mapping) else metadata
    given = {"status": status, "search": search, "metadata": wanted, "since": oldest, "team": team}
    return parse(Query, {name: each for name, each in given.items() if each is not None}, "query")


def export(store: Store, query: Query) -> Iterator[FullRun]:
    for _, run_id in store.search.matches(query):
        with suppress(NotFound):  # it has just expired
            run = full_run(store, run_id)
            if query.status in (None, run.status):
                yield run


def full_run(store: Store, run_id: str) -> FullRun:
    while True:
        full = store.views.full(run_id)
        if full.status != "waiting" or full.waiting is None:
            return full
        run = store.runs.load(run_id).run
        recipe = store.runs.recipe(run.recipe_hash)
        # Otherwise someone has just replied, and it is read again.
        if run.status == "waiting" and run.wait and run.wait.id == full.waiting.wait_id:
            return full.model_copy(update={"briefing": recipe and _briefing(store, run, recipe)})


def _briefing(store: Store, run: Run, recipe: Recipe) -> Briefing:
    context = context_of(recipe, run, store.runs.records(run.id, context_records(run)))
    criteria = [context.fill(each) for critic in recipe.critics for each in critic.criteria]
    why, words = _why(store, run)
    rules = run.rules
    always_waits = rules.revisions is not None or (rules.max_wrong and rules.approval == "unmet")
    return Briefing(
        instructions=context.fill(recipe.writer.instructions),
        prompt=context.fill(recipe.writer.prompt or ""),
        rules=list(dict.fromkeys([*map(for_a_person, context.final_checks), *criteria])),
        inputs_seen=inputs_seen(context),
        cause=run.closing,
        why=why,
        why_in_words=words,
        most_drafts=rules.most_drafts,
        why_no_rewrite=people.why_no_rewrite(run, store.connection.now(), spent_limit(store, run)),
        rewrite_waits="always" if always_waits else rules.approval,
    )


def _why(store: Store, run: Run) -> tuple[WhyWaiting | None, str | None]:
    """Why a text that passed is in front of a person, unless the recipe shows them every one."""
    rules, sample = run.rules, run.sample
    passed, is_open = run.closing in ranking.PASSED, sample and sample.fate == "open"
    if passed and not is_open and run.refused_texts:
        return "sent_back", "It passed, and is here because an earlier text was sent back."
    if not (passed and sample and is_open and (rules.max_wrong or rules.approval == "unmet")):
        return None, None
    trial = read(store.connection, Ledger.of(run, sample)).evidence.trial
    if rules.max_wrong and not trial.trusted:
        has = "lost trust, and is earning it again" if trial.began else "is still earning trust"
        return "earning", (
            f"It passed, but its recipe {has}: that takes at least {trial.needed(0) or 0:,} more "
            "verdicts. They count oldest first, so a skipped text holds up the rest."
        )
    if sample.spot_check:
        return "spot_check", (
            "It passed, and was drawn at random as a spot check. Your verdict stands for the texts "
            "that nobody reads."
        )
    return "held", (
        "It passed, and is only waiting behind older reviews that are unanswered. Answer those, "
        "and it is released."
    )
