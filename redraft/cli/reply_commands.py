"""`redraft approve`, `reject`, `revise` and `answer`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from redraft.checks import traits
from redraft.cli import options
from redraft.cli.asking import user_name
from redraft.cli.following import follow, report
from redraft.cli.options import JsonOption, RunId, SourceOption, option
from redraft.cli.session import Session, open_session
from redraft.cli.terminal import emit_json, say
from redraft.errors import Conflict, InvalidRequest
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Action
from redraft.service.admission import permitted

WaitId = Annotated[
    str | None,
    Option("--wait-id", metavar="W", help="Refuse the reply if the run has moved past this wait."),
]
By = Annotated[
    str | None, Option("--by", metavar="NAME", help="Who replies. By default, your user name.")
]
NoWait = Annotated[
    bool, Option("--no-wait", help="Only record the reply; start no embedded worker to go on.")
]


def approve(
    run_id: RunId,
    text: str | None = option("T", "Your edit, which must pass the checks; `-` is stdin."),
    wait_id: WaitId = None,
    by: By = None,
    source: SourceOption = None,
    no_wait: NoWait = False,
    as_json: JsonOption = False,
) -> None:
    """Approve the draft or tool call that a run is waiting on."""
    _reply(run_id, "approve", text, wait_id, by, source, no_wait, as_json)


def reject(
    run_id: RunId,
    text: Annotated[str | None, Option(metavar="T", help="Why, for the record.")] = None,
    wait_id: WaitId = None,
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """End a waiting run as denied."""
    _reply(run_id, "reject", text, wait_id, by, None, True, as_json)


def _with_text(action: Action, text_help: str, help: str) -> Any:
    def command(
        run_id: RunId,
        text: Annotated[str, Option(metavar="T", help=f"{text_help}; `-` is stdin.")],
        wait_id: WaitId = None,
        by: By = None,
        source: SourceOption = None,
        no_wait: NoWait = False,
        as_json: JsonOption = False,
    ) -> None:
        _reply(run_id, action, text, wait_id, by, source, no_wait, as_json)

    command.__doc__ = help
    return command


revise = _with_text("revise", "What should change", "Send a draft or tool call back to the writer.")
answer = _with_text("answer", "The answer", "Answer the writer's question.")


def _reply(
    run_id: str,
    action: Action,
    text: str | None,
    wait_id: str | None,
    by: str | None,
    source: Path | None,
    no_wait: bool,
    as_json: bool,
) -> None:
    text = options.read_file("-") if text == "-" else text
    with open_session(source) as session:
        handle, run = session.client.run(run_id), session.store.runs.load(run_id).run
        recipe = session.store.runs.recipe(run.recipe_hash)
        if run.status != "waiting" or run.wait is None or recipe is None:
            raise Conflict(f"Run {run_id} is not waiting for a person; it is {run.status}.")
        vetted = text and any(
            traits(c).slow and not traits(c).estimate for c in recipe.final_checks
        )
        ends = action == "reject" or (action == "approve" and not (run.wait.call or vetted))
        ours = session.embedded and not (ends or no_wait or session.has_worker())
        if ours:
            _need_tools(session, recipe)
        reply = {"wait_id": wait_id or run.wait.id, "action": action, "text": text}
        result = handle.reply({**reply, "by": by or user_name()})
        if ours and not result.ended and result.status != "waiting":
            if not as_json:
                say("The reply is recorded. No worker is running, so this command carries on.")
            session.tell_of_other_runs(own=1)
            session.work(recipe)
            result = follow(session, handle, as_json=as_json, after=run.events)
            raise Exit(0 if result.status in ("success", "waiting") else 1)
        if result.ended or result.waiting:
            report(session, result, as_json=as_json)
            return
        if as_json:
            emit_json(result)
        else:
            say(f"The reply is recorded, and the run goes on: redraft show {run_id}", wrap=False)
        session.warn_of_no_worker()


def _need_tools(session: Session, recipe: Recipe) -> None:
    """A worker that lacks them would end the run, and the work so far would be lost."""
    missing = set(permitted.tools_of(recipe)) - session.settings.all_tools.keys()
    if missing:
        raise InvalidRequest(
            f"The run needs the tool {min(missing)!r}, which is not configured here, so it is "
            "still waiting. Reply with the --source or redraft.toml that it was started with."
        )
