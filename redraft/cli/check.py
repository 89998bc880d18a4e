"""`redraft check`. It needs no Redis and no provider, and imports neither."""

import sys
from functools import partial
from typing import Annotated, Any

import typer

from redraft.checks import Evidence, check_placeholders, judge, validate_checks
from redraft.checks.inference import infer_checks
from redraft.cli import options, render
from redraft.cli.terminal import emit, emit_json, say
from redraft.errors import InvalidRequest
from redraft.schemas.checks import ValidatorCheck
from redraft.schemas.recipe import Recipe
from redraft.schemas.records import Brief
from redraft.writing.evidence import evidence_of
from redraft.writing.prompts.context import Context


def check(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="The text. By default, standard input.")
    ] = "-",
    recipe: options.RecipeOption = None,
    check: options.CheckOption = None,
    inputs: options.InputOption = None,
    input_files: options.InputFileOption = None,
    lines: options.LinesOption = None,
    max_words: options.MaxWordsOption = None,
    max_chars: options.MaxCharsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Apply checks to a text, with no model and no Redis."""
    chosen = options.local_recipe(recipe) if recipe else Recipe()
    chosen = chosen.with_final_checks(options.parse_checks(check, lines, max_words, max_chars))
    options.check_stdin(input_files, file)
    context = _context(chosen, options.read_inputs(inputs, input_files))
    checks = context.final_checks
    if not context.recipe.final_checks:
        found = f"The recipe {recipe} has no checks" if recipe else "There is nothing to check"
        raise InvalidRequest(
            f"{found}. Give a --recipe that has some, or --check '{{type: length, unit: words, "
            "max: 60}'."
        )
    validate_checks(checks)
    if file == "-" and sys.stdin and sys.stdin.isatty():
        say("Type the text, then Ctrl-D.", "dim")
    judged = judge(checks, options.read_file(file), _evidence(context), slow="always")
    if as_json:
        emit_json(judged.reviews_and_errors())
    else:
        for review in judged.reviews_and_errors():
            feedback = review.feedback or render.rule(checks[review.check or 0])
            render.review(emit, review.model_copy(update={"feedback": feedback}), "", judged.text)
    unrun = [f"the check {checks[index].type}" for index in judged.unrun]
    unrun += [f"the critic {critic.name}" for critic in chosen.critics if not chosen.compose]
    if unrun:
        say(f"Not run, since only a run can: {', '.join(unrun)}.", "warn")
    raise typer.Exit(0 if judged.passed else 1)


def _context(recipe: Recipe, values: dict[str, str]) -> Context:
    """As a run of the recipe would have it. The input `task` stands for the task."""
    for name, required in check_placeholders(recipe.final_checks).items():
        if required and not values.get(name, "").strip():
            raise InvalidRequest(f"A check needs the input {name}. Add --input '{name}=VALUE'.")
    task = values.pop("task", None)
    inferred = infer_checks(task, recipe.final_checks) if task and recipe.infer_checks else []
    recipe = recipe.with_final_checks([each.check for each in inferred])
    recipe = recipe.with_grounded(lambda check: check.decided(None, _is_small(recipe.writer.model)))
    return Context(recipe, Brief(task=task, inputs={**values}))


def _is_small(model: str | None) -> bool:
    from redraft.embedded.worker_model import default_model, target_of
    from redraft.settings import load_settings

    settings = load_settings()
    return target_of(settings, model or default_model(settings)).profile.small


def _evidence(context: Context) -> Evidence:
    """The verifier and the validators are loaded only for a check that needs them."""
    kinds, support, ask = set(map(type, context.final_checks)), None, None
    if context.recipe.grounded("verifier"):
        from redraft.settings import load_settings
        from redraft.verifier import Verifier

        verifier = Verifier(load_settings().verifier_model)
        verifier.load()
        support = verifier.support
    if ValidatorCheck in kinds:
        from redraft.settings import load_settings
        from redraft.tools.validators import validate

        about: dict[str, Any] = {"inputs": context.brief.inputs, "run_id": "", "iteration": 1}
        ask = partial(validate, load_settings(), about)
    return evidence_of(context, support=support, validate=ask)
