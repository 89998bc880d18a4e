"""`redraft delete`."""

from contextlib import suppress
from typing import Annotated

from typer import Argument, Exit, Option, confirm

from redraft.cli.asking import has_terminal
from redraft.cli.options import MetadataOption, parse_inputs
from redraft.cli.session import Session, notice, open_session
from redraft.cli.terminal import count, say
from redraft.errors import InvalidRequest, Unavailable
from redraft.service import deletion


def delete(
    run_ids: Annotated[list[str] | None, Argument(metavar="[ID]...", help="Runs' ids.")] = None,
    batch: Annotated[str | None, Option(metavar="ID", help="A batch, with its rows.")] = None,
    metadata: MetadataOption = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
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
        _clear_disk(session)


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


def _clear_disk(session: Session) -> None:
    """Only the embedded server is ours to tell."""
    with suppress(Unavailable):
        if session.embedded and session.store.erasure.rewrite_files():
            return
    notice(
        "Redis's files on disk hold the text until it next rewrites them (BGREWRITEAOF, BGSAVE), "
        "and backups for as long as you keep them."
    )
