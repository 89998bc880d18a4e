"""The full run with, while it waits, what only its recipe and its batch can tell a person."""

from redraft.checks.rules import for_a_person
from redraft.dispatcher import people
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Briefing, FullRun
from redraft.schemas.state import Run
from redraft.service.runs import batch_is_spent
from redraft.store import Store
from redraft.writing.evidence import context_of, context_records, inputs_seen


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
    checks = context.compose_checks if recipe.compose else context.checks
    criteria = [context.fill(each) for critic in recipe.critics for each in critic.criteria]
    return Briefing(
        instructions=context.fill(recipe.writer.instructions),
        prompt=context.fill(recipe.writer.prompt or ""),
        rules=list(dict.fromkeys([*map(for_a_person, checks), *criteria])),
        inputs_seen=inputs_seen(context),
        cause=run.closing,
        most_drafts=run.rules.most_drafts,
        why_no_rewrite=people.why_no_rewrite(
            run, store.connection.now(), batch_is_spent(store, run)
        ),
        rewrite_waits=run.rules.approval if run.rules.revisions is None else "always",
    )
