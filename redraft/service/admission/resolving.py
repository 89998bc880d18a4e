"""Fixing a run's recipe and rules at its creation, so that no later change can alter it."""

from functools import cache, cached_property
from itertools import compress
from typing import Any, Literal

from redraft import trace_context
from redraft.checks.filling import SPOILABLE, check_placeholders, fill_checks
from redraft.checks.inference import infer_checks
from redraft.checks.registry import traits
from redraft.checks.rules import describe, for_a_person
from redraft.checks.validation import validate_checks
from redraft.dispatcher import budget
from redraft.errors import InvalidRequest
from redraft.files.attachments import inspect
from redraft.schemas.checks import Check, GroundedCheck, LengthCheck
from redraft.schemas.fleet import Catalog
from redraft.schemas.recipe import ALL_TOOLS, DEFAULT_WAIT_SECONDS, Approval, Limits, Recipe
from redraft.schemas.records import Brief
from redraft.schemas.request import Options, Request
from redraft.schemas.result import RowPlace
from redraft.schemas.state import Carried, Row, Rules, Run
from redraft.service.admission import permitted, teams
from redraft.service.admission.catalog import is_small
from redraft.service.admission.parsing import short_hash
from redraft.service.admission.repeating import recipe_version
from redraft.store.runs import NewRun
from redraft.template import fault_in_name, placeholders, values_of


class Resolved:
    """A recipe with the request's overrides. It is worked out once for all rows of a batch."""

    def __init__(self, recipe: Recipe, version: str, options: Options, catalog: Catalog) -> None:
        self.version, self.options, self.catalog = version, options, catalog
        # Inferred checks are stored as ordinary ones.
        self.recipe = recipe.model_copy(update={"infer_checks": False})
        self.rules = _rules(recipe, options, catalog)
        self._infers, self._json = recipe.infer_checks, self.recipe.model_dump_json()
        self._required = [name for name, required in inputs_of(recipe).items() if required]
        self._spoilable = {
            name: checks
            for name, checks in recipe.check_lists.items()
            if check_placeholders([check for check in checks if isinstance(check, SPOILABLE)])
        }
        self._with_inferred = cache(lambda checks: self._as(self.recipe.with_final_checks(checks)))

    def for_task(self, task: str | None) -> tuple["Resolved", list[str]]:
        """With the counts that the task demands as checks, and each of those in words."""
        inferred = infer_checks(task, self.recipe.final_checks) if self._infers and task else []
        checks = tuple(each.check for each in inferred)
        rules = (describe(e.check).removeprefix("Your response ").rstrip(".") for e in inferred)
        said = [f'{rule} (from "{each.words}")' for rule, each in zip(rules, inferred, strict=True)]
        return self._with_inferred(checks) if checks else self, said

    @cached_property
    def _for_edit(self) -> "Resolved":
        """A person's edit meets the checks that nobody may overrule, and no critic."""
        recipe, kinds = self.recipe, map(traits, self.recipe.final_checks)
        firm = [not (kind.estimate or kind.needs_findings) for kind in kinds]
        changes = {
            "writer": recipe.writer.model_copy(update={"output": "text", "tools": []}),
            "checks": list(compress(recipe.final_checks, firm)),
            "critics": [],
            **dict.fromkeys(("refiner", "plan", "compose", "escalate", "approval")),
        }
        return self._as(recipe.model_copy(update=changes))

    def _as(self, recipe: Recipe) -> "Resolved":
        return Resolved(recipe, self.version, self.options, self.catalog)

    def check_inputs(self, request: Request) -> None:
        inputs, files = request.inputs, request.attachments
        asked = (request.task or "").strip() or inputs or self.recipe.writer.prompt
        if self.recipe.writer.mode == "edit" and (request.draft is None or not asked):
            raise InvalidRequest(
                f"{'draft' if asked else 'task'} is missing, and the recipe {self.recipe.name} "
                "makes a change to a text. Give the change as the task, and the text as the draft "
                "(in a table, as its draft column)."
            )
        permitted.check_limits(files)
        if files and not asked:
            raise InvalidRequest(
                f"task is empty, and the recipe {self.recipe.name} has no prompt; say what to "
                "write from the attachments."
            )
        values = values_of(request.task, inputs)
        for name in self._required:
            if not values.get(name, "").strip():
                if fault := fault_in_name(name):
                    raise InvalidRequest(fault)
                state = "is empty" if name in values else "is missing"
                given = ", ".join(list(inputs)[:20]) or "none"
                raise InvalidRequest(
                    f"{'task' if name == 'task' else f'inputs.{name}'} {state}, and the recipe "
                    f"{self.recipe.name} needs it (inputs given: {given}). Give it a value, or "
                    f"mark it optional in the recipe: {{{{ {name}? }}}}."
                )
        for name, checks in self._spoilable.items():
            validate_checks(fill_checks(checks, values), self.catalog.check_types, name)

    def new_run(
        self,
        run_id: str,
        request_hash: str,
        request: Request,
        *,
        row: Row | None = None,
        place: RowPlace | None = None,
        carried: Carried | None = None,
        carried_text: str | None = None,
        held: bool = False,
        root: str | None = None,
    ) -> NewRun:
        fixed, inferred = self.for_task(request.task)
        fixed = fixed._for_edit if carried == "edit" else fixed
        edits = self.recipe.writer.mode == "edit"
        draft = carried_text if carried else None if edits else request.draft
        own: dict[str, Any] = {"given_draft": draft is not None, "carried": carried, "held": held}
        if carried in ("edit", "person"):  # no model rewrites a person's text
            own["max_iterations"] = 1
        run = Run(
            id=run_id,
            request_hash=request_hash,
            recipe_hash=short_hash(fixed._json),
            recipe_name=self.recipe.name,
            recipe_version=self.version,
            rules=fixed.rules.model_copy(update=own),
            priority=request.priority,
            row=row,
            root=root,
            traceparent=trace_context.current(),
            attachments=list(map(inspect, request.attachments)),
            retention_seconds=self.catalog.retention_seconds,
        )
        checks = fill_checks(fixed.recipe.final_checks, values_of(request.task, request.inputs))
        counts = (c for c in self.recipe.final_checks if isinstance(c, LengthCheck) and not c.field)
        brief = Brief(
            task=request.task,
            inputs=request.inputs,
            original=request.draft if edits else None,
            webhook_url=request.webhook_url,
            metadata=request.metadata,
            row=place,
            inferred=inferred,
            rules=[for_a_person(check)[:500] for check in checks],
            markup=next((check.markup for check in counts if check.unit == "words"), None),
        )
        return NewRun(run, fixed._json, brief, draft)


