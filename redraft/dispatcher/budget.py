"""What a run may still spend."""

from redraft.schemas.base import MAX_ITERATIONS, MAX_STEPS
from redraft.schemas.fleet import Ceilings
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Reason
from redraft.schemas.state import Rules, Run, Step, StepKind

TOOL_STEPS_PER_DRAFT = 20
STEPS_FOR_A_TOOL = 3
"""The call that proposes it, the tool itself, and the call that reads its result."""
STEPS_FOR_A_QUESTION = 2


def default_max_steps(recipe: Recipe) -> int:
    has_tools = bool(recipe.writer.tools or recipe.rewriter.tools)
    grounded = len(recipe.grounded("model", "checks"))
    per_draft = 1 + grounded + len(recipe.critics) + TOOL_STEPS_PER_DRAFT * has_tools
    revisions = recipe.approval.revisions if recipe.approval else 0
    composing = (recipe.compose is not None) + len(recipe.grounded("model", "compose.checks"))
    around = (recipe.plan is not None) + 2 * composing * (1 + revisions)
    drafts = recipe.limits.max_iterations + revisions
    return min(MAX_STEPS, recipe.limits.max_attempts * (drafts * per_draft + around))


def within(rules: Rules, ceilings: Ceilings) -> Rules:
    lowered = {
        name: min(ceiling, getattr(rules, name) or ceiling)
        for name, ceiling in ceilings
        if ceiling is not None
    }
    if rules.revisions:
        room = (ceilings.max_iterations or MAX_ITERATIONS) - rules.max_iterations
        lowered["revisions"] = max(0, min(rules.revisions, room))
    return rules.model_copy(update=lowered) if lowered else rules


def to_compose(rules: Rules) -> int:
    return rules.compose + rules.compose_grounded


def room(run: Run, kind: StepKind) -> int:
    """How many such steps it may start, and still have enough for what must follow them."""
    rules = run.rules
    promised = sum(step.owner is None and bool(run.call_of(step)) for step in run.steps)
    following = 0 if run.closing else to_compose(rules)
    if kind == "compose":
        following = rules.compose_grounded
    elif kind in ("refine", "act"):  # after a tool, a model step must remain to read its result
        following = (kind == "act") + rules.grounded + len(rules.critics) + to_compose(rules)
    return max(0, rules.max_steps - run.steps_used - promised - following)


def out_of_attempts(run: Run, step: Step, cause: str) -> str:
    return f"{step.kind} failed on attempt {step.attempts} of {run.rules.max_attempts}: {cause}"


def exceeded(run: Run, now: float, free: bool = False) -> tuple[Reason, str] | None:
    """The limit that forbids another step, if any. A `free` one is held only to the deadline."""
    rules, usage = run.rules, run.usage
    if run.deadline is not None and now >= run.deadline:
        return "deadline", f"deadline_seconds is {rules.deadline_seconds:g}"
    if free:
        return None
    tokens = usage.input_tokens + usage.output_tokens
    if rules.max_tokens is not None and tokens >= rules.max_tokens:
        return "tokens", f"{tokens:,} tokens used; max_tokens is {rules.max_tokens:,}"
    if rules.max_cost_usd is not None:
        if usage.cost_usd is None:
            return "cost", "a call had no known price, so max_cost_usd cannot be kept"
        if usage.cost_usd >= rules.max_cost_usd:
            return "cost", f"${usage.cost_usd:g} spent; max_cost_usd is {rules.max_cost_usd:g}"
    return None
