"""Drafts, reviews and endings in words, for `run` as they come and for `show` afterwards."""

import difflib
from collections.abc import Sequence
from typing import Protocol

from redraft.checks import describe
from redraft.checks.wording import quote
from redraft.cli.terminal import Style, count, money, shorten
from redraft.schemas.checks import Check
from redraft.schemas.findings import Findings
from redraft.schemas.result import (
    DELAYS,
    ENDINGS,
    Delayed,
    Draft,
    Result,
    Review,
    Span,
    Usage,
    Waiting,
)
from redraft.text.sentences import lines, split_sentences

QUOTED = "  │ "
_SPANS_SHOWN = 5


class Out(Protocol):
    """`say` or `emit`."""

    def __call__(
        self, text: str = "", style: Style = "", *, indent: str = "", wrap: bool = ...
    ) -> None: ...


def text_block(out: Out, heading: str, text: str, reviews: Sequence[Review] = ()) -> None:
    out()
    out(heading, "bold")
    out(text, indent=QUOTED, wrap=True)
    for each in reviews:
        review(out, each, text=text)


def draft(out: Out, made: Draft, before: Draft | None) -> None:
    """Findings are stored as JSON that holds every earlier pass too, so only the new are listed."""
    text, reviews, edits = made.text, made.reviews, made.edits
    by = before and made.model and made.model != before.model
    title = f"Draft {made.iteration}" + (f", by {made.model}" if by else "")
    if edits is not None:  # in place of the text, in which they would be hard to find
        out()
        out(f"{title}: {count(len(edits), 'edit')}", "bold")
        for edit in edits:
            where = f" in {edit.field}" if edit.field else ""
            out(f"- {quote(edit.find)}{where}", "bad", indent="  ", wrap=True)
            out(f"+ {quote(edit.replace)}", "good", indent="  ", wrap=True)
        for each in reviews:
            review(out, each, text=text)
        return
    if not is_findings(text):
        text_block(out, title, text, reviews)
        return
    known, lines, subquery = Findings.read(before.text if before else "").findings, [], None
    for finding in Findings.read(text).findings:
        if finding not in known:
            lines += [] if finding.subquery == subquery else [finding.subquery]
            lines.append(f"- {finding.claim} ({finding.source})")
            subquery = finding.subquery
    text_block(out, f"{title}: new findings", "\n".join(lines) or "None.", reviews)


def is_findings(text: str) -> bool:
    from redraft.writing import research  # which `redraft check` need not load

    return research.render(Findings.read(text)) == text


def review(out: Out, given: Review, indent: str = "  ", text: str = "") -> None:
    """`text` is what was reviewed, so that the words at fault can be marked in it."""
    if given.kind == "note":
        out(f"- {given.feedback}", "dim", indent=indent, wrap=True)
        return
    mark = "✓" if given.passed else "✗"
    style: Style = "good" if given.passed else "bad"
    if given.kind != "critic":
        said = f": {given.feedback}" if given.feedback else ""
        out(f"{mark} {given.source}{said}", style, indent=indent, wrap=True)
        for span in given.spans[:_SPANS_SHOWN] if text else ():
            out(_marked(text, span), "warn", indent=indent + "  ", wrap=True)
        return
    out(f"{mark} {given.source}: {given.score}/10 (bar {given.bar})", style, indent=indent)
    if given.feedback.strip():
        out(given.feedback.strip(), indent=indent + "  ", wrap=True)
    for criterion in given.unmet:
        out(f"- unmet: {criterion}", indent=indent + "  ", wrap=True)


def evidence(out: Out, text: str, reviews: Sequence[Review]) -> None:
    """Each sentence that a model found supported, with the source's words behind it."""
    for backing in (each for review in reviews for each in review.evidence):
        if span := backing.span:
            out(" ".join(text[span.start : span.end].split()), indent="    ", wrap=True)
        for words in backing.quotes:
            out(f"source: {quote(words)}", "dim", indent="      ", wrap=True)


