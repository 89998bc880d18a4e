"""A recipe as a judge of finished texts, with no writer."""

from redraft.errors import InvalidRequest
from redraft.schemas.checks import Check, CustomCheck
from redraft.schemas.fleet import Catalog
from redraft.schemas.recipe import Limits, Recipe, Writer

_NEED_FINDINGS = ("citations", "coverage")


def as_judge(recipe: Recipe) -> Recipe:
    """What judges its final text, for a run that is given a `draft`.

    With `compose` that is the composer's checks: the others, and the critics, see only material.
    """
    critics = [] if recipe.compose else recipe.critics
    # The writer is never called, but critics and checks read what it would have been given. It
    # takes a critic's model, so that no key or download is demanded for its own.
    told, model = recipe.writer, (critics[0] if critics else recipe.writer).model
    return recipe.model_copy(
        update={
            "writer": Writer(instructions=told.instructions, prompt=told.prompt, model=model),
            "checks": [check for check in recipe.final_checks if check.type not in _NEED_FINDINGS],
            "critics": critics,
            "limits": Limits(max_iterations=1, max_attempts=recipe.limits.max_attempts),
            **dict.fromkeys(("refiner", "plan", "compose", "approval")),
        }
    )


def can_judge(judge: Recipe) -> bool:
    return bool(judge.checks or judge.critics)


def implied_checks(judge: Recipe, catalog: Catalog) -> list[Check]:
    """A run applies `clean` only to a model's draft. These texts stand for such drafts."""
    built_in = "clean" in catalog.check_types and "clean" not in catalog.plugins
    named = any(check.type == "clean" for check in judge.checks)
    return [CustomCheck(type="clean")] if judge.clean and built_in and not named else []


def nothing_to_judge_by(recipe: Recipe) -> InvalidRequest:
    return InvalidRequest(
        f"The recipe {recipe.name} has no check or critic that can judge a finished text alone. "
        "Add one, or name another recipe."
    )
