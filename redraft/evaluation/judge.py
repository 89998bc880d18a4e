"""A recipe as a judge of finished texts, with no writer."""

from collections.abc import Sequence
from typing import Any

from redraft.checks.registry import traits
from redraft.errors import InvalidRequest
from redraft.evaluation.runner import Runner, Task
from redraft.schemas.checks import Check, CleanCheck, GroundedCheck
from redraft.schemas.recipe import Critic, Limits, Recipe, Writer
from redraft.schemas.result import Review
from redraft.service.admission.catalog import is_small

_JUDGED = ("approved", "answered", "iterations")

Verdicts = dict[str, Review | None]
"""On one text, by check or critic. None where it gave none; absent where it does not apply."""


def as_judge(recipe: Recipe) -> Recipe:
    """What judges its final text, for a run that is given a `draft`.

    With `compose` that is the composer's checks: the others, and the critics, see only material.
    """
    if recipe.writer.mode == "edit":
        raise InvalidRequest(
            f"The recipe {recipe.name} judges a change to a draft, and here there are only "
            "finished texts to judge. Use a recipe whose writer.mode is not edit."
        )
    critics = [] if recipe.compose else recipe.critics
    # The writer is never called, but critics and checks read what it would have been given. It
    # takes a critic's model, so that no key or download is demanded for its own, unless that model
    # decides how `grounded` is judged.
    told = recipe.writer
    has_grounded = any(isinstance(check, GroundedCheck) for check in recipe.final_checks)
    model = (critics[0] if critics and not has_grounded else told).model
    kinds = [(check, traits(check)) for check in recipe.final_checks]
    return Recipe(
        name=recipe.name,
        writer=Writer(instructions=told.instructions, prompt=told.prompt, model=model),
        checks=[check for check, kind in kinds if not (kind.reads_findings or kind.needs_findings)],
        critics=critics,
        limits=Limits(max_iterations=1, max_attempts=recipe.limits.max_attempts),
        clean=recipe.clean,
        infer_checks=recipe.infer_checks,
    )


def grounded_by_model(recipe: Recipe) -> list[GroundedCheck]:
    """Each with its model, for a writer that is not a small one."""
    return recipe.decided(recipe.writer.model, small=False).grounded("model")


def can_judge(recipe: Recipe) -> bool:
    judge = as_judge(recipe)
    return bool(judge.checks or judge.critics)


def require_judge(tasks: Sequence[Task], recipe: Recipe, verb: str) -> None:
    if not can_judge(recipe) and (bare := [task for task in tasks if not task.request.checks]):
        raise InvalidRequest(
            f"{bare[0].place}: nothing would judge this task. Give it checks, or {verb} a recipe "
            "that has checks or critics."
        )


class Judge:
    def __init__(self, runner: Runner, recipe: Recipe) -> None:
        self._runner, judge, catalog = runner, as_judge(recipe), runner.catalog
        small = is_small(catalog, writer := runner.model_for(judge.writer.model))
        judge = judge.decided(writer, small).with_grounded(
            lambda c: c.model_copy(update={"model": c.model and runner.model_for(c.model)})
        )
        # A run applies `clean` only to a model's draft. These texts stand for such drafts.
        is_named = any(isinstance(check, CleanCheck) for check in judge.checks)
        self._implied = {"clean"} if judge.clean and not is_named else set()
        checks = [*judge.checks, *(CleanCheck(type="clean") for _ in self._implied)]
        self.recipe = judge.model_copy(update={"checks": checks})
        names = _distinct([*(c.type for c in checks), *(critic.name for critic in judge.critics)])
        self._critics = dict(zip(names[len(checks) :], judge.critics, strict=True))
        named = dict(zip(names, checks, strict=False))
        self._slow = {name: c for name, c in named.items() if c.type in catalog.slow_checks}
        self._quick = {name: c for name, c in named.items() if name not in self._slow}

    def verdicts(self, task: Task) -> Verdicts:
        """Of every check and critic, on the task's draft.

        In a real run a failed check keeps a text from the slow checks and the critics. So here the
        quick checks are one run, and each slow check and each critic another. That also means that
        changing one of them pays again only for that one.
        """
        found, quick, together = Verdicts(), self._quick, list[Review]()
        if (inferring := self.recipe.infer_checks) or len(quick) > 1:
            together = self._reviews(task, checks=[*quick.values()], infer_checks=inferring)
        by_check = {review.check: review for review in together}
        for index, (name, check) in enumerate(quick.items()):
            # A check that cannot run must not take the others' verdicts with it.
            found[name] = by_check.get(index) or self._alone(task, check)
        if inferred := [r for r in together if r.check is not None and r.check >= len(quick)]:
            found["inferred checks"] = min(inferred, key=lambda review: review.passed)
        found |= {name: self._alone(task, check) for name, check in self._slow.items()}

        # A critic's prompt lists the checks' rules, so it keeps those that let the text through.
        passed = {name for name, review in found.items() if review and review.passed}
        rules = {
            "checks": [check for name, check in quick.items() if name in passed - self._implied],
            "infer_checks": "inferred checks" in passed,
        }
        for name, critic in self._critics.items():
            # A critic is told neither its name nor its bar, so changing those costs nothing.
            told = critic.model_dump(include={"criteria", "instructions", "params"})
            asked = Critic(**told, bar=1, model=self._runner.model_for(critic.model))
            reviews = self._reviews(task, critics=[asked], **rules)
            if review := next((each for each in reviews if each.kind == "critic"), None):
                meets = review.passed and (review.score or 0) >= critic.bar
                own = {"source": critic.name, "bar": critic.bar, "passed": meets}
                review = review.model_copy(update=own)
            found[name] = review
        return found

    def _alone(self, task: Task, check: Check) -> Review | None:
        return next(iter(self._reviews(task, checks=[check])), None)

    def _reviews(self, task: Task, **judges: Any) -> list[Review]:
        """None at all if the run fails. The same command again then tries it afresh."""
        writer = self.recipe.writer
        deciding = Recipe(writer=writer.model_copy(update={"model": None}), **judges)
        run_with = {"name": "calibration", "writer": writer, "limits": self.recipe.limits}
        task = task.by(deciding.model_copy(update=run_with))
        result, _ = self._runner.attempt(
            task, "verdict", lambda earlier: earlier.result.reason in _JUDGED, same_as=deciding
        )
        if result.reason in _JUDGED:
            return self._runner.client.get(result.run_id).drafts[0].reviews
        cause = result.error or result.reason
        self._runner.errors.append(f"{task.place}: {cause} (run {result.run_id})")
        return []


def _distinct(names: Sequence[str]) -> list[str]:
    """The second `length` is `length#2`."""
    numbered = ((name, names[: at + 1].count(name)) for at, name in enumerate(names))
    return [name if number == 1 else f"{name}#{number}" for name, number in numbered]
