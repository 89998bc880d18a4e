"""Getting every judge's verdict on every text.

In a real run a failed check keeps a text from the slow checks and the critics. So here the quick
checks are one run, and each slow check and each critic another. That also means that changing one
judge pays again only for that judge.
"""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from redraft.client import Client
from redraft.errors import InvalidRequest
from redraft.evaluation.calibration.labelled import Labelled
from redraft.evaluation.calibration.report import CalibrationReport, Judged, summarise
from redraft.evaluation.judging import as_judge, can_judge, implied_checks, nothing_to_judge_by
from redraft.evaluation.pool import Interrupted, RunPool
from redraft.schemas.checks import Check
from redraft.schemas.recipe import Critic, Recipe
from redraft.schemas.request import Request
from redraft.schemas.result import Review
from redraft.service.admission.parsing import parse
from redraft.service.admission.resolving import inputs_of
from redraft.template import inputs_for

_NO_TASK = "Write a text that meets the requirements."
_HOPELESS = ("credentials", "quota", "invalid_request", "cancelled")
"""Endings that every other text would meet too."""
_JUDGED = ("approved", "answered", "iterations")


class Calibration:
    """Making one validates every text against the workers' settings, and spends nothing."""

    def __init__(
        self,
        client: Client,
        recipe: Recipe,
        texts: Sequence[Labelled],
        *,
        model: str | None = None,
        trial: int = 1,
    ) -> None:
        self._client, self._pool = client, RunPool(client, trial)
        self._recipe, self._texts, self._model = recipe, texts, model
        self._judge = judge = as_judge(recipe)
        if not can_judge(judge):
            raise nothing_to_judge_by(recipe)
        self._used = inputs_of(judge)
        implied = implied_checks(judge, self._pool.catalog)
        self._implied = {check.type for check in implied}
        checks = [*judge.checks, *implied]
        names = _distinct([*(c.type for c in checks), *(critic.name for critic in judge.critics)])
        self._critics = dict(zip(names[len(checks) :], judge.critics, strict=True))
        self._quick: dict[str, Check] = {}
        self._slow: dict[str, Check] = {}
        for name, check in zip(names, checks, strict=False):
            is_slow = check.type in self._pool.catalog.slow_checks
            (self._slow if is_slow else self._quick)[name] = check
        for text in texts:
            self._pool.validate(text.place, self._request(text, judge))

    def run(
        self,
        on_text: Callable[[Judged], None] = lambda _: None,
        check_worker: Callable[[], None] = lambda: None,
    ) -> CalibrationReport:
        jobs = [partial(self._judged, text) for text in self._texts]
        judged = self._pool.map(jobs, on_text, check_worker)
        # As in a run, the `clean` that a recipe implies is mentioned only if it objects.
        objected = {
            name for each in judged for name, r in each.reviews.items() if r and not r.passed
        }
        return summarise(self._recipe.name, judged, unlisted=self._implied - objected)

    def _judged(self, text: Labelled) -> Judged:
        judged = Judged(text, self._group(text))
        quick, inferring = self._quick, self._judge.infer_checks
        found: list[Review] = []
        if len(quick) > 1 or inferring:
            found = self._reviews(judged, checks=list(quick.values()), infer_checks=inferring)
        by_check = {review.check: review for review in found}
        for index, (name, check) in enumerate(quick.items()):
            # A check that cannot run must not take the others' verdicts with it.
            judged.reviews[name] = by_check.get(index) or self._alone(judged, check)
        if inferred := [r for r in found if r.check is not None and r.check >= len(quick)]:
            judged.reviews["inferred checks"] = min(inferred, key=lambda review: review.passed)
        for name, check in self._slow.items():
            judged.reviews[name] = self._alone(judged, check)

        # A critic's prompt lists the checks' rules, so it keeps those that let the text through.
        passed = {name for name, review in judged.reviews.items() if review and review.passed}
        kept = [check for name, check in quick.items() if name in passed - self._implied]
        inferring = "inferred checks" in passed
        for name, critic in self._critics.items():
            # A critic is not told its bar, so trying another one costs nothing.
            any_bar = critic.model_copy(update={"bar": 1})
            found = self._reviews(judged, checks=kept, critics=[any_bar], infer_checks=inferring)
            judged.reviews[name] = _at_its_bar(critic, found)
        return judged

    def _alone(self, judged: Judged, check: Check) -> Review | None:
        return next(iter(self._reviews(judged, checks=[check])), None)

    def _reviews(self, judged: Judged, **judges: Any) -> list[Review]:
        """None at all if the run fails. The same command again then tries it afresh."""
        nothing = {"checks": [], "critics": [], "infer_checks": False, "description": ""}
        recipe = self._judge.model_copy(update={**nothing, "name": "calibration", **judges})
        request = self._request(judged.text, recipe)
        runs = self._pool.tries(f"calibrate-{self._pool.key(request)}", request)
        result = next(run for run in runs if run.created or run.result.reason in _JUDGED).result
        judged.usage[result.run_id] = result.usage
        if result.reason in _JUDGED:
            return self._client.get(result.run_id).drafts[0].reviews
        cause = result.error or str(result.reason)
        if result.reason in _HOPELESS:
            raise Interrupted.at(judged.text.place, cause, result.run_id)
        judged.errors.append(f"{judged.text.place}: {cause} (run {result.run_id})")
        return []

    def _request(self, text: Labelled, recipe: Recipe) -> Request:
        unplanned = {"plan": "(none)"} if self._recipe.plan and "plan" in self._used else {}
        fields = {
            "recipe": recipe,
            "task": text.task or (None if text.inputs else _NO_TASK),
            "inputs": {**unplanned, **text.inputs},
            "draft": text.draft,
            "model": self._model,
            "priority": "batch",
        }
        try:
            return parse(Request, fields, "row")
        except InvalidRequest as error:
            raise InvalidRequest(f"{text.place}: {error}") from None

    def _group(self, text: Labelled) -> str:
        """Equal for texts written from the same inputs. A column of row numbers is not one."""
        used = inputs_for(self._used, text.inputs)
        return json.dumps([text.task, used or text.inputs], sort_keys=True)


def _at_its_bar(critic: Critic, reviews: Sequence[Review]) -> Review | None:
    for review in reviews:
        if review.kind == "critic":
            passed = review.passed and (review.score or 0) >= critic.bar
            return review.model_copy(update={"bar": critic.bar, "passed": passed})
    return None


def _distinct(names: Sequence[str]) -> list[str]:
    """The second `length` is `length#2`."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return distinct
