"""`redraft run` and `redraft submit`."""

from pathlib import Path
from typing import Any

from typer import Argument, Context, Exit

from redraft.checks.filling import fill_checks
from redraft.cli import following, options, render
from redraft.cli.options import flag, option
from redraft.cli.session import Session, notice, open_session
from redraft.cli.terminal import count, emit_either, say
from redraft.files.attachments import from_path
from redraft.files.text import with_newlines
from redraft.schemas.base import MAX_ITERATIONS, MAX_STEPS
from redraft.schemas.fleet import Catalog
from redraft.schemas.recipe import Limits
from redraft.schemas.request import Request
from redraft.service import runs
from redraft.service.admission import parsing, permitted, repeating, resolving, teams
from redraft.template import values_of


def _command(wait: bool, help: str) -> Any:
    """The two take the same options."""

    def command(
        context: Context,
        task: str | None = Argument(None, metavar="TASK", help="What to write; `-` is stdin."),
        recipe: str | None = options.RECIPE,
        inputs: list[str] | None = options.INPUT,
        input_files: list[str] | None = options.INPUT_FILE,
        attach: list[Path] | None = option("FILE", "A PNG, JPEG, WebP or PDF for models. Repeats."),
        draft: str | None = option("FILE", "Your own text, to judge as draft 1 or to edit."),
        check: list[str] | None = options.CHECK,
        lines: int | None = options.LINES,
        max_words: int | None = options.MAX_WORDS,
        max_chars: int | None = options.MAX_CHARS,
        max_iterations: int | None = option("N", "At most N drafts.", min=1, max=MAX_ITERATIONS),
        max_steps: int | None = option("N", "At most N calls in all.", min=1, max=MAX_STEPS),
        max_cost_usd: float | None = option("X", "Make no call once X is spent."),
        bar: int | None = option("N", "The score that every critic must give.", min=1, max=10),
        model: str | None = options.MODEL,
        metadata: list[str] | None = options.METADATA,
        team: str | None = options.TEAM,
        source: Path | None = options.SOURCE,
        as_json: bool = options.JSON,
    ) -> None:
        given = {name: value for name, value in context.params.items() if value is not None}
        options.check_stdin(input_files, task, draft)
        fields = {
            "task": options.read_file("-").strip() if task == "-" else task,
            "recipe": options.choose_recipe(recipe),
            "inputs": options.read_inputs(inputs, input_files),
            "attachments": [from_path(path) for path in attach or ()],
            "draft": None if draft is None else options.read_exactly(draft),
            "checks": options.parse_checks(check, lines, max_words, max_chars),
            "limits": {name: given[name] for name in Limits.model_fields if name in given},
            "bar": bar,
            "model": model,
            "team": team,
            "metadata": options.parse_inputs(metadata, "--metadata"),
            "on_question": "stop" if wait and not following.has_terminal() else "wait",
        }
        request = parsing.parse(Request, fields)
        with open_session(source) as session:
            if request.draft and session.recipe(request.recipe, model).writer.mode != "edit":
                request = request.model_copy(update={"draft": with_newlines(request.draft)})
            (_run if wait else _submit)(session, request, as_json)

    command.__doc__ = help
    return command


run = _command(True, "Write, review and rewrite, showing each draft. Ctrl-C cancels the run.")
submit = _command(False, "Queue a run for the workers, and print its id.")


def rerun(
    run_id: str = options.RUN_ID,
    no_wait: bool = flag("--no-wait", "Only queue it, and print its id."),
    source: Path | None = options.SOURCE,
    as_json: bool = options.JSON,
) -> None:
    """Start a new run of the same request, and follow it as `run` does."""
    with open_session(source) as session:
        request = repeating.request_of(session.store, run_id)
        (_submit if no_wait else _run)(session, request, as_json)


def _run(session: Session, request: Request, as_json: bool) -> None:
    _admit(session, request)  # before a worker is started, or a model downloaded, for nothing
    session.work(request.recipe, model=request.model)
    handle = session.client.run(teams.id_for(request.team, None))

    def start() -> None:
        session.client.submit_request(request.model_copy(update={"run_id": handle.id}))
        if not as_json:
            _introduce(handle.id, request, session.client.catalog())

    result = following.follow(session, handle, as_json, start=start)
    raise Exit(0 if result.status == "success" else 1)


def _introduce(run_id: str, request: Request, catalog: Catalog) -> None:
    resolved = resolving.resolve(request, catalog)
    recipe = resolved.recipe
    models = dict.fromkeys(name or catalog.default_model for name in permitted.models_of(recipe))
    drafts = count(resolved.rules.max_iterations, "draft")
    say(f"Run {run_id}: recipe {recipe.name}, on {' and '.join(models)}, at most {drafts}", "dim")
    checks = [check for each in recipe.check_lists.values() for check in each]
    for check in fill_checks(checks, values_of(request.task, request.inputs)):
        say(f"- {check.type}: {render.rule(check)}", "dim", indent="  ")
    for rule in resolved.for_task(request.task)[1]:
        say(f"- length, inferred: {rule}", "dim", indent="  ")


def _submit(session: Session, request: Request, as_json: bool) -> None:
    created, _ = runs.submit(session.store, request, _admit(session, request))
    emit_either(as_json, session.store.views.result_of(created), created.id)
    session.warn_of_no_worker()


def _admit(session: Session, request: Request) -> Catalog:
    catalog = session.catalog(request.model)
    options.named_recipe(request.recipe, lambda: catalog.recipes)
    resolved = resolving.resolve(request, catalog)
    resolved.check_inputs(request)
    if session.source_given and "search" not in permitted.tools_of(resolved.recipe):
        notice(
            f"--source has no effect: the recipe {resolved.recipe.name} does not search. The "
            "recipes research and agent do."
        )
    return catalog
