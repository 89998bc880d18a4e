"""`redraft run` and `redraft submit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from redraft.checks import fill_checks
from redraft.cli import asking, options, render
from redraft.cli.following import follow
from redraft.cli.session import Session, notice, open_session
from redraft.cli.terminal import count, emit, emit_json, say
from redraft.files.attachments import from_path
from redraft.files.text import with_newlines
from redraft.schemas.base import MAX_ITERATIONS, MAX_STEPS
from redraft.schemas.fleet import Catalog
from redraft.schemas.request import Request
from redraft.service import runs
from redraft.service.admission.parsing import parse
from redraft.service.admission.permitted import models_of, tools_of
from redraft.service.admission.repeating import request_of
from redraft.service.admission.resolving import resolve
from redraft.service.admission.teams import id_for
from redraft.template import values_of

Task = Annotated[
    str | None, Argument(metavar="TASK", help="What to write. `-` reads it from standard input.")
]
Draft = Annotated[
    str | None,
    Option("--draft", metavar="FILE", help="Your own text, to judge as draft 1 or to edit."),
]
Attach = Annotated[
    list[Path] | None,
    Option("--attach", metavar="FILE", help="A PNG, JPEG, WebP or PDF for the models. Repeats."),
]
MaxIterations = Annotated[
    int | None,
    Option("--max-iterations", metavar="N", min=1, max=MAX_ITERATIONS, help="At most N drafts."),
]
MaxSteps = Annotated[
    int | None,
    Option("--max-steps", metavar="N", min=1, max=MAX_STEPS, help="At most N calls in all."),
]
MaxCost = Annotated[
    float | None, Option("--max-cost-usd", metavar="X", help="Make no call once X is spent.")
]
Bar = Annotated[
    int | None,
    Option("--bar", metavar="N", min=1, max=10, help="The score that every critic must give."),
]


def _command(wait: bool, help: str) -> Any:
    """The two take the same options."""

    def command(
        task: Task = None,
        recipe: options.RecipeOption = None,
        inputs: options.InputOption = None,
        input_files: options.InputFileOption = None,
        attach: Attach = None,
        draft: Draft = None,
        check: options.CheckOption = None,
        lines: options.LinesOption = None,
        max_words: options.MaxWordsOption = None,
        max_chars: options.MaxCharsOption = None,
        max_iterations: MaxIterations = None,
        max_steps: MaxSteps = None,
        max_cost_usd: MaxCost = None,
        bar: Bar = None,
        model: options.ModelOption = None,
        metadata: options.MetadataToAttach = None,
        team: options.TeamOption = None,
        source: options.SourceOption = None,
        as_json: options.JsonOption = False,
    ) -> None:
        limits = {
            "max_iterations": max_iterations,
            "max_steps": max_steps,
            "max_cost_usd": max_cost_usd,
        }
        options.check_stdin(input_files, task, draft)
        fields = {
            "task": options.read_file("-").strip() if task == "-" else task,
            "recipe": options.choose_recipe(recipe),
            "inputs": options.read_inputs(inputs, input_files),
            "attachments": [from_path(path) for path in attach or ()],
            "draft": None if draft is None else options.read_exactly(draft),
            "checks": options.parse_checks(check, lines, max_words, max_chars),
            "limits": {name: value for name, value in limits.items() if value is not None},
            "bar": bar,
            "model": model,
            "team": team,
            "metadata": options.parse_inputs(metadata, "--metadata"),
            "on_question": "stop" if wait and not asking.has_terminal() else "wait",
        }
        request = parse(Request, fields)
        with open_session(source) as session:
            if request.draft and not _changes_its_draft(session, request):
                request = request.model_copy(update={"draft": with_newlines(request.draft)})
            (_run if wait else _submit)(session, request, as_json)

    command.__doc__ = help
    return command


def _changes_its_draft(session: Session, request: Request) -> bool:
    recipe = request.recipe
    if isinstance(recipe, str):
        recipe = options.named_recipe(recipe, session.catalog(request.model).recipes)
    return recipe.writer.mode == "edit"


run = _command(True, "Write, review and rewrite, showing each draft. Ctrl-C cancels the run.")
submit = _command(False, "Queue a run for the workers, and print its id.")


def rerun(
    run_id: options.RunId,
    no_wait: Annotated[bool, Option("--no-wait", help="Only queue it, and print its id.")] = False,
    source: options.SourceOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Start a new run of the same request, and follow it as `run` does."""
    with open_session(source) as session:
        (_submit if no_wait else _run)(session, request_of(session.store, run_id), as_json)


def _run(session: Session, request: Request, as_json: bool) -> None:
    _admit(session, request)  # before a worker is started, or a model downloaded, for nothing
    session.tell_of_other_runs()
    session.work(request.recipe, model=request.model)
    handle = session.client.run(id_for(request.team, None, runs.new_id()))

    def start() -> None:
        session.client.submit_request(request.model_copy(update={"run_id": handle.id}))
        if not as_json:
            _introduce(handle.id, request, session.client.catalog())

    result = follow(session, handle, as_json=as_json, start=start)
    raise Exit(0 if result.status == "success" else 1)


def _introduce(run_id: str, request: Request, catalog: Catalog) -> None:
    resolved = resolve(request, catalog)
    recipe = resolved.recipe
    models = dict.fromkeys(name or catalog.default_model for name in models_of(recipe))
    drafts = count(resolved.rules.max_iterations, "draft")
    say(f"Run {run_id}: recipe {recipe.name}, on {' and '.join(models)}, at most {drafts}", "dim")
    checks = [check for each in recipe.check_lists.values() for check in each]
    for check in fill_checks(checks, values_of(request.task, request.inputs)):
        say(f"- {check.type}: {render.rule(check)}", "dim", indent="  ")
    for rule in resolved.for_task(request.task)[1]:
        say(f"- length, inferred: {rule}", "dim", indent="  ")


def _submit(session: Session, request: Request, as_json: bool) -> None:
    created, _ = runs.submit(session.store, request, _admit(session, request))
    if as_json:
        emit_json(session.store.views.result_of(created))
    else:
        emit(created.id)
    session.warn_of_no_worker()


def _admit(session: Session, request: Request) -> Catalog:
    catalog = session.catalog(request.model)
    if isinstance(request.recipe, str):
        options.named_recipe(request.recipe, catalog.recipes)
    resolved = resolve(request, catalog)
    resolved.check_inputs(request.task, request.inputs, request.attachments, request.draft)
    if session.source_given and "search" not in tools_of(resolved.recipe):
        notice(
            f"--source has no effect: the recipe {resolved.recipe.name} does not search. The "
            "recipes research and agent do."
        )
    return catalog
