"""`redraft approve`, `reject`, `revise` and `answer`."""

from pathlib import Path
from typing import Any

from typer import Exit

from redraft.checks.registry import traits
from redraft.cli.following import follow, report, user_name
from redraft.cli.options import JSON, RUN_ID, SOURCE, flag, option, read_file
from redraft.cli.session import Session, open_session
from redraft.cli.terminal import Out, emit_either, say
from redraft.errors import Conflict, InvalidRequest
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Action
from redraft.service.admission.permitted import tools_of


def _command(action: Action, help: str, text_is: str, default: object = None) -> Any:
    """The four take the same options."""

    def command(
        run_id: str = RUN_ID,
        text: str | None = option("T", f"{text_is}; `-` is stdin.", default),
        wait_id: str | None = option("W", "Refuse the reply if the run has moved past this wait."),
        by: str | None = option("NAME", "Who replies. By default, your user name."),
        source: Path | None = SOURCE,
        no_wait: bool = flag("--no-wait", "Only record the reply; start no embedded worker."),
        as_json: bool = JSON,
    ) -> None:
        text = read_file("-") if text == "-" else text
        with open_session(source) as session:
            handle, run = session.client.run(run_id), session.store.runs.load(run_id).run
            recipe = session.store.runs.recipe(run.recipe_hash)
            if run.status != "waiting" or run.wait is None or recipe is None:
                raise Conflict(f"Run {run_id} is not waiting for a person; it is {run.status}.")
            kinds = map(traits, recipe.final_checks)
            vetted = text and any(kind.slow and not kind.estimate for kind in kinds)
            ends = action == "reject" or (action == "approve" and not (run.wait.call or vetted))
            if ours := not (ends or no_wait) and session.lacks_worker():
                _need_tools(session, recipe)
            result = handle._act(action, text, wait_id or run.wait.id, by or user_name())
            if result.ended or result.waiting:
                report(session, result, as_json)
            elif ours:
                if not as_json:
                    say("The reply is recorded. No worker is running, so this command carries on.")
                session.work(recipe, own=1)
                result = follow(session, handle, as_json, after=run.events)
                raise Exit(0 if result.status in ("success", "waiting") else 1)
            else:
                said = f"The reply is recorded, and the run goes on: redraft show {run_id}"
                emit_either(as_json, result, said, Out("stderr", wraps=False))
                session.warn_of_no_worker()

    command.__doc__ = help
    return command


approve = _command(
    "approve",
    "Approve the draft or tool call that a run waits on.",
    "Your edit, which must pass the checks",
)
reject = _command("reject", "End a waiting run as denied.", "Why, for the record")
revise = _command("revise", "Send a draft or tool call back to the writer.", "What to change", ...)
answer = _command("answer", "Answer the writer's question.", "The answer", ...)


def _need_tools(session: Session, recipe: Recipe) -> None:
    """A worker that lacks them would end the run, and the work so far would be lost."""
    if missing := set(tools_of(recipe)) - session.settings.all_tools.keys():
        raise InvalidRequest(
            f"The run needs the tool {min(missing)!r}, which is not configured here, so it is "
            "still waiting. Reply with the --source or redraft.toml that it was started with."
        )
