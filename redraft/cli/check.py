"""`redraft check`. It needs no Redis and no provider, and imports neither."""

import sys
from functools import partial
from typing import Any

from typer import Argument, Exit

from redraft.checks import Evidence, filling, judge, validation
from redraft.checks.inference import infer_checks
from redraft.cli import options, render
from redraft.cli.terminal import emit_json, say, tell
from redraft.errors import InvalidRequest
from redraft.files.recipes.loader import available_recipes
from redraft.schemas.checks import ValidatorCheck
from redraft.schemas.recipe import Recipe
from redraft.schemas.records import Brief
from redraft.settings import load_settings
from redraft.writing.evidence import evidence_of
from redraft.writing.prompts.context import Context


def check(
    file: str = Argument("-", metavar="FILE", help="The text. By default, standard input."),
    recipe: str | None = options.RECIPE,
    check: list[str] | None = options.CHECK,
    inputs: list[str] | None = options.INPUT,
    input_files: list[str] | None = options.INPUT_FILE,
    lines: int | None = options.LINES,
    max_words: int | None = options.MAX_WORDS,
    max_chars: int | None = options.MAX_CHARS,
    as_json: bool = options.JSON,
) -> None:
    """Apply checks to a text, with no model and no Redis."""
    choice = options.choose_recipe(recipe) if recipe else Recipe()
    chosen = options.named_recipe(choice, lambda: available_recipes(load_settings().recipes_dir))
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
    validation.validate_checks(checks)
    if file == "-" and sys.stdin and sys.stdin.isatty():
        say("Type the text, then Ctrl-D.", "dim")
    judged = judge(checks, options.read_file(file), _evidence(context), slow="always")
    if as_json:
        emit_json(judged.reviews_and_errors())
    else:
        for review in judged.reviews_and_errors():
            feedback = review.feedback or render.rule(checks[review.check or 0])
            render.review(tell, review.model_copy(update={"feedback": feedback}), "", judged.text)
    unrun = [f"the check {checks[index].type}" for index in judged.unrun]
    unrun += [f"the critic {critic.name}" for critic in chosen.critics if not chosen.compose]
    if unrun:
        say(f"Not run, since only a run can: {', '.join(unrun)}.", "warn")
    raise Exit(0 if judged.passed else 1)


def _context(recipe: Recipe, values: dict[str, str]) -> Context:
    """As a run of the recipe would have it. The input `task` stands for the task."""
    for name, required in filling.check_placeholders(recipe.final_checks).items():
        if required and not values.get(name, "").strip():
            raise InvalidRequest(f"A check needs the input {name}. Add --input '{name}=VALUE'.")
    task = values.pop("task", None)
    inferred = infer_checks(task, recipe.final_checks) if task and recipe.infer_checks else []
    recipe = recipe.with_final_checks([each.check for each in inferred])
    if recipe.grounded("verifier"):  # or has yet to say who judges
        recipe = recipe.decided(None, _is_small(recipe.writer.model))
    return Context(recipe, Brief(task=task, inputs={**values}))


def _is_small(model: str | None) -> bool:
    from redraft.embedded.worker_model import default_model, target_of

    settings = load_settings()
    return target_of(settings, model or default_model(settings)).small


def _evidence(context: Context) -> Evidence:
    """The verifier and the validators are loaded only for a check that needs them."""
    kinds, support, ask = set(map(type, context.final_checks)), None, None
    if context.recipe.grounded("verifier"):
        from redraft.verifier.support import Verifier

        verifier = Verifier(load_settings().verifier_model)
        verifier.load()
        support = verifier.support
    if ValidatorCheck in kinds:
        from redraft.tools.validators import validate

        about: dict[str, Any] = {"inputs": context.brief.inputs, "run_id": "", "iteration": 1}
        ask = partial(validate, load_settings(), about)
    return evidence_of(context, support=support, validate=ask)
