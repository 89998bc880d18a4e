"""From a run's stored records to what its prompts draw on, and what its checks may know."""

from collections.abc import Callable, Sequence
from functools import cache

from redraft.checks.base import Evidence, Support, Validate
from redraft.checks.filling import check_placeholders
from redraft.checks.registry import load, traits
from redraft.schemas import records as r
from redraft.schemas.calls import ToolResult
from redraft.schemas.findings import Findings
from redraft.schemas.recipe import Recipe
from redraft.schemas.state import Run
from redraft.template import placeholders
from redraft.writing.prompts.context import Context, paragraphs
from redraft.writing.prompts.writer import rules


def context_records(run: Run) -> list[str]:
    return [r.BRIEF(), *([r.PLAN()] if run.rules.plan else []), *map(r.REPLY, run.guidance)]


def context_of(recipe: Recipe, run: Run, records: r.Records, small: bool = False) -> Context:
    guidance = [records.get(r.REPLY, number) for number in run.guidance]
    return Context(recipe, records.get(r.BRIEF), records.find(r.PLAN), guidance, small)


def passages_of(results: Sequence[ToolResult]) -> dict[str, str]:
    """What the tools returned, by each URL or file."""
    found: dict[str, list[str]] = {}
    for result in results:
        for passage in [] if result.is_error else result.passages:
            found.setdefault(passage.source, []).append(result.text[passage.start : passage.end])
    return {source: paragraphs(*dict.fromkeys(texts)) for source, texts in found.items()}


def evidence_of(
    context: Context,
    results: Callable[[], Sequence[ToolResult]] = list,
    findings: Findings | None = None,
    support: Support | None = None,
    validate: Validate | None = None,
    documents: Callable[[], Sequence[str]] = list,
) -> Evidence:
    """`documents` gives the text of each attached PDF."""
    recipe = context.recipe
    roles = [role for role in (recipe.writer, recipe.refiner, recipe.compose) if role]
    # Without their placeholders: a text may well be made of its inputs' words.
    own_words = [text for role in roles for text in (role.instructions, role.prompt) if text]
    own_words.append(rules(context, [*context.checks, *context.compose_checks]))
    return Evidence(
        task=context.brief.task or "",
        instructions="\n".join(dict.fromkeys(own_words)),
        source=cache(lambda: _source(context, results(), documents())),
        findings=findings,
        passages=cache(lambda: passages_of(results())),
        support=support,
        validate=validate,
        verbatim=context.recipe.always_edits,
        lacks_findings=findings is None and context.researching,
        cleans=recipe.cleans,
    )


def inputs_seen(context: Context) -> list[str]:
    """The inputs, and the paths into them, that reach the writer."""
    recipe = context.recipe
    roles = [role for role in (recipe.writer, recipe.rewriter, recipe.compose) if role]
    seen = {n for role in roles for n in placeholders(f"{role.instructions}\n{role.prompt}")}
    seen.update(check_placeholders([c for c in recipe.checks if traits(c).demands_its_words]))
    shown_all = any(role.prompt is None for role in roles)
    names = [name for name in context.brief.inputs if shown_all or name.removesuffix("?") in seen]
    nested = [] if shown_all else sorted(name for name in seen if "." in name and name not in names)
    return [*names, *nested]


def _source(context: Context, results: Sequence[ToolResult], documents: Sequence[str]) -> str:
    """What the writer was given for this run. Never a plan, a draft or a critic's feedback."""
    inputs = [
        name + (":\n" if "\n" in value else ": ") + value
        for name in inputs_seen(context)
        if (value := context.values.get(name, "").strip())
    ]
    given = paragraphs(
        context.brief.task,
        context.brief.original,
        "\n".join(inputs),
        *documents,
        *(result.text for result in results),
        *(reply.text for reply in context.guidance),
    )
    # Words that a check demands were given too, or no text could pass.
    checks = (c for c in [*context.checks, *context.compose_checks] if traits(c).demands_its_words)
    demanded = (words for c in map(load, checks) if c for words in c.demanded())
    return paragraphs(given, *(words for words in demanded if words not in given))
