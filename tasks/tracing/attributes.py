"""What a span says of its run or step. Only `content_of` holds any of the user's text."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from redraft.dispatcher import actions, signals
from redraft.schemas.state import Run, Step
from redraft.schemas.transcript import Message
from redraft.tasks.job import Job
from redraft.writing.transcript import body_of, message_of, messages_of

Attributes = dict[str, Any]
"""One whose value is None is left out."""


def of_run(run: Run) -> Attributes:
    # Not under gen_ai.usage: a backend that adds up a trace's tokens would count them twice.
    return {
        "redraft.run_id": run.id,
        "redraft.batch_id": run.row and run.row.batch_id,
        "redraft.recipe": run.recipe_name,
        "redraft.status": run.status,
        "redraft.reason": run.reason,
        "redraft.iterations": len(run.drafts),
        **{f"redraft.usage.{name}": value for name, value in run.usage},
    }


def of_step(job: Job, outcome: signals.Outcome) -> Attributes:
    run, step, spend = job.run, job.step, outcome.spend
    found: Attributes = {
        "redraft.run_id": run.id,
        "redraft.step": step.kind,
        "redraft.iteration": step.iteration,
        "redraft.attempt": step.attempts,
        **dict(_verdict(run, step, outcome)),
    }
    if job.target:
        found["gen_ai.operation.name"] = "chat"
        found["gen_ai.provider.name"] = job.target.profile.traced_as or job.target.provider
        found["gen_ai.request.model"] = job.target.config.model
    elif step.traits.calls == "tool":
        found["gen_ai.operation.name"] = "execute_tool"
        found["gen_ai.tool.name"] = actions.pending(run, step.index).name
    if spend:
        found["gen_ai.response.model"] = spend.model
        found["gen_ai.usage.input_tokens"] = spend.input_tokens
        found["gen_ai.usage.output_tokens"] = spend.output_tokens
        found["gen_ai.usage.cost"] = found["redraft.cost_usd"] = spend.cost_usd
    return found


def content_of(job: Job) -> Attributes:
    sent, reply = job.witness.sent, job.witness.reply
    return {
        "gen_ai.input.messages": sent and _messages(messages_of(sent)),
        "gen_ai.output.messages": reply and _messages([message_of(reply)]),
    }


def _verdict(run: Run, step: Step, outcome: signals.Outcome) -> Iterator[tuple[str, Any]]:
    if critic := run.critic_of(step):
        name, bar = critic
        yield from {"redraft.critic": name, "redraft.bar": bar}.items()
        if isinstance(outcome, signals.Judged):
            yield "redraft.score", outcome.verdict.score
            yield "redraft.passed", outcome.verdict.meets(bar)
    elif isinstance(outcome, signals.Drafted | signals.Composed | signals.Verified):
        failed = [review.source for review in outcome.reviews if not review.passed]
        yield from {"redraft.passed": not failed, "redraft.failed_checks": failed or None}.items()
    if isinstance(outcome, signals.Failed):
        yield "error.type", outcome.failure.kind


def _messages(messages: list[Message]) -> str:
    return to_json(
        [
            {
                "role": "assistant" if message.role == "model" else message.role,
                "parts": [{"type": "text", "content": body_of(message)}],
            }
            for message in messages
        ]
    ).decode()