def resolve(options: Options, catalog: Catalog) -> Resolved:
    asked = _overridden(chosen_recipe(options, catalog), options, catalog)
    recipe = teams.on_its_models(_as_offered(asked, catalog), options.team, catalog)
    permitted.check_recipe(recipe, catalog)
    if catalog.budget_of(options.team) is not None:
        permitted.check_priced(recipe, catalog, f"teams.{options.team}.monthly_budget_usd")
    permitted.check_readable(options.attachments, recipe, catalog)
    if options.webhook_url is not None:
        permitted.check_webhook(options.webhook_url, catalog.webhook_hosts)
    return Resolved(recipe, recipe_version(asked), options, catalog)


def chosen_recipe(options: Options, catalog: Catalog) -> Recipe:
    """As it is written, provided that the request's team may use it so."""
    recipes = teams.recipes_for(options.team, catalog)
    recipe = options.recipe if isinstance(options.recipe, Recipe) else recipes.get(options.recipe)
    if recipe is None:
        raise InvalidRequest(
            f"recipe: there is none named {options.recipe!r}. Use one of {', '.join(recipes)}."
        )
    teams.check_request(options, recipe, teams.team_named(options.team, catalog))
    return recipe


def _overridden(recipe: Recipe, options: Options, catalog: Catalog) -> Recipe:
    validate_checks(options.checks, catalog.check_types)
    model = {"model": options.model} if options.model else {}
    bar = {"bar": options.bar} if options.bar else {}
    changes: dict[str, Any] = {
        "critics": [critic.model_copy(update={**model, **bar}) for critic in recipe.critics],
        "limits": _limits(recipe, options, catalog),
        "approval": options.approval or recipe.approval,
    }
    for name in ("writer", "refiner", "plan", "compose"):
        if role := getattr(recipe, name):
            changes[name] = role.model_copy(update=model)
    # A rule about text belongs to the text that the caller gets, and `coverage` to findings.
    coverage = [c for c in options.checks if recipe.compose and traits(c).reads_findings]
    recipe = recipe.model_copy(update={**changes, "checks": recipe.checks + coverage})
    recipe = recipe.with_final_checks([c for c in options.checks if c not in coverage])
    return recipe.with_grounded(lambda c: c.model_copy(update=model) if c.model else c)


