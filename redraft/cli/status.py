"""`redraft status`."""

from redraft.cli.options import JsonOption
from redraft.cli.session import notice, open_session
from redraft.cli.terminal import counted, emit, emit_json, table


def status(as_json: JsonOption = False) -> None:
    """Show the workers, the queues, the runs and the dead letters."""
    with open_session() as session:
        fleet = session.client.status()
        where = session.store.connection.address.shown
        if session.embedded:
            where = f"embedded, in {session.settings.data_dir}"
    if as_json:
        emit_json(fleet)
        return
    queued = counted(fleet.queues)
    if fleet.oldest_step_seconds >= 1:
        queued += f" (the oldest has waited {fleet.oldest_step_seconds:,.0f} s)"
    emit(f"Redis:         {where}")
    emit(f"Runs:          {counted(fleet.runs)}")
    emit(f"Queued steps:  {queued}")
    emit(f"Workers:       {len(fleet.workers) or 'none'}")
    if fleet.workers:
        rows = [(w.name, w.model, f"{w.busy} of {w.concurrency} busy") for w in fleet.workers]
        emit(table(rows), indent="  ")
    if fleet.differences:
        emit("They differ:")
        emit("\n".join(fleet.differences), indent="  ")
    emit(f"Dead letters:  {fleet.dead_letter_count or 'none'}")
    for letter in fleet.dead_letters:
        task = f" ({letter.task})" if letter.task else ""
        emit(f"  {letter.at.astimezone():%Y-%m-%d %H:%M:%S}  {letter.cause}{task}")
    if fleet.runs["waiting"]:
        emit("To see the runs that need a person: redraft list --status waiting", "dim")
    for warning in (*fleet.warnings, *fleet.outages):
        notice(f"Warning: {warning}")
    if not fleet.workers and (fleet.runs["queued"] or fleet.runs["running"]):
        notice("Warning: runs are open but no worker is running. Start one with: redraft worker")
