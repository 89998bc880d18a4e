"""Drafts, reviews and endings in words, for `run` as they come and for `show` afterwards."""

from itertools import groupby

from redraft.checks.rules import describe
from redraft.checks.wording import quote
from redraft.cli.terminal import Out, Style, count, money, shorten
from redraft.schemas.checks import Check
from redraft.schemas.findings import Findings
from redraft.schemas.result import DELAYS, ENDINGS, Delayed, Draft, Result, Review, Span, Waiting

QUOTED = "  │ "
_SPANS_SHOWN = 5
_OPEN = {
    "queued": "No worker has started it yet.",
    "running": "It is under way.",
    "waiting": "It needs a person.",
}
_ASKS = {
    "approval": "Waiting for approval of",
    "tool": "Waiting for approval of this tool call",
    "question": "The writer asks",
}


def text_block(out: Out, heading: str, text: str) -> None:
    out(f"\n{heading}", "bold")
    out(text, indent=QUOTED)


def draft(out: Out, made: Draft, before: Draft | None = None, title: str = "") -> None:
    by = before and made.model and made.model != before.model
    title = title or f"Draft {made.iteration}" + (f", by {made.model}" if by else "")
    if made.edits is not None:  # in place of the text, in which they would be hard to find
        out(f"\n{title}: {count(len(made.edits), 'edit')}", "bold")
        for edit in made.edits:
            where = f" in {edit.field}" if edit.field else ""
            out(f"- {quote(edit.find)}{where}", "bad", indent="  ")
            out(f"+ {quote(edit.replace)}", "good", indent="  ")
    elif is_findings(made.text):
        text_block(out, f"{title}: new findings", _new_findings(made, before) or "None.")
    else:
        text_block(out, title, made.text)
    for each in made.reviews:
        review(out, each, text=made.text)


def _new_findings(made: Draft, before: Draft | None) -> str:
    """They are stored as JSON that holds every earlier pass too."""
    known = Findings.read(before.text if before else "").findings
    new = (each for each in Findings.read(made.text).findings if each not in known)
    return "\n".join(
        subquery + "".join(f"\n- {each.claim} ({each.source})" for each in findings)
        for subquery, findings in groupby(new, lambda each: each.subquery)
    )


def is_findings(text: str) -> bool:
    from redraft.writing import research  # which `redraft check` need not load

    return research.render(Findings.read(text)) == text


def review(out: Out, given: Review, indent: str = "  ", text: str = "") -> None:
    """`text` is what was reviewed, so that the words at fault can be marked in it."""
    mark, under = f"{'✓' if given.passed else '✗'} {given.source}", indent + "  "
    style: Style = "good" if given.passed else "bad"
    if given.kind == "note":
        out(f"- {given.feedback}", "dim", indent=indent)
    elif given.kind == "critic":
        out(f"{mark}: {given.score}/10 (bar {given.bar})", style, indent=indent)
        for line in filter(None, [given.feedback.strip(), *(f"- unmet: {u}" for u in given.unmet)]):
            out(line, indent=under)
    else:
        out(f"{mark}: {given.feedback}" if given.feedback else mark, style, indent=indent)
        for span in given.spans[:_SPANS_SHOWN] if text else ():
            out(_marked(text, span), "warn", indent=under)


def _marked(text: str, span: Span) -> str:
    """With a few words on either side. The marks show where there is no colour."""
    before = text[max(0, span.start - 30) : span.start].rpartition("\n")[2]
    after = text[span.end : span.end + 30].partition("\n")[0]
    return " ".join(f"…{before}»{text[span.start : span.end]}«{after}…".split())


def rule(check: Check) -> str:
    """What the writer is told, less its being addressed to the writer."""
    said = describe(check)
    return shorten(said.removeprefix("Your response ").removesuffix("."), 200)


def state(result: Result) -> str:
    bare = result.reason in (None, result.status)
    return result.status if bare else f"{result.status} / {result.reason}"


def ending(out: Out, result: Result, reply_options: str = "") -> None:
    """Why it stopped, which draft the output is, what it cost, and how to reply."""
    meaning = ENDINGS[result.reason][1] if result.reason else _OPEN[result.status]
    if result.approved_by == "person":
        meaning = "A person approved the text."
    out(f"{state(result)}: {meaning}", "good" if result.status == "success" else "warn")
    if result.delayed:
        out(delay(result.delayed), indent="  ")
    if result.error and result.reason != "input_needed":
        out(result.error, indent="  ")
    if result.output is not None and result.ended and result.status != "success":
        which = result.iteration and f"draft {result.iteration} of {result.iterations}"
        out(f"The output comes from {which or 'a draft'}, and was not approved.")
    for fault in result.unmet:
        out(f"- {fault}", indent="  ")
    usage = result.usage
    tools = f", {count(usage.tool_calls, 'tool call')}" if usage.tool_calls else ""
    calls = f"{count(usage.model_calls, 'model call')}{tools}"
    tokens = f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    spent = f"{calls}, {tokens}, cost {money(usage.cost_usd)}"
    out(f"{count(result.iterations, 'draft')}, {spent}", "dim")
    if (waiting := result.waiting) and not result.ended:
        run_id, wait_option = result.run_id, f"--wait-id {waiting.wait_id}"
        actions = ["approve {}", "revise {} --text FEEDBACK"]
        out("Reply with one of:")
        for action in ["answer {} --text ANSWER"] if waiting.kind == "question" else actions:
            out(f"  redraft {action.format(run_id)} {wait_option}{reply_options}", wrap=False)
        out(f"  redraft reject {run_id} {wait_option}", wrap=False)


def delay(delayed: Delayed) -> str:
    return f"{DELAYS[delayed.cause]}: {delayed.detail.rstrip('.')}."


def wait(out: Out, waiting: Waiting) -> None:
    text_block(out, f"{_ASKS[waiting.kind]}:", waiting.text)
    if waiting.edit:
        text_block(out, f"This edit was not taken ({waiting.refused}):", waiting.edit)
