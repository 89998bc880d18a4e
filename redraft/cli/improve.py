"""`redraft improve`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from redraft.cli import calibrate, measuring
from redraft.cli.options import JSON, MODEL, choose_recipe, flag, option
from redraft.cli.session import Session, notice, open_session
from redraft.cli.terminal import count, emit, emit_json, money, say, table
from redraft.errors import InvalidRequest
from redraft.evaluation.improvement.rules import Case, distil, distiller, lesson, why_not
from redraft.evaluation.improvement.trial import Trial, split, try_out
from redraft.evaluation.judge import Judge, as_judge, grounded_by_model
from redraft.evaluation.runner import Task
from redraft.files.recipes.writing import with_rules
from redraft.files.text import read_text
from redraft.models.names import parse, resolve
from redraft.models.prices import cost
from redraft.models.replies import Tokens
from redraft.schemas.recipe import Recipe
from redraft.writing.prompts.context import bullets

_HEADING = "Rules from the editors' verdicts:"
_PROMPT_TOKENS, _REPLY_TOKENS = 200, 500  # beside the request's own: a guess, for the estimate


def improve(
    out: Annotated[Path, Option(metavar="NEW.yaml", help="The new recipe's file.")],
    file: Annotated[Path | None, Argument(help="Drafts with an edit, note or label.")] = None,
    recipe: str = option("NAME|FILE", "The recipe. It is not changed.", ...),
    from_reviews: bool = calibrate.FROM_REVIEWS,
    draft_column: str = calibrate.DRAFT_COLUMN,
    label_column: str = calibrate.LABEL_COLUMN,
    most: int = option("N", "Use about N texts at most.", 400, min=4),
    estimate: bool = flag("--estimate", "Only say what it would cost."),
    model: str | None = MODEL,
    encoding: str | None = calibrate.ENCODING,
    trial: int = measuring.TRIAL,
    as_json: bool = JSON,
) -> None:
    """Learn rules from editors' edits and notes, write a new recipe, and test it."""
    choice = choose_recipe(recipe)
    path = Path(recipe).expanduser() if isinstance(choice, Recipe) else None
    with open_session() as session:
        old = session.recipe(choice)
        _check(old, path, out, session.settings.recipes_dir)
        layout = draft_column, label_column, encoding
        texts = calibrate.texts_of(session, old, file, from_reviews, layout)
        learn, test = split(texts, most)
        tested = [text.as_task(old) for text in test]
        say(
            f"Learning from {count(len(learn), 'case')}; testing on {count(len(test), 'text')} of "
            f"others. {_estimate(session, old, model, learn, tested)}"
        )
        if estimate:
            return
        runner = measuring.runner_for(session, [distiller(old), as_judge(old)], model, trial)
        runner.admit(tested, Judge(runner, old).recipe)
        rules = []
        for rule in distil(runner, old, learn):
            if fault := why_not(rule, old, learn):
                notice(f"A rule was left out: {fault}.")
            else:
                rules.append(rule)
        if not rules:
            notice("No general rule was found, so no file was written.")
            raise Exit(1)
        source = read_text(path) if path and path.suffix.lower() != ".json" else ""
        instructions = f"{_HEADING}\n{bullets([rule.writer for rule in rules])}\n"
        text, new = with_rules(old, source, out, instructions, [r.critic for r in rules])
        if out.exists() and read_text(out) != text:
            raise InvalidRequest(f"{out} holds other rules, and may be in use. Name a new --out.")
        out.write_text(text, "utf-8")
        say(f"Wrote {count(len(rules), 'rule')} to {out}.")
        tried = try_out(runner, old, new, test)
    usage, errors = runner.usage, sorted(runner.errors)
    if as_json:
        emit_json({"out": out, "rules": rules, **dict(tried), "usage": usage, "errors": errors})
    else:
        for rule in rules:
            emit(f"- Writer: {rule.writer}\n  Critic: {rule.critic}\n", wrap=True)
        emit(_in_words(tried))
        emit(measuring.spent(usage))
    calibrate.exit_on(errors)


def _check(recipe: Recipe, path: Path | None, out: Path, live: Path | None) -> None:
    if recipe.compose:
        raise InvalidRequest(
            f"The recipe {recipe.name} has compose, so no critic reads the text that editors see. "
            "Use a recipe without it."
        )
    if out.suffix.lower() not in (".yaml", ".yml") or not os.access(out.parent, os.W_OK):
        raise InvalidRequest(f"--out {out}: name a .yaml file in a folder that you can write to.")
    if live and out.resolve().parent == live.resolve():
        raise InvalidRequest(f"--out {out}: workers would load it unread. Name another folder.")
    # The same command again finds its own file, and leaves it as it is.
    if out.exists() and ((path and out.samefile(path)) or _HEADING not in read_text(out)):
        raise InvalidRequest(f"--out {out}: it exists, and may be in use. Name a new file.")


def _estimate(
    session: Session, recipe: Recipe, model: str | None, learn: list[Case], tested: list[Task]
) -> str:
    """At four characters a token."""
    critics = [critic.model for critic in recipe.critics]
    judges = [*critics, *(critics or [recipe.writer.model])]
    judges += [check.model for check in grounded_by_model(recipe)] * 2
    calls = [(recipe.writer.model, lesson(recipe, learn))]
    calls += [(judge, task.by(as_judge(recipe))) for judge in judges for task in tested]
    default, settings, costs = session.catalog(model).default_model, session.settings, []
    for named, task in calls:
        size = len(task.request.model_dump_json(exclude_defaults=True))
        tokens, name = Tokens(size // 4 + _PROMPT_TOKENS, _REPLY_TOKENS), model or named or default
        is_known = parse(settings.config_of(name).model)  # only the workers may have the alias
        costs.append(cost(resolve(settings, name), tokens) if is_known else None)
    usd = None if None in costs else sum(filter(None, costs))
    return f"That is about {count(len(calls), 'model call')}, cost {money(usd)}."


def _in_words(tried: Trial) -> str:
    rows = [[name, *calibrate.figures(getattr(tried, name))] for name in ("old", "new")]
    lines = [table([calibrate.HEAD, *rows]), ""]
    if tried.difference:
        lines.append(f"New less old, in balanced accuracy: {measuring.points(tried.difference)}.")
    lines += [
        "On texts that the rules never saw, the new recipe agrees better with the editors."
        if tried.better
        else "The new recipe is no better than the old, for all that these texts show.",
        "That tests the critic's rules. To test the writer's, give `redraft eval` both recipes.",
    ]
    return "\n".join(lines)
