"""`redraft check`. It needs no Redis and no provider, and imports neither."""

import sys
from functools import partial
from typing import Annotated

import typer

from redraft.checks import (
    Evidence,
    check_placeholders,
    fill_checks,
    run_checks,
    tidy,
    validate_checks,
)
from redraft.cli import options, render
from redraft.cli.terminal import emit, emit_json, say
from redraft.errors import InvalidRequest
from redraft.schemas.checks import Check, GroundedCheck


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
    checks = _of_recipe(recipe) + options.parse_checks(check, lines, max_words, max_chars)
    if not checks:
        found = f"The recipe {recipe} has no checks" if recipe else "There is nothing to check"
        raise InvalidRequest(
            f"{found}. Give a --recipe that has some, or --check '{{type: length, unit: words, "
            "max: 60}'."
        )
    options.check_stdin(input_files, file)
    values = options.read_inputs(inputs, input_files)
    for name, required in check_placeholders(checks).items():
        if required and not values.get(name, "").strip():
            raise InvalidRequest(f"A check needs the input {name}. Add --input '{name}=VALUE'.")
    checks = fill_checks(checks, values)
    validate_checks(checks)
    if file == "-" and sys.stdin and sys.stdin.isatty():
        say("Type the text, then Ctrl-D.", "dim")
    text = tidy(checks, options.read_file(file))
    reviews = run_checks(checks, text, _evidence(checks, values))
    if as_json:
        emit_json(reviews)
    else:
        for each, review in zip(checks, reviews, strict=True):
            worded = review.model_copy(update={"feedback": review.feedback or render.rule(each)})
            render.review(emit, worded, indent="", text=text)
    raise typer.Exit(0 if all(review.passed for review in reviews) else 1)


def _evidence(checks: list[Check], inputs: dict[str, str]) -> Evidence:
    """The inputs are the source."""
    support = None
    if any(isinstance(each, GroundedCheck) for each in checks):
        from redraft.settings import load_settings
        from redraft.verifier import Verifier

        verifier = Verifier(load_settings().verifier_model)
        verifier.load()
        support = verifier.support
    ask = None
    if any(each.type == "validator" for each in checks):
        from redraft.settings import load_settings
        from redraft.tools.validators import validate

        ask = partial(
            validate, load_settings(), {"inputs": {**inputs}, "run_id": "", "iteration": 1}
        )
    source = "\n".join(f"{name}: {value}" for name, value in inputs.items())
    return Evidence(inputs.get("task", ""), source=lambda: source, support=support, validate=ask)


def _of_recipe(value: str | None) -> list[Check]:
    if value is None:
        return []
    checks = options.local_recipe(value).final_checks
    if needs_run := [each.type for each in checks if each.type in ("coverage", "citations")]:
        say(f"Left out, since it needs a run's findings: {', '.join(needs_run)}.", "warn")
    return [each for each in checks if each.type not in needs_run]