def _marked(text: str, span: Span) -> str:
    """With a few words on either side. The marks show where there is no colour."""
    before = text[max(0, span.start - 30) : span.start].rpartition("\n")[2]
    after = text[span.end : span.end + 30].partition("\n")[0]
    return " ".join(f"…{before}»{text[span.start : span.end]}«{after}…".split())


def rule(check: Check) -> str:
    """What the writer is told, less its being addressed to the writer."""
    said = describe(check)
    return shorten(said.removeprefix("Your response ").removesuffix("."), 200)


def changes(out: Out, before: str, after: str) -> None:
    """By sentence, since a paragraph is one line and nearly always changes somewhere."""
    diff = difflib.unified_diff(_sentences(before), _sentences(after), lineterm="", n=1)
    styles: dict[str, Style] = {"+": "good", "-": "bad", " ": "dim"}
    for number, line in enumerate(list(diff)[2:]):
        if line[0] in styles:
            out(f"{line[0]} {line[1:]}", styles[line[0]], indent="    ", wrap=True)
        elif number:
            out("  ...", "dim", indent="    ")


def _sentences(text: str) -> list[str]:
    return [part for line in lines(text) for part in split_sentences(line)]


def state(result: Result) -> str:
    bare = result.reason in (None, result.status)
    return result.status if bare else f"{result.status} / {result.reason}"


def ending(out: Out, result: Result) -> None:
    """Why it stopped, which draft the output is, and what it cost."""
    meaning = ENDINGS[result.reason][1] if result.reason else _OPEN[result.status]
    if result.approved_by == "person":
        meaning = "A person approved the text."
    out(f"{state(result)}: {meaning}", "good" if result.status == "success" else "warn", wrap=True)
    if result.delayed:
        out(delay(result.delayed), indent="  ", wrap=True)
    if result.error and result.reason != "input_needed":
        out(result.error, indent="  ", wrap=True)
    if result.output is not None and result.ended and result.status != "success":
        which = (
            f"draft {result.iteration} of {result.iterations}" if result.iteration else "a draft"
        )
        out(f"The output comes from {which}, and was not approved.", wrap=True)
    for fault in result.unmet:
        out(f"- {fault}", indent="  ", wrap=True)
    out(f"{count(result.iterations, 'draft')}, {spending(result.usage)}", "dim", wrap=True)


def delay(delayed: Delayed) -> str:
    return f"{DELAYS[delayed.cause]}: {delayed.detail.rstrip('.')}."


_OPEN = {
    "queued": "No worker has started it yet.",
    "running": "It is under way.",
    "waiting": "It needs a person.",
}


def spending(usage: Usage) -> str:
    tools = f", {count(usage.tool_calls, 'tool call')}" if usage.tool_calls else ""
    return (
        f"{count(usage.model_calls, 'model call')}{tools}, {usage.input_tokens:,} tokens in and "
        f"{usage.output_tokens:,} out, cost {money(usage.cost_usd)}"
    )


_ASKS = {
    "approval": "Waiting for approval of",
    "tool": "Waiting for approval of this tool call",
    "question": "The writer asks",
}


def wait(out: Out, waiting: Waiting) -> None:
    text_block(out, f"{_ASKS[waiting.kind]}:", waiting.text)
    if waiting.edit:
        text_block(out, f"This edit was not taken ({waiting.refused}):", waiting.edit)


def how_to_reply(out: Out, run_id: str, waiting: Waiting, options: str = "") -> None:
    actions = ["answer {} --text ANSWER", "reject {}"]
    if waiting.kind != "question":
        actions = ["approve {}", "revise {} --text FEEDBACK", "reject {}"]
    out("Reply with one of:")
    for action in actions:
        extra = "" if action.startswith("reject") else options
        out(f"  redraft {action.format(run_id)} --wait-id {waiting.wait_id}{extra}", wrap=False)