def _as_offered(recipe: Recipe, catalog: Catalog) -> Recipe:
    """With what depends on the workers' settings, and so is no part of its version."""
    for name in ("writer", "refiner"):
        if (role := getattr(recipe, name)) and ALL_TOOLS in (role.tools or []):
            every = role.model_copy(update={"tools": list(catalog.tools)})
            recipe = recipe.model_copy(update={name: every})
    small = is_small(catalog, recipe.writer.model)
    if recipe.writer.output == "findings":
        recipe = _grounded_research(recipe, small, bool(catalog.verifier))
    return recipe.decided(recipe.writer.model, small)


def _grounded_research(recipe: Recipe, small: bool, has_verifier: bool) -> Recipe:
    """A model holds a report to the sources that it cites. Otherwise the verifier, if there is
    one, does that, and also holds each finding to its quotation."""

    def lacking(checks: list[Check], by: Literal["model", "verifier"]) -> list[Check]:
        named = any(isinstance(check, GroundedCheck) for check in checks)
        return [] if named else [GroundedCheck(type="grounded", by=by)]

    if not small and any(traits(check).needs_findings for check in recipe.final_checks):
        return recipe.with_final_checks(lacking(recipe.final_checks, "model"))
    if not has_verifier:
        return recipe
    checks = recipe.checks + lacking(recipe.checks, "verifier")
    recipe = recipe.model_copy(update={"checks": checks})
    return recipe.with_final_checks(lacking(recipe.final_checks, "verifier"))


def _limits(recipe: Recipe, options: Options, catalog: Catalog) -> Limits:
    """What a caller asks above a ceiling is refused; a named recipe's own value is lowered."""
    asked = options.limits.model_dump(exclude_unset=True) if options.limits else {}
    limits = recipe.limits.model_copy(update=asked)
    if isinstance(options.recipe, Recipe):
        asked = {**recipe.limits.model_dump(exclude_unset=True), **asked}
    for name, ceiling in catalog.ceilings:
        if ceiling is not None and (asked.get(name) or 0) > ceiling:
            raise InvalidRequest(
                f"limits.{name}: {asked[name]:g} is above the operator's ceiling of {ceiling:g}. "
                "Ask for no more than that."
            )
    return limits


def _rules(recipe: Recipe, options: Options, catalog: Catalog) -> Rules:
    limits, approval, compose = recipe.limits, recipe.approval, recipe.compose
    rules = Rules(
        **limits.model_dump(exclude={"max_steps"}),
        max_steps=limits.max_steps or budget.default_max_steps(recipe),
        critics=[(critic.name, critic.bar) for critic in recipe.critics],
        escalate_after=recipe.escalate.after if recipe.escalate else None,
        checked=bool(recipe.checks),
        plan=recipe.plan is not None,
        compose=compose is not None,
        compose_checked=bool(compose and compose.checks),
        grounded=len(recipe.grounded("model", "checks")),
        compose_grounded=len(recipe.grounded("model", "compose.checks")),
        approval=approval.when if approval else None,
        revisions=(approval.revisions or None) if approval else None,
        max_wrong=approval.max_wrong if approval else None,
        spot_check=approval.spot_check_share if approval else 0,
        max_unanswered=(approval or Approval()).max_unanswered,
        wait_seconds=approval.timeout_seconds if approval else DEFAULT_WAIT_SECONDS,
        keep=recipe.keep,
        on_question=options.on_question,
        webhook=options.webhook_url is not None,
    )
    rules = budget.within(rules, catalog.ceilings)
    if rules.max_steps < (least := 1 + rules.plan + budget.to_compose(rules)):
        raise InvalidRequest(
            f"limits.max_steps: {rules.max_steps} is too few; the recipe {recipe.name} needs "
            f"{least} to produce any text. Raise it."
        )
    return rules


def inputs_of(recipe: Recipe) -> dict[str, bool]:
    """The placeholders that a request fills, each with whether it is required."""
    roles = [role for role in (recipe.writer, recipe.rewriter, recipe.plan, recipe.compose) if role]
    templates = [text for role in roles for text in (role.instructions, role.prompt or "")]
    templates += [text for c in recipe.critics for text in (c.instructions, *c.criteria)]
    found = [placeholders(template) for template in templates]
    found += map(check_placeholders, recipe.check_lists.values())
    from_run = {"draft", "feedback", *(["plan"] if recipe.plan else [])}
    names = [name for each in found for name in each if name not in from_run]
    return {name: any(each.get(name) for each in found) for name in names}
