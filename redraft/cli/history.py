"""The commands on stored runs: `redraft list`, `export`, `cancel` and `delete`."""

import sys
from contextlib import suppress
from datetime import datetime
from typing import cast

from typer import Argument, Exit, Option, confirm

from redraft.cli import options, render, terminal
from redraft.cli.following import has_terminal
from redraft.cli.options import flag, option, parse_inputs
from redraft.cli.session import notice, open_session
from redraft.cli.terminal import count, emit, emit_either, emit_json, money, say, shorten
from redraft.errors import InvalidRequest, NotFound, Unavailable
from redraft.schemas.result import Status
from redraft.service import deletion, history
from redraft.template import as_text
from redraft.text.markup import leaves

_STATUS = option("S", "Only runs with this status, such as waiting.")
_METADATA = option("K=V", "Only runs with this in their metadata. Repeats.")


def list_runs(
    status: str | None = _STATUS,
    search: str | None = option("WORDS", "Only runs whose task or inputs hold them all."),
    metadata: list[str] | None = _METADATA,
    limit: int = option("N", "How many to list.", 50, min=1),
    as_json: bool = options.JSON,
) -> None:
    """List runs, newest first."""
    wanted = parse_inputs(metadata, "--metadata")
    query = history.query_of(cast(Status, status), search, wanted)
    with open_session() as session:
        page = session.store.views.page(query, None, limit)
    if as_json:
        emit_json(page.runs)
        return
    if not (runs := page.runs):
        none = f"There are no {status} runs." if status else "There are no runs yet."
        say("No run matches." if search or wanted else none)
        return
    rows = [("ID", "CREATED", "RECIPE", "STATUS", "COST")]
    for run in runs:
        created, cost = f"{run.created_at.astimezone():%b %d %H:%M}", money(run.usage.cost_usd)
        rows.append((run.run_id, created, shorten(run.recipe, 20), run.status, cost))
    lines = terminal.table(rows).split("\n")
    left = max(map(len, lines))
    room = max(20, terminal.width(sys.stdout) - left - 3)
    emit(f"{lines[0]:{left}}  TASK", "bold")
    for line, run in zip(lines[1:], runs, strict=True):
        about = run.task or ", ".join(as_text(value) for _, value in leaves(run.inputs))
        emit(f"{line:{left}}  {shorten(about, room)}")
    if page.cursor:
        say("There are older runs too: raise --limit to see them.", "dim")


def export(
    status: str | None = _STATUS,
    metadata: list[str] | None = _METADATA,
    since: str | None = option("DATE", "Only runs created since, such as 2026-03-01."),
    with_calls: bool = flag("--calls", "Add each run's prompts and replies, as `calls`."),
) -> None:
    """Write full runs as JSON Lines, newest first."""
    wanted, written = parse_inputs(metadata, "--metadata"), 0
    try:
        start = None if since is None else datetime.fromisoformat(since)
    except ValueError:
        raise InvalidRequest(
            f"--since {since!r:.60}: write a date as 2026-03-01, or a time as 2026-03-01T09:30, "
            "with Z for UTC."
        ) from None
    with open_session() as session:
        for run in session.client.export(cast(Status, status), metadata=wanted, since=start):
            with suppress(NotFound):  # it has just expired
                more = {"calls": session.client.run(run.run_id).calls()} if with_calls else {}
                emit_json(dict(run) | more, indent=None)
                written += 1
    say(f"Exported {count(written, 'run')}.", "dim")


def cancel(run_id: str = options.RUN_ID, as_json: bool = options.JSON) -> None:
    """Cancel a run. One that has ended stays as it ended."""
    with open_session() as session:
        result = session.client.run(run_id).cancel()
    ended = f"had already ended: {render.state(result)}"
    said = "is cancelled" if result.status == "cancelled" else ended
    emit_either(as_json, result, f"Run {run_id} {said}.", say)


def delete(
    run_ids: list[str] | None = Argument(None, metavar="[ID]...", help="Runs' ids."),
    batch: str | None = option("ID", "A batch, with its rows."),
    metadata: list[str] | None = _METADATA,
    yes: bool = Option(False, "--yes", "-y", help="Do not ask first."),
) -> None:
    """Delete runs, and all their text, from Redis. Open ones are cancelled first."""
    wanted = parse_inputs(metadata, "--metadata")
    if sum(map(bool, (run_ids, batch, wanted))) != 1:
        raise InvalidRequest("Say what to delete in one way: ids, --batch ID or --metadata K=V.")
    with open_session() as session:
        store = session.store
        if run_ids:
            selection = deletion.of_ids(store, [session.client.run(each).id for each in run_ids])
        elif batch:
            selection = deletion.of_batch(store, session.client.batch(batch).id)
        else:
            selection = deletion.with_metadata(store, wanted)
        if not (selection.runs or selection.batch_ids):
            say("No run matches, so nothing was deleted.")
            return
        if not (run_ids or yes):
            _confirm(_in_words(selection))
        deleted = deletion.delete(store, selection)
        say(f"Deleted {_in_words(selection._replace(runs=deleted))}.")
        with suppress(Unavailable):  # only the embedded server is ours to tell
            if session.stack and store.erasure.rewrite_files():
                return
    notice(
        "Redis's files on disk hold the text until it next rewrites them (BGREWRITEAOF, BGSAVE), "
        "and backups for as long as you keep them."
    )


def _in_words(selection: deletion.Selection) -> str:
    runs, batches = count(selection.runs, "run"), len(selection.batch_ids)
    return f"{runs} and {batches:,} {'batch' if batches == 1 else 'batches'}" if batches else runs


def _confirm(what: str) -> None:
    if not has_terminal():
        raise InvalidRequest(
            f"This would delete {what}, and there is no terminal to ask at. Add --yes to do it."
        )
    if not confirm(f"Delete {what} for good?", err=True):
        say("Nothing was deleted.")
        raise Exit(1)
